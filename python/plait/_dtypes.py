"""The dtypes, and questions about them."""

import builtins
import math
from dataclasses import dataclass

from plait._core import DType, Tensor, _promote_types, default_float

__all__ = [
    "bfloat16",
    "bool",
    "can_cast",
    "finfo",
    "float16",
    "float32",
    "float64",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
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

SIGNED_BITS = {int8: 8, int16: 16, int32: 32, int64: 64}
UNSIGNED_BITS = {uint8: 8, uint16: 16, uint32: 32, uint64: 64}
# The bits of the exponent, and of the fraction.
FLOAT_FIELDS = {float16: (5, 10), bfloat16: (8, 7), float32: (8, 23), float64: (11, 52)}

KINDS = {
    "bool": {bool},
    "signed integer": {*SIGNED_BITS},
    "unsigned integer": {*UNSIGNED_BITS},
    "integral": {*SIGNED_BITS, *UNSIGNED_BITS},
    "real floating": {*FLOAT_FIELDS},
    "complex floating": set(),
    "numeric": {*SIGNED_BITS, *UNSIGNED_BITS, *FLOAT_FIELDS},
}

Kind = DType | str | tuple[DType | str, ...]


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


def dtype_of(given: object) -> DType:
    dtype = given.dtype if isinstance(given, Tensor) else given
    if not isinstance(dtype, DType):
        raise TypeError(f"{given!r} is neither a tensor nor one of plait's dtypes")
    return dtype


def finfo(type: DType | Tensor, /) -> FloatInfo:
    dtype = dtype_of(type)
    if dtype not in FLOAT_FIELDS:
        raise ValueError(f"{dtype} is not a float")
    exponent, fraction = FLOAT_FIELDS[dtype]
    bias = 2 ** (exponent - 1) - 1
    # Unlike a power, ldexp is exact in every rounding mode.
    eps = math.ldexp(1, -fraction)
    largest = math.ldexp(2 - eps, bias)
    return FloatInfo(1 + exponent + fraction, eps, largest, -largest, math.ldexp(1, 1 - bias), dtype)


def iinfo(type: DType | Tensor, /) -> IntegerInfo:
    dtype = dtype_of(type)
    if bits := SIGNED_BITS.get(dtype):
        return IntegerInfo(bits, 2 ** (bits - 1) - 1, -(2 ** (bits - 1)), dtype)
    if bits := UNSIGNED_BITS.get(dtype):
        return IntegerInfo(bits, 2**bits - 1, 0, dtype)
    raise ValueError(f"{dtype} is not an integer")


def isdtype(dtype: DType, kind: Kind) -> builtins.bool:
    if not isinstance(dtype, DType):
        raise TypeError(f"{dtype!r} is not one of plait's dtypes")
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return dtype == dtype_of(kind)
    if kind not in KINDS:
        raise ValueError(f"{kind!r} is no kind: expected one of {', '.join(KINDS)}")
    return dtype in KINDS[kind]


def result_type(*arrays_and_dtypes: Tensor | DType | float) -> DType:
    numbers = [each for each in arrays_and_dtypes if isinstance(each, int | float)]
    dtypes = [dtype_of(each) for each in arrays_and_dtypes if not isinstance(each, int | float)]
    if not dtypes:
        raise ValueError("result_type needs a tensor or a dtype")
    result = bool
    # Floats go first: beside one, no two integers need a dtype that holds both.
    for dtype in sorted(dtypes, key=lambda each: each not in FLOAT_FIELDS):
        result = _promote_types(result, dtype)
    if result not in FLOAT_FIELDS and any(isinstance(number, float) for number in numbers):
        return default_float()
    if result == bool and not all(isinstance(number, builtins.bool) for number in numbers):
        return int64
    return result


def can_cast(from_: DType | Tensor, to: DType, /) -> builtins.bool:
    """Whether the standard's rules promote the one to the other. They never change the kind."""
    source, target = dtype_of(from_), dtype_of(to)
    if not any({source, target} <= KINDS[kind] for kind in ("bool", "integral", "real floating")):
        return False
    if uint64 in (source, target) and not {source, target} <= KINDS["unsigned integer"]:
        return False
    return _promote_types(source, target) == target
