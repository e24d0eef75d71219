"""The dtypes, and questions about them."""

import builtins
import math
import sys
from dataclasses import dataclass
from typing import Protocol

from plait._core import DType, Tensor, _promote_types, default_float

__all__ = [
    "bfloat16",
    "bool",
    "can_cast",
    "complex64",
    "complex128",
    "finfo",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "promote_types",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]

bool = DType.bool
int8, int16, int32, int64 = DType.int8, DType.int16, DType.int32, DType.int64
uint8, uint16, uint32, uint64 = DType.uint8, DType.uint16, DType.uint32, DType.uint64
float16, bfloat16, float32, float64 = DType.float16, DType.bfloat16, DType.float32, DType.float64
float8_e4m3fn, float8_e5m2 = DType.float8_e4m3fn, DType.float8_e5m2
complex64, complex128 = DType.complex64, DType.complex128

SIGNED_BITS = {int8: 8, int16: 16, int32: 32, int64: 64}
UNSIGNED_BITS = {uint8: 8, uint16: 16, uint32: 32, uint64: 64}
# The bits of the exponent, and of the fraction.
FLOAT_FIELDS = {float16: (5, 10), bfloat16: (8, 7), float32: (8, 23), float64: (11, 52)}
FLOAT_FIELDS |= {float8_e4m3fn: (4, 3), float8_e5m2: (5, 2)}
PARTS = {complex64: float32, complex128: float64}

KINDS = {
    "bool": {bool},
    "signed integer": {*SIGNED_BITS},
    "unsigned integer": {*UNSIGNED_BITS},
    "integral": {*SIGNED_BITS, *UNSIGNED_BITS},
    "real floating": {*FLOAT_FIELDS},
    "complex floating": {*PARTS},
    "numeric": {*SIGNED_BITS, *UNSIGNED_BITS, *FLOAT_FIELDS, *PARTS},
}
INEXACT = {*FLOAT_FIELDS, *PARTS}


# As in NumPy and PyTorch, Python's float is a float64, whatever the default float is.
BY_NAME = {**DType.__members__, "int": int64, "float": float64, "double": float64, "complex": complex128}
# NumPy's codes, but for i8 and u8: those are 64 bits there, and 8 in plait's messages.
BY_NAME |= {"f2": float16, "f4": float32, "f8": float64, "i1": int8, "i2": int16, "i4": int32}
BY_NAME |= {"u1": uint8, "u2": uint16, "u4": uint32, "c8": complex64, "c16": complex128}
BY_TYPE: dict[type, DType] = {builtins.bool: bool, int: int64, float: float64, complex: complex128}


class NumpyDType(Protocol):
    @property
    def byteorder(self) -> str: ...


DTypeLike = DType | str | type | NumpyDType
Kind = DTypeLike | tuple[DTypeLike, ...]


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: DType


def dtype_named(given: object) -> DType | None:
    if isinstance(given, DType):
        return given
    if isinstance(given, str):
        return BY_NAME.get(given)
    if isinstance(given, type) and given in BY_TYPE:
        return BY_TYPE[given]
    numpy = sys.modules.get("numpy")  # whoever has one of its dtypes has imported it
    if numpy is None:
        return None
    if isinstance(given, type) and given in numpy.sctypeDict.values():
        given = numpy.dtype(given)
    return DType.__members__.get(given.name) if isinstance(given, numpy.dtype) else None


def dtype_of(given: object, name: str) -> DType:
    dtype = given.dtype if isinstance(given, Tensor) else dtype_named(given)
    if dtype is None:
        raise TypeError(f"{name} must be a tensor or a dtype that plait has, not {given!r}")
    return dtype


def finfo(type: DTypeLike | Tensor, /) -> FloatInfo:
    """The limits of a float, or of a complex number's parts: bits, eps, max, min and smallest_normal."""
    dtype = dtype_of(type, "type")
    dtype = PARTS.get(dtype, dtype)
    if dtype not in FLOAT_FIELDS:
        raise ValueError(f"{dtype} is not a float")
    exponent, fraction = FLOAT_FIELDS[dtype]
    bias = 2 ** (exponent - 1) - 1
    # Unlike a power, ldexp is exact in every rounding mode.
    eps = math.ldexp(1, -fraction)
    # With no infinity, the top exponent holds numbers too, but for one NaN.
    largest = math.ldexp(2 - 2 * eps, bias + 1) if dtype is float8_e4m3fn else math.ldexp(2 - eps, bias)
    return FloatInfo(1 + exponent + fraction, eps, largest, -largest, math.ldexp(1, 1 - bias), dtype)


def iinfo(type: DTypeLike | Tensor, /) -> IntegerInfo:
    """The limits of an integer dtype: bits, max and min."""
    dtype = dtype_of(type, "type")
    if bits := SIGNED_BITS.get(dtype):
        return IntegerInfo(bits, 2 ** (bits - 1) - 1, -(2 ** (bits - 1)), dtype)
    if bits := UNSIGNED_BITS.get(dtype):
        return IntegerInfo(bits, 2**bits - 1, 0, dtype)
    raise ValueError(f"{dtype} is not an integer")


def isdtype(dtype: DTypeLike, kind: Kind) -> builtins.bool:
    """Whether it is that dtype, is of a kind such as 'integral' or 'real floating', or is any of a tuple."""
    own = dtype_named(dtype)
    if own is None:
        raise TypeError(f"dtype must be a dtype that plait has, not {dtype!r}")
    if isinstance(kind, tuple):
        return any(isdtype(own, each) for each in kind)
    if isinstance(kind, str) and kind in KINDS:
        return own in KINDS[kind]
    if isinstance(kind, str) and kind not in BY_NAME:
        raise ValueError(f"{kind!r} is no kind: expected one of {', '.join(KINDS)}")
    return own is dtype_of(kind, "kind")


def promote_types(type1: DTypeLike, type2: DTypeLike, /) -> DType:
    """The dtype that tensors of these two meet in."""
    return _promote_types(dtype_of(type1, "type1"), dtype_of(type2, "type2"))


def result_type(*arrays_and_dtypes: Tensor | DTypeLike | complex) -> DType:
    """The dtype that these tensors, dtypes and plain numbers meet in."""
    numbers = [each for each in arrays_and_dtypes if isinstance(each, int | float | complex)]
    dtypes = [
        dtype_of(each, "each of arrays_and_dtypes")
        for each in arrays_and_dtypes
        if not isinstance(each, int | float | complex)
    ]
    if not dtypes:
        raise ValueError("result_type needs a tensor or a dtype")
    result = bool
    # Floats go first: beside one, no two integers need a dtype that holds both.
    for dtype in sorted(dtypes, key=lambda each: each not in INEXACT):
        result = _promote_types(result, dtype)
    if any(isinstance(number, complex) for number in numbers):
        return _promote_types(result if result in INEXACT else default_float(), complex64)
    if result not in INEXACT and any(isinstance(number, float) for number in numbers):
        return default_float()
    if result == bool and not all(isinstance(number, builtins.bool) for number in numbers):
        return int64
    return result


def can_cast(from_: DTypeLike | Tensor, to: DTypeLike, /) -> builtins.bool:
    """Whether the standard's rules promote the one to the other. An integer never becomes a float."""
    source, target = dtype_of(from_, "from_"), dtype_of(to, "to")
    if not any({source, target} <= kind for kind in (KINDS["bool"], KINDS["integral"], INEXACT)):
        return False
    if uint64 in (source, target) and not {source, target} <= KINDS["unsigned integer"]:
        return False
    return _promote_types(source, target) == target
