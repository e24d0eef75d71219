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


class ChosenArguments:
    """The positional arguments of one call that a derivative is taken by."""

    def __init__(
        self, argnums: int | tuple[int, ...], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        self.is_single = isinstance(argnums, int)
        self.positions = (argnums,) if isinstance(argnums, int) else argnums
        self.arguments, self.keywords = arguments, keywords
        count = len(arguments)
        if not all(-count <= position < count for position in self.positions):
            raise TypeError(f"argnums is {argnums}, and there are {count} positional arguments")
        if len({position % count for position in self.positions}) != len(self.positions):
            raise ValueError(f"argnums {argnums} names an argument twice")
        self.chosen = tuple(arguments[position] for position in self.positions)

    def leaves(self) -> list[Tensor]:
        """One that is also passed as a constant gets a copy, so that its use is not taken for a capture."""
        count = len(self.arguments)
        others = [each for k, each in enumerate(self.arguments) if {k, k - count}.isdisjoint(self.positions)]
        constants = set(map(id, tensors_among([others, self.keywords])))
        leaves = [x for k in self.positions for x in leaves_of(self.arguments[k], f"argument {k}")]
        return [+x if id(x) in constants else x for x in leaves]

    def call(self, function: Callable[..., Any], leaves: list[Tensor]) -> Any:
        replaced = list(self.arguments)
        for position, tree in zip(self.positions, rebuilt(self.chosen, leaves), strict=True):
            replaced[position] = tree
        return function(*replaced, **self.keywords)

    def alike(self, derivatives: Iterable[Tensor]) -> Any:
        """The derivatives by the leaves, in the structure of the argument, or in a tuple for several."""
        trees = rebuilt(self.chosen, derivatives)
        return trees[0] if self.is_single else trees


def checked_argnums(argnums: int | Iterable[int]) -> int | tuple[int, ...]:
    if isinstance(argnums, int):
        return argnums
    if not isinstance(argnums, Iterable):
        raise TypeError(f"argnums must be an integer or a tuple of integers, not a {type(argnums).__name__}")
    positions = tuple(islice(argnums, MAX_ARGNUMS + 1))
    if len(positions) > MAX_ARGNUMS:
        raise ValueError(f"argnums is too long: it takes at most {MAX_ARGNUMS} positions")
    return positions


def without_aux(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple) or len(result) != 2:
        raise TypeError("with has_aux, the function must return a tuple of two")
    return result


def value_and_grad(
    loss: Callable[..., Any], argnums: int | tuple[int, ...] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that returns the loss, and its gradient by the argument or arguments at those positions.

    With has_aux, `loss` returns a pair of the loss and anything else, and so does this in place of the loss.
    """
    require_function(loss, "loss")
    argnums = checked_argnums(argnums)

    @wraps(loss)
    def differentiated(*arguments: Any, **keywords: Any) -> tuple[Any, Any]:
        chosen, aux = ChosenArguments(argnums, arguments, keywords), None

        def at(watched: list[Tensor]) -> Any:
            nonlocal aux
            result = chosen.call(loss, watched)
            if has_aux:
                result, aux = without_aux(result)
            elif isinstance(result, tuple):
                raise TypeError(
                    "the loss must return one tensor: to return more beside it, pass has_aux=True"
                )
            return result

        value, gradients = _value_and_grad(at, chosen.leaves())
        return (value, aux) if has_aux else value, chosen.alike(gradients)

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
