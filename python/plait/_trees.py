"""Nested lists, tuples and dicts of tensors. None stands for no tensor."""

import copy
from collections.abc import Iterator
from typing import Any

from plait._core import Tensor


def leaves_of(tree: object) -> Iterator[Tensor]:
    if isinstance(tree, Tensor):
        yield tree
    elif isinstance(tree, dict | list | tuple):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from leaves_of(branch)
    elif tree is not None:
        raise TypeError(f"expected tensors, or lists, tuples or dicts of them, not a {type(tree).__name__}")


def tensors_among(values: object) -> Iterator[Tensor]:
    """As leaves_of, in containers that may hold anything, even themselves."""
    left, seen = [values], set()
    while left:
        value = left.pop()
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, dict | list | tuple) and id(value) not in seen:
            seen.add(id(value))
            left.extend(value.values() if isinstance(value, dict) else value)


def rebuilt(tree: Any, leaves: Iterator[Tensor]) -> Any:
    """A tree of the same structure and types, with the next leaves in place of its own."""
    if tree is None:
        return None
    if isinstance(tree, Tensor):
        return next(leaves)
    if isinstance(tree, tuple):
        branches = [rebuilt(branch, leaves) for branch in tree]
        return type(tree)(*branches) if hasattr(tree, "_fields") else tuple(branches)
    result = copy.copy(tree)
    for key, branch in tree.items() if isinstance(tree, dict) else enumerate(tree):
        result[key] = rebuilt(branch, leaves)
    return result
