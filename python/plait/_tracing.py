"""Tracing functions whose arguments and results may be nested lists, tuples and dicts of tensors."""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

from plait._core import Function, Spec, Tensor, _trace
from plait._trees import Path, entries_of, leaves_like, leaves_of, rebuilt, spelled, structure_of

MAX_PARAMETERS = 1 << 22

# That of the arguments, as a tuple, and that of the results. Pickles hold it, so its form may not change.
Structure = tuple[Any, Any]


def specs_of(parameters: tuple[Any, ...]) -> list[Spec]:
    entries = list(entries_of(parameters))
    taken = {leaf.name for _, leaf in entries if isinstance(leaf, Spec)}
    specs = []
    for path, leaf in entries:
        if not isinstance(leaf, Spec | Tensor):
            wanted = "a Spec, a tensor, or a list, tuple or dict of them"
            raise TypeError(f"{spelled('parameters', path)} must be {wanted}, not a {type(leaf).__name__}")
        name = leaf.name if isinstance(leaf, Spec) else ""
        if not name and len(path) > 1:
            # Messages and exported headers call it by its place, as in0_layers_2_weight.
            name = re.sub(r"\W", "_", "in" + "_".join(map(str, path)), flags=re.ASCII)
            while name in taken:
                name += "_"
            taken.add(name)
        specs.append(Spec(leaf.dtype, leaf.shape, device=leaf.device, name=name))
    return specs


def tensor_at(tree: Any, path: Path, default: Tensor) -> Tensor:
    try:
        for key in path:
            tree = tree[key]
    except (LookupError, TypeError):
        return default
    return tree if isinstance(tree, Tensor) else default


def is_flat(structure: Any) -> bool:
    return type(structure) is tuple and all(each is ... for each in structure)


def trace(
    body: Callable[..., Any], parameters: Sequence[Any], typical: Mapping[str, int] | None = None
) -> Function:
    """Calls body once, with tensors that stand for its parameters, and records what it computes.

    Each parameter is a Spec, a tensor whose dtype and shape it is to have, or nested lists, tuples and dicts
    of those. The body returns a tensor, or such containers of tensors. The kernels are tuned for the typical
    values of the named sizes, if any are given.
    """
    if not callable(body):
        raise TypeError(f"trace(): body must be a function, not a {type(body).__name__}")
    if isinstance(parameters, Spec | Tensor | Mapping | str) or not hasattr(parameters, "__getitem__"):
        wanted = "a list with an entry for each argument of the body"
        raise TypeError(f"trace(): parameters must be {wanted}, not a {type(parameters).__name__}")
    listed = tuple(islice(parameters, MAX_PARAMETERS + 1))
    if len(listed) > MAX_PARAMETERS:
        raise ValueError(f"parameters is too long: it takes at most {MAX_PARAMETERS} items")
    specs, inputs = specs_of(listed), structure_of(listed)

    def record(
        tensors: tuple[Tensor, ...],
    ) -> tuple[list[Tensor], bool | Structure, list[tuple[Tensor, bool]]]:
        arguments = rebuilt(inputs, tensors)
        returned = body(*arguments)
        if returned is None:
            raise TypeError("the traced function returned None: it must return its results")
        results, outputs = leaves_of(returned, "the result"), structure_of(returned)
        paths = (path for path, _ in entries_of(inputs))
        left = [
            (tensor_at(arguments, path, x), len(path) > 1) for path, x in zip(paths, tensors, strict=True)
        ]
        is_plain = is_flat(inputs) and (outputs is ... or is_flat(outputs))
        return results, outputs is not ... if is_plain else (inputs, outputs), left

    return _trace(record, specs, typical)


def flat_arguments(structure: Structure, arguments: tuple[Any, ...], takes_key: bool) -> list[Tensor]:
    if takes_key and len(arguments) + 1 == len(structure[0]) and structure[0][-1] is ...:
        return leaves_like(structure[0][:-1], arguments, "arguments")
    if len(arguments) != len(structure[0]):
        raise TypeError(
            f"the function takes {len(structure[0])} arguments by position, and got {len(arguments)}"
        )
    return leaves_like(structure[0], arguments, "arguments")


def nested_results(structure: Structure, results: list[Tensor]) -> Any:
    return rebuilt(structure[1], results)
