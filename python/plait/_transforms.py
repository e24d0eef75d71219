"""Transformations of Python functions, whose arguments may be nested lists, tuples and dicts of tensors."""

import operator
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from plait._control_flow import as_tensors, flattened
from plait._core import Tensor, _jacobian, _jvp, _remat, _vmap
from plait._gradients import ChosenArguments, checked_argnums, require_function, without_aux
from plait._trees import (
    CONTAINERS,
    Path,
    branches_of,
    entries_of,
    leaves_like,
    leaves_of,
    mismatch,
    rebuilt,
    spelled,
    structure_of,
    tensors_among,
)

__all__ = ["hessian", "jacobian", "jvp", "remat", "vmap"]

MAX_AXIS = 1 << 30


def axes_for(axes: Any, tree: Any, name: str, path: Path = ()) -> list[int | None]:
    """An axis or None for each leaf of the tree. One that stands for a branch goes to all of its leaves."""
    if isinstance(axes, CONTAINERS):
        if not isinstance(tree, CONTAINERS):
            raise TypeError(f"{spelled(name, path)} must be an integer or None, not a {type(axes).__name__}")
        if problem := mismatch(tree, axes, object):
            raise TypeError(f"{spelled(name, path)} must be an integer, None, or {problem}")
        given: Any = axes
        return [
            x for key, branch in branches_of(tree) for x in axes_for(given[key], branch, name, (*path, key))
        ]
    if axes is not None:
        if isinstance(axes, bool) or not hasattr(axes, "__index__"):
            raise TypeError(f"{spelled(name, path)} must be an integer or None, not a {type(axes).__name__}")
        if abs(axes := operator.index(axes)) > MAX_AXIS:
            raise IndexError(f"{spelled(name, path)} is {axes}, and no tensor has such an axis")
    return [axes for _ in entries_of(tree)]


class TracedCall:
    """One call of a function, with traced tensors in place of some leaves of its arguments."""

    def __init__(
        self, function: Callable[..., Any], tree: tuple[Any, Any], is_traced: Sequence[bool]
    ) -> None:
        self.function, self.tree = function, tree
        self.leaves = [leaf for _, leaf in entries_of(tree)]
        self.positions = [k for k, chosen in enumerate(is_traced) if chosen]
        self.outputs: Any = None

    def tensors(self) -> list[Tensor]:
        paths = [path for path, _ in entries_of(self.tree)]
        models = list(tensors_among(self.tree))
        return [
            as_tensors(self.leaves[k], spelled("arguments", paths[k][1:]), models) for k in self.positions
        ]

    def __call__(self, traced: tuple[Tensor, ...]) -> list[Tensor]:
        leaves = list(self.leaves)
        for position, tensor in zip(self.positions, traced, strict=True):
            leaves[position] = tensor
        arguments, keywords = rebuilt(self.tree, leaves)
        self.outputs, results = flattened(self.function(*arguments, **keywords), "the result", traced)
        return results


def vmap(function: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """The function, applied to each slice along an axis of its arguments, with the results stacked.

    in_axes is an axis, or a tuple with one for each positional argument, and out_axes is that of the results.
    Either may be nested as the tensors are. None shares an argument, which may then be anything, or leaves a
    result unstacked. Keyword arguments are mapped along axis 0. The function is traced once.
    """
    require_function(function, "function")

    @wraps(function)
    def mapped(*arguments: Any, **keywords: Any) -> Any:
        axes = axes_for(in_axes, arguments, "in_axes") + axes_for(0, keywords, "in_axes")
        call = TracedCall(function, (arguments, keywords), [axis is not None for axis in axes])
        own = [axis for axis in axes if axis is not None]
        results = _vmap(call, call.tensors(), own, lambda: axes_for(out_axes, call.outputs, "out_axes"))
        return rebuilt(call.outputs, results)

    return mapped


def remat(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, whose gradient computes its intermediate values again, and does not keep them.

    It is called once, with traced tensors. Arguments that are no tensors are passed on as they are.
    """
    require_function(function, "function")

    @wraps(function)
    def rematerialized(*arguments: Any, **keywords: Any) -> Any:
        tree = (arguments, keywords)
        call = TracedCall(function, tree, [isinstance(leaf, Tensor) for _, leaf in entries_of(tree)])
        results = _remat(call, call.tensors())
        return rebuilt(call.outputs, results)

    return rematerialized


def jvp(function: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """Returns function(*primals), and its derivative in the direction of the tangents: forward mode.

    The tangents have the structure and the shapes of the primals, with None for zeros.
    """
    require_function(function, "function")
    if not isinstance(primals, tuple | list):
        raise TypeError(f"primals must be a tuple with each argument, not a {type(primals).__name__}")
    primals, tangents = (
        as_tensors(primals, "primals"),
        as_tensors(tangents, "tangents", tensors_among(primals)),
    )
    outputs = None

    def flat(watched: list[Tensor]) -> list[Tensor]:
        nonlocal outputs
        result = function(*rebuilt(primals, watched))
        outputs = structure_of(result)
        return leaves_of(result, "the result")

    results, derivatives = _jvp(
        flat, leaves_of(primals, "primals"), leaves_like(primals, tangents, "tangents", optional=True)
    )
    return rebuilt(outputs, results), rebuilt(outputs, derivatives)


def jacobian(
    function: Callable[..., Any], argnums: int | tuple[int, ...] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that returns the derivative of each result by the argument or arguments at those positions.

    Each has the result's axes and then the argument's. The mode is forward or reverse, whichever is cheaper
    or possible. With has_aux, `function` returns a pair of its result and anything else, and this the
    derivative and that.
    """
    require_function(function, "function")
    argnums = checked_argnums(argnums)

    @wraps(function)
    def differentiated(*arguments: Any, **keywords: Any) -> Any:
        chosen, outputs, aux = ChosenArguments(argnums, arguments, keywords), None, None

        def at(watched: list[Tensor]) -> list[Tensor]:
            nonlocal outputs, aux
            result = chosen.call(function, watched)
            if has_aux:
                result, aux = without_aux(result)
            outputs = structure_of(result)
            return leaves_of(result, "the result")

        rows = _jacobian(at, chosen.leaves())
        derivatives = rebuilt(outputs, map(chosen.alike, rows))
        return (derivatives, aux) if has_aux else derivatives

    return differentiated


def hessian(
    function: Callable[..., Any], argnums: int | tuple[int, ...] = 0, *, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that returns the second derivatives: the jacobian of the jacobian."""
    argnums = checked_argnums(argnums)
    return jacobian(jacobian(function, argnums, has_aux=has_aux), argnums, has_aux=has_aux)
