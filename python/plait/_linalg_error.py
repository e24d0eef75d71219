"""The error for a matrix that a function cannot take."""

import sys
from functools import cache
from typing import Any


class LinAlgError(ValueError):
    """A matrix is singular, or is not positive definite. `except numpy.linalg.LinAlgError` catches it too."""

    __module__ = "plait.linalg"

    def __reduce__(self) -> tuple[Any, ...]:
        return make_error, self.args


@cache
def joined_with(other: type) -> type[LinAlgError]:
    return type("LinAlgError", (LinAlgError, other), {"__module__": "plait.linalg"})


def make_error(*args: object) -> LinAlgError:
    """Code that is written for any array library, as scikit-learn is, catches NumPy's error."""
    of_numpy = getattr(sys.modules.get("numpy.linalg"), "LinAlgError", None)
    return (LinAlgError if of_numpy is None else joined_with(of_numpy))(*args)
