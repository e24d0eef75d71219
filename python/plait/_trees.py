"""Nested lists, tuples and dicts. None stands for no leaf, and anything else is one."""

import copy
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

from plait._core import Tensor

CONTAINERS = (dict, list, tuple)

# The keys and positions that lead to a leaf.
Path = tuple[Any, ...]


class Field(int):
    """A position in a named tuple, which prints as its name."""

    name: str

    def __repr__(self) -> str:
        return self.name


def fields_of(tree: object) -> tuple[str, ...]:
    return getattr(tree, "_fields", ())


def spelled(name: str, path: Path) -> str:
    """As in model['layers'][0]. Equal keys of different types, such as NumPy's strings, are spelled alike."""
    return name + "".join(f"[{str(key)!r}]" if isinstance(key, str | Field) else f"[{key}]" for key in path)


def branches_of(tree: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(tree, dict):
        yield from tree.items()
    elif names := fields_of(tree):
        for position, name in enumerate(names):
            field = Field(position)
            field.name = name
            yield field, tree[position]
    else:
        yield from enumerate(tree)


def entries_of(tree: object, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(tree, CONTAINERS):
        for key, branch in branches_of(tree):
            yield from entries_of(branch, (*path, key))
    elif tree is not None:
        yield path, tree


def leaves_of(tree: object, name: str) -> list[Tensor]:
    """They must be tensors. An error calls the tree by `name`."""
    leaves = []
    for path, leaf in entries_of(tree):
        if not isinstance(leaf, Tensor):
            wanted = "a tensor, or a list, tuple or dict of tensors"
            raise TypeError(f"{spelled(name, path)} must be {wanted}, not a {type(leaf).__name__}")
        leaves.append(leaf)
    return leaves


def mismatch(wanted: Any, given: Any, kind: type) -> str | None:
    """How the two differ at their top level."""
    if isinstance(wanted, dict):
        if isinstance(given, dict):
            return (
                None
                if given.keys() == wanted.keys()
                else f"a dict with the keys {list(wanted)}, not {list(given)}"
            )
        expected = f"a dict with the keys {list(wanted)}"
    elif isinstance(wanted, list | tuple):
        if fields_of(wanted) and fields_of(given) not in ((), fields_of(wanted)):
            return f"a tuple with the fields {fields_of(wanted)}, not {fields_of(given)}"
        if isinstance(given, list | tuple):
            return (
                None
                if len(given) == len(wanted)
                else f"a list or tuple of {len(wanted)}, not of {len(given)}"
            )
        expected = f"a list or tuple of {len(wanted)}"
    elif wanted is not None and isinstance(given, kind):
        return None
    else:
        expected = "None" if wanted is None else f"a {kind.__name__}"
    return f"{expected}, not a {type(given).__name__}"


def leaves_like(
    model: Any, tree: Any, name: str, kind: type = Tensor, *, optional: bool = False
) -> list[Any]:
    """The leaves of `tree`, which has the structure of `model`, in the model's order. Dicts match by key.

    If they are optional, None stands for every leaf of a branch.
    """
    leaves: list[Any] = []
    left: list[tuple[Any, Any, Path]] = [(model, tree, ())]
    while left:
        wanted, given, path = left.pop()
        if given is None and (optional or wanted is None):
            leaves += [None for _ in entries_of(wanted)]
        elif problem := mismatch(wanted, given, kind):
            raise TypeError(f"{spelled(name, path)} must be {problem}")
        elif isinstance(wanted, CONTAINERS):
            left += reversed([(branch, given[key], (*path, key)) for key, branch in branches_of(wanted)])
        else:
            leaves.append(given)
    return leaves


def tensors_among(values: object) -> Iterator[Tensor]:
    """The tensors in containers that may hold anything, even themselves."""
    left, seen = [values], set()
    while left:
        value = left.pop()
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, CONTAINERS) and id(value) not in seen:
            seen.add(id(value))
            left.extend(value.values() if isinstance(value, dict) else value)


def rebuilt(tree: Any, leaves: Iterable[Any]) -> Any:
    """A tree of the same structure and types, with the next leaves in place of its own."""
    leaves = iter(leaves)
    if not isinstance(tree, CONTAINERS):
        return None if tree is None else next(leaves)
    if isinstance(tree, tuple):
        branches = [rebuilt(branch, leaves) for branch in tree]
        return type(tree)(*branches) if hasattr(tree, "_fields") else tuple(branches)
    result = copy.copy(tree)
    for key, branch in branches_of(tree):
        result[key] = rebuilt(branch, leaves)
    return result


def structure_of(tree: Any) -> Any:
    """The containers alone, with Ellipsis for each leaf, so that they keep no tensor alive."""
    return rebuilt(tree, repeat(...))
