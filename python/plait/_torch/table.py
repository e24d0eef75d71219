"""The table from ATen's ops to plait's. The modules of `ops` fill it."""

from collections.abc import Callable
from typing import Any, TypeVar

# It takes the recorder's `Op`, then the op's positional arguments with their defaults filled in, and then the
# keywords that the graph gives. The recorder casts its results to the dtypes that PyTorch expects.
Lowering = Callable[..., Any]
SomeLowering = TypeVar("SomeLowering", bound=Lowering)

LOWERINGS: dict[str, Lowering] = {}


class UnsupportedError(Exception):
    """plait cannot compute this, whatever the sizes are. The message says why."""


def lowers(*names: str) -> Callable[[SomeLowering], SomeLowering]:
    """Enters a function for overloads such as "max.dim", or for all overloads of an op such as "add".

    The namespace is aten unless a name has another, as in "prims::iota".
    """

    def enter(lowering: SomeLowering) -> SomeLowering:
        for name in names:
            assert name not in LOWERINGS, name
            LOWERINGS[name] = lowering
        return lowering

    return enter


def name_of(target: Any) -> str:
    """As in "max.dim", "prims::iota.default" or "higher_order::cond"."""
    namespace = getattr(target, "namespace", "python")
    name = getattr(target, "__name__", str(target))
    return name if namespace == "aten" else f"{namespace}::{name}"


def is_mutating(target: Any) -> bool:
    return hasattr(target, "_schema") and target._schema.is_mutable


def lowering_of(target: Any) -> Lowering | None:
    name = name_of(target)
    return None if is_mutating(target) else LOWERINGS.get(name) or LOWERINGS.get(name.partition(".")[0])
