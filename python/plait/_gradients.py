"""Gradients of Python functions, whose arguments may be nested lists, tuples and dicts of tensors."""

from collections.abc import Callable, Iterable
from functools import wraps
from itertools import islice
from typing import Any

from plait._core import Tensor, _call_with_rule, _value_and_grad, _vjp
from plait._trees import leaves_like, leaves_of, rebuilt, structure_of, tensors_among

__all__ = ["custom_gradient", "grad", "value_and_grad", "vjp"]

MAX_ARGNUMS = 1 << 16


def require_function(given: object, name: str) -> None:
    if not callable(given):
        raise TypeError(f"{name} must be a function, not a {type(given).__name__}")


def value_and_grad(
    loss: Callable[..., Any], argnums: int | tuple[int, ...] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that returns the loss, and its gradient by the argument or arguments at those positions.

    With has_aux, `loss` returns a pair of the loss and anything else, and so does this in place of the loss.
    """
    require_function(loss, "loss")
    if not isinstance(argnums, int | Iterable):
        raise TypeError(f"argnums must be an integer or a tuple of integers, not a {type(argnums).__name__}")
    wanted = (argnums,) if isinstance(argnums, int) else tuple(islice(argnums, MAX_ARGNUMS + 1))
    if len(wanted) > MAX_ARGNUMS:
        raise ValueError(f"argnums is too long: it takes at most {MAX_ARGNUMS} positions")

    @wraps(loss)
    def differentiated(*arguments: Any, **keywords: Any) -> tuple[Any, Any]:
        count = len(arguments)
        if not all(-count <= position < count for position in wanted):
            raise TypeError(f"argnums is {argnums}, and there are {count} positional arguments")
        if len({position % count for position in wanted}) != len(wanted):
            raise ValueError(f"argnums {argnums} names an argument twice")
        chosen = tuple(arguments[position] for position in wanted)
        aux = None

        def at(watched: list[Tensor]) -> Any:
            nonlocal aux
            replaced = list(arguments)
            for position, tree in zip(wanted, rebuilt(chosen, watched), strict=True):
                replaced[position] = tree
            result = loss(*replaced, **keywords)
            if has_aux:
                if not isinstance(result, tuple) or len(result) != 2:
                    raise TypeError("with has_aux, the function must return a tuple of two")
                result, aux = result
            elif isinstance(result, tuple):
                raise TypeError(
                    "the loss must return one tensor: to return more beside it, pass has_aux=True"
                )
            return result

        # A tensor that is also passed as a constant gets a copy, so that its use is not taken for a capture.
        others = [
            each for position, each in enumerate(arguments) if {position, position - count}.isdisjoint(wanted)
        ]
        constants = set(map(id, tensors_among([others, keywords])))
        leaves = [x for position in wanted for x in leaves_of(arguments[position], f"argument {position}")]
        value, flat = _value_and_grad(at, [+x if id(x) in constants else x for x in leaves])
        gradients = rebuilt(chosen, flat)
        return (value, aux) if has_aux else value, gradients[0] if isinstance(argnums, int) else gradients

    return differentiated


def grad(
    loss: Callable[..., Any], argnums: int | tuple[int, ...] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that returns the loss's gradient by the argument or arguments at those positions.

    With has_aux, `loss` returns a pair of the loss and anything else, and this the gradient and that.
    """
    both = value_and_grad(loss, argnums, has_aux=has_aux)

    @wraps(loss)
    def differentiated(*arguments: Any, **keywords: Any) -> Any:
        value, gradients = both(*arguments, **keywords)
        return (gradients, value[1]) if has_aux else gradients

    return differentiated


def vjp(function: Callable[..., Any], *primals: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Calls function(*primals), and returns its result and a pullback.

    The pullback takes cotangents in the structure of the result, with None for zeros. It returns a tuple
    with, for each primal, the gradient of the sum of each result times its cotangent. It may be called any
    number of times, and while it lives it keeps every value that the function computed from the primals.
    """
    require_function(function, "function")
    inputs, outputs = structure_of(primals), None

    def flat(watched: list[Tensor]) -> list[Tensor]:
        nonlocal outputs
        result = function(*rebuilt(inputs, watched))
        outputs = structure_of(result)
        return leaves_of(result, "the result")

    results, flat_pullback = _vjp(flat, leaves_of(primals, "primals"))

    def pullback(cotangents: Any) -> tuple[Any, ...]:
        return tuple(
            rebuilt(inputs, flat_pullback(leaves_like(outputs, cotangents, "cotangents", optional=True)))
        )

    return rebuilt(outputs, results), pullback


def custom_gradient(function: Callable[..., Any], rule: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """The function, with rule(inputs, outputs, cotangents) in place of its own derivative.

    `inputs` is the tuple of its positional arguments, which are tensors or containers of them. `outputs` is
    what it returned, and `cotangents` has the same structure. The rule returns a tuple with a gradient for
    each argument, or None for zeros. Keyword arguments are passed on to the function, and get no gradient.
    """
    require_function(function, "function")
    require_function(rule, "rule")

    @wraps(function)
    def with_rule(*arguments: Any, **keywords: Any) -> Any:
        inputs, outputs = structure_of(arguments), None

        def flat(constants: list[Tensor]) -> list[Tensor]:
            nonlocal outputs
            result = function(*rebuilt(inputs, constants), **keywords)
            outputs = structure_of(result)
            return leaves_of(result, "the result")

        def flat_rule(given: list[Tensor], results: list[Tensor], cotangents: list[Tensor]) -> list[Any]:
            gradients = rule(rebuilt(inputs, given), rebuilt(outputs, results), rebuilt(outputs, cotangents))
            if len(inputs) == 1 and isinstance(gradients, Tensor):
                gradients = (gradients,)
            if gradients is None:
                raise TypeError(
                    "the rule returned None: for zeros, return a tuple with None for each argument"
                )
            return leaves_like(inputs, gradients, "the rule's result", optional=True)

        results = _call_with_rule(flat, flat_rule, leaves_of(arguments, "arguments"))
        return rebuilt(outputs, results)

    return with_rule
