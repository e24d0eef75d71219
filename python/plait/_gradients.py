"""Gradients of Python functions, whose arguments may be nested lists, tuples and dicts of tensors."""

from collections.abc import Callable
from functools import wraps
from itertools import islice
from typing import Any

from plait._core import Tensor, _value_and_grad
from plait._trees import leaves_of, rebuilt, tensors_among

MAX_ARGNUMS = 1 << 16


def value_and_grad(
    loss: Callable[..., Any], argnums: int | tuple[int, ...] = 0, *, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives the loss, and its gradient by the argument or arguments at those positions.

    With has_aux, `loss` gives a pair of the loss and anything else, and so does this in place of the loss.
    """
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
            for position, tree in zip(wanted, rebuilt(chosen, iter(watched)), strict=True):
                replaced[position] = tree
            result = loss(*replaced, **keywords)
            if has_aux:
                if not isinstance(result, tuple) or len(result) != 2:
                    raise TypeError("with has_aux, the function must give a tuple of two")
                result, aux = result
            return result

        # A tensor that is also passed as a constant gets a copy, so that its use is not taken for a capture.
        others = [
            each for position, each in enumerate(arguments) if {position, position - count}.isdisjoint(wanted)
        ]
        constants = set(map(id, tensors_among([others, keywords])))
        value, flat = _value_and_grad(at, [+x if id(x) in constants else x for x in leaves_of(chosen)])
        gradients = rebuilt(chosen, iter(flat))
        return (value, aux) if has_aux else value, gradients[0] if isinstance(argnums, int) else gradients

    return differentiated


def grad(
    loss: Callable[..., Any], argnums: int | tuple[int, ...] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that gives the loss's gradient by the argument or arguments at those positions.

    With has_aux, `loss` gives a pair of the loss and anything else, and this the gradient and that.
    """
    both = value_and_grad(loss, argnums, has_aux=has_aux)

    @wraps(loss)
    def differentiated(*arguments: Any, **keywords: Any) -> Any:
        value, gradients = both(*arguments, **keywords)
        return (gradients, value[1]) if has_aux else gradients

    return differentiated
