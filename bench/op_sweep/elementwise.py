"""Ops that compute each element from those at its position, and ops that make arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from op_sweep.op import ALL, BITS, FLOATS, INEXACT, INTEGERS, NUMBERS, ORDERED, REALS, Function, Op, call
from op_sweep.operands import COUNT, DTYPES, MATRICES, SQUARE, VECTOR, Operands


def named(names: str, dtypes: Sequence[str], *operands: str) -> list[Op]:
    """Ops that NumPy has by the same names."""
    return [Op(name, call(name, *operands), dtypes, samples=len(dtypes)) for name in names.split()]


def activation(name: str, in_numpy: Function, operand: str = "x") -> Op:
    return Op(name, call(name, operand), FLOATS, in_numpy=in_numpy, samples=2)


def cast_to(dtype: str) -> Op:
    """The operand is small, since a float beyond an integer's range has no agreed result."""
    sources = [each for each in (ALL if dtype == "c64" else ORDERED) if each != dtype]
    return Op(f"astype({dtype})", lambda xp, a: a.small.astype(DTYPES[dtype]), sources, samples=len(sources))


def gelu_tanh(xp: Any, a: Operands) -> Any:
    return 0.5 * a.x * (1 + np.tanh(0.7978845608028654 * (a.x + 0.044715 * a.x * a.x * a.x)))


UNARY = [
    *named("abs negative positive square sign", NUMBERS),
    *named("exp sin cos tanh sinh cosh", INEXACT),
    *named("log sqrt reciprocal tan", INEXACT, "small"),
    *named("exp2 expm1 atan asinh ceil floor round trunc signbit", FLOATS),
    *named("log2 log10 log1p asin acos atanh", FLOATS, "small"),
    *named("isnan isinf isfinite", INEXACT, "gappy"),
    *named("conj real imag angle", ["c64"]),
    *named("bitwise_invert", BITS),
    *named("logical_not", ["bool"]),
    Op("acosh", lambda xp, a: xp.acosh(a.small + 1), FLOATS, samples=2),
    activation("rsqrt", lambda xp, a: 1 / np.sqrt(a.small), "small"),
    activation("relu", lambda xp, a: np.maximum(a.x, 0)),
    activation("sigmoid", lambda xp, a: 1 / (1 + np.exp(-a.x))),
    activation("silu", lambda xp, a: a.x / (1 + np.exp(-a.x))),
    activation("gelu_tanh", gelu_tanh),
    Op(
        "bitcast",
        lambda xp, a: xp.bitcast(a.x, "int32"),
        ["f32"],
        in_numpy=lambda xp, a: a.x.view("int32"),
        samples=2,
    ),
    *map(cast_to, DTYPES),
]

BINARY = [
    Op("add", call("add", "x", "y"), NUMBERS, samples=35),
    *named("subtract multiply", NUMBERS, "x", "y"),
    *named("equal not_equal", ALL, "x", "y"),
    *named("less less_equal greater greater_equal maximum minimum", REALS, "x", "y"),
    *named("divide", NUMBERS, "y", "small"),
    *named("floor_divide remainder", REALS, "y", "small"),
    *named("pow", NUMBERS, "small", "small"),
    *named("atan2 hypot copysign logaddexp nextafter", FLOATS, "x", "y"),
    *named("bitwise_and bitwise_or bitwise_xor", BITS, "x", "y"),
    *named("bitwise_left_shift bitwise_right_shift", INTEGERS, "y", "small"),
    *named("logical_and logical_or logical_xor", ["bool"], "x", "y"),
    Op(
        "make_complex",
        call("make_complex", "x", "y"),
        FLOATS,
        in_numpy=lambda xp, a: a.x + 1j * a.y,
        samples=2,
    ),
    Op("x*3", lambda xp, a: a.x * 3, NUMBERS),
    Op("x//7", lambda xp, a: a.x // 7, REALS),
    Op("x%7", lambda xp, a: a.x % 7, REALS),
    Op("x**2", lambda xp, a: a.x**2, NUMBERS),
    Op("x**3", lambda xp, a: a.x**3, NUMBERS),
    Op("x>>3", lambda xp, a: a.x >> 3, INTEGERS, samples=4),
    Op("x>1", lambda xp, a: a.x > 1, REALS),
    Op("x+row", lambda xp, a: a.x + a.y[:1], NUMBERS, shapes=MATRICES, samples=20),
    Op("x+column", lambda xp, a: a.x + a.y[:, :1], NUMBERS, shapes=MATRICES, samples=20),
    Op("where", call("where", "mask", "x", "y"), samples=16),
    Op("clip", lambda xp, a: xp.clip(a.x, 1, 3), REALS),
    Op("fma", call("fma", "x", "y", "small"), FLOATS, in_numpy=lambda xp, a: a.x * a.y + a.small, samples=2),
    Op("array_equal", lambda xp, a: xp.array_equal(a.x, a.x)),
    Op("allclose", lambda xp, a: xp.allclose(a.x, a.x), INEXACT, samples=3),
    Op("tril", call("tril"), shapes=MATRICES),
    Op("triu", call("triu"), shapes=MATRICES),
]

# NumPy's zeros and eye leave the work to the system's first touch of each page, so they have no row.
CREATION = [
    Op("ones", lambda xp, a: xp.ones(a.shape, a.dtype)),
    Op("full", lambda xp, a: xp.full(a.shape, 3, a.dtype), NUMBERS),
    Op(
        "arange",
        lambda xp, a: xp.arange(COUNT, dtype=a.dtype),
        ["i32", "i64", *FLOATS],
        shapes=[VECTOR],
        samples=4,
    ),
    Op("linspace", lambda xp, a: xp.linspace(0, 1, COUNT, dtype=a.dtype), FLOATS, shapes=[VECTOR], samples=2),
    Op("meshgrid", lambda xp, a: xp.meshgrid(a.table, a.table), REALS, shapes=[SQUARE], samples=3),
]

OPS = [*UNARY, *BINARY, *CREATION]
