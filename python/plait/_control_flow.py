"""Loops and branches inside the graph, whose states may be nested lists, tuples and dicts of tensors."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from plait._core import Extent, Tensor, _cond, _fori_loop, _scan, _while_loop, asarray
from plait._dtypes import result_type
from plait._gradients import require_function
from plait._trees import entries_of, leaves_like, rebuilt, spelled, structure_of, tensors_among

__all__ = ["cond", "fori_loop", "scan", "while_loop"]

NUMBERS = (bool, int, float, complex)


def as_tensors(tree: Any, name: str, models: Iterable[Tensor] = ()) -> Any:
    """The tree with a tensor for each number or array in it, on the device of its other tensors."""
    device = next((x.device for x in (*tensors_among(tree), *models)), None)
    leaves = []
    for path, leaf in entries_of(tree):
        if not isinstance(leaf, (Tensor, *NUMBERS)) and not hasattr(leaf, "dtype"):
            wanted = "a tensor, a number, or a list, tuple or dict of them"
            raise TypeError(f"{spelled(name, path)} must be {wanted}, not a {type(leaf).__name__}")
        leaves.append(leaf if isinstance(leaf, Tensor) else asarray(leaf, device=device))
    return rebuilt(tree, leaves)


def flattened(tree: Any, name: str, models: Iterable[Tensor] = ()) -> tuple[Any, list[Tensor]]:
    tree = as_tensors(tree, name, models)
    return structure_of(tree), [leaf for _, leaf in entries_of(tree)]


def matched(structure: Any, models: Sequence[Tensor], tree: Any, name: str) -> list[Tensor]:
    """The leaves of a tree that must have the structure. A number takes its model's dtype if it can."""
    if tree is None and structure is not None:
        raise TypeError(f"{name} is None: the function must return it")
    leaves = leaves_like(structure, tree, name, object)
    for k, (model, leaf) in enumerate(zip(models, leaves, strict=True)):
        if type(leaf) in NUMBERS and (isinstance(leaf, int) or result_type(model, leaf) == model.dtype):
            leaves[k] = asarray(leaf, dtype=model.dtype, device=model.device)
    return flattened(rebuilt(structure, leaves), name, models)[1]


def fori_loop(
    first: int | Extent | Tensor, end: int | Extent | Tensor, body: Callable[[Tensor, Any], Any], state: Any
) -> Any:
    """For i from first to below end, state = body(i, state). Returns the last state.

    The body is called once, and i is an int64 tensor of rank 0. The state keeps its shapes and dtypes.
    """
    require_function(body, "body")
    structure, initial = flattened(state, "state")

    def step(counter: tuple[Tensor], current: tuple[Tensor, ...]) -> list[Tensor]:
        return matched(structure, initial, body(counter[0], rebuilt(structure, current)), "the next state")

    return rebuilt(structure, _fori_loop(first, end, step, initial))


def while_loop(condition: Callable[[Any], Tensor], body: Callable[[Any], Any], state: Any) -> Any:
    """While condition(state), which is one boolean, state = body(state). Returns the last state.

    The state keeps its shapes and dtypes. The loop has no gradient in reverse mode.
    """
    require_function(condition, "condition")
    require_function(body, "body")
    structure, initial = flattened(state, "state")

    def goes_on(current: tuple[Tensor, ...]) -> list[Tensor]:
        returned = condition(rebuilt(structure, current))
        if not isinstance(returned, Tensor):
            raise TypeError(f"the condition must return a tensor, not a {type(returned).__name__}")
        return [returned]

    def step(current: tuple[Tensor, ...]) -> list[Tensor]:
        return matched(structure, initial, body(rebuilt(structure, current)), "the next state")

    return rebuilt(structure, _while_loop(goes_on, step, initial))


def scan(
    body: Callable[[Any, Any], tuple[Any, Any]],
    state: Any,
    xs: Any = None,
    *,
    length: int | Extent | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """For each slice x along the first axis of xs, state, y = body(state, x).

    Returns the last state, and the ys stacked along a new first axis. With no xs, give a length. In reverse,
    the ys keep the order of xs.
    """
    require_function(body, "body")
    inputs, sequences = flattened(xs, "xs", tensors_among(state))
    structure, initial = flattened(state, "state", sequences)
    outputs = None

    def step(current: tuple[Tensor, ...], x: tuple[Tensor, ...]) -> tuple[list[Tensor], list[Tensor]]:
        nonlocal outputs
        returned = body(rebuilt(structure, current), rebuilt(inputs, x))
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise TypeError("the body of a scan must return a pair: the next state, and a result or None")
        outputs, y = flattened(returned[1], "the result", (*initial, *sequences))
        return matched(structure, initial, returned[0], "the next state"), y

    last, ys = _scan(step, initial, sequences, length, reverse)
    return rebuilt(structure, last), rebuilt(outputs, ys)


def cond(
    predicate: Tensor | bool, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any
) -> Any:
    """if_true(*operands) or if_false(*operands), by one boolean. Both are called, and only one is computed.

    Their results must have the same structure, shapes and dtypes.
    """
    require_function(if_true, "if_true")
    require_function(if_false, "if_false")
    if not isinstance(predicate, Tensor):
        predicate = asarray(predicate, device=next((x.device for x in tensors_among(operands)), None))
    inputs, leaves = flattened(operands, "operands", [predicate])
    structure: Any = None
    models: list[Tensor] = []

    def first(given: tuple[Tensor, ...]) -> list[Tensor]:
        nonlocal structure, models
        structure, models = flattened(if_true(*rebuilt(inputs, given)), "the result", [predicate])
        return models

    def second(given: tuple[Tensor, ...]) -> list[Tensor]:
        return matched(structure, models, if_false(*rebuilt(inputs, given)), "the result of if_false")

    results = _cond(predicate, first, second, leaves)
    return rebuilt(structure, results)
