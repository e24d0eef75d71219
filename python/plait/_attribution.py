"""Recording ops on behalf of another program."""

from collections.abc import Iterator
from contextlib import contextmanager

from plait._core import _exchange_attribution

__all__ = ["attributed_to"]


@contextmanager
def attributed_to(file: str, line: int, name: str = "") -> Iterator[None]:
    """Inside it, the ops that this thread records, and their errors, carry that line instead of their own.

    For a file that has named items and no lines, `line` is the item's number, and the name is shown.
    """
    outer = _exchange_attribution(file, line, name)
    try:
        yield
    finally:
        _exchange_attribution(*outer)
