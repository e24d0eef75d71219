"""NumPy's arrays of tensors, and its functions on them."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from plait._core import Tensor, stop_gradient

# These read no element of their first argument, and so lose no gradient.
BLIND = {"shape", "ndim", "size", "result_type", "empty_like", "zeros_like", "ones_like", "full_like"}


class Lender:
    """Shares a tensor's memory with any version of NumPy, which obeys the flag that says read-only."""

    def __init__(self, x: Tensor) -> None:
        self.x = x

    def __dlpack__(self, **options: Any) -> Any:
        return self.x.__dlpack__(**{**options, "copy": False})

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.x.__dlpack_device__()


def to_array(x: Tensor, dtype: Any, copy: bool | None) -> Any:
    numpy = import_module("numpy")
    shared = numpy.from_dlpack(Lender(x))
    return numpy.asarray(shared, dtype) if copy is None else numpy.array(shared, dtype, copy=copy)


def with_arrays(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.__array__()
    if isinstance(value, list):
        return [with_arrays(each) for each in value]
    return tuple(map(with_arrays, value)) if isinstance(value, tuple) else value


def call_with_arrays(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Without this, NumPy's functions would call a tensor's methods with NumPy's own keywords."""
    # Dispatching again would not end if a tensor were left inside some other container.
    direct = getattr(function, "__wrapped__", function)
    if function.__name__ in BLIND and args and isinstance(args[0], Tensor):
        args = (stop_gradient(args[0]), *args[1:])
    return direct(*with_arrays(args), **{name: with_arrays(value) for name, value in kwargs.items()})
