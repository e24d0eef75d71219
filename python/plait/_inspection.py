"""What the standard lets a program ask about a library."""

from plait._core import Device, DType, cuda_device_count, default_float
from plait._dtypes import Kind, isdtype, promote_types

# The standard does not have these.
NARROW_FLOATS = (DType.float16, DType.bfloat16, DType.float8_e4m3fn, DType.float8_e5m2)


class Info:
    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> Device:
        return Device("cpu")

    def devices(self) -> tuple[Device, ...]:
        return (Device("cpu"), *(Device(f"cuda:{index}") for index in range(cuda_device_count())))

    def default_dtypes(self, *, device: Device | None = None) -> dict[str, DType]:
        return {
            "real floating": default_float(),
            "complex floating": promote_types(default_float(), DType.complex64),
            "integral": DType.int64,
            "indexing": DType.int64,
        }

    def dtypes(self, *, device: Device | None = None, kind: Kind | None = None) -> dict[str, DType]:
        standard = (dtype for dtype in DType if dtype not in NARROW_FLOATS)
        return {dtype.name: dtype for dtype in standard if kind is None or isdtype(dtype, kind)}


def __array_namespace_info__() -> Info:  # noqa: N807
    """The array API standard's queries about capabilities, devices and dtypes."""
    return Info()
