"""Elementwise ops. Their operands are first cast to the dtype that PyTorch's promotion gives."""

import math
from collections.abc import Callable
from typing import Any

import torch

import plait as pl
from plait._torch.recorder import Op
from plait._torch.sizes import fitted_to_broadcast
from plait._torch.table import UnsupportedError, lowers
from plait._torch.tensors import cast, dtype_of, is_complex, is_inexact, is_integer, widened

Tensor = pl.Tensor
BOOL = pl.DType.bool


def operand(op: Op, x: Any, dtype: pl.DType) -> Tensor:
    """A tensor of the dtype, whose axes that do not broadcast have the formulas of the result's."""
    x = cast(x, dtype)
    return fitted_to_broadcast(x, op.shape)


def wide_operand(op: Op, x: Any) -> Any:
    """For an op of several steps, which rounds once. A number is not rounded to a half dtype first."""
    if isinstance(x, Tensor) and x.ndim > 0:
        x = cast(x, op.dtype)
    return None if x is None else operand(op, x, widened(op.dtype))


def common_dtype(op: Op) -> pl.DType:
    """That of the first two arguments, where a number or a tensor of rank 0 counts only by its kind."""
    plain = {torch.SymInt: 1, torch.SymFloat: 1.0, torch.SymBool: True}
    a, b = (plain.get(type(each), each) for each in map(op.argument_example, (0, 1)))
    return dtype_of(torch.result_type(a, b))


def enter(functions: dict[str, Callable[..., Any]], convert: Callable[[Op, Any], Any]) -> None:
    """Enters each function for the names that its key lists. It takes the converted arguments."""
    for names, function in functions.items():

        def lowering(op: Op, *arguments: Any, function: Any = function, **keywords: Any) -> Any:
            return function(*(convert(op, each) for each in arguments), **keywords)

        lowers(*names.split())(lowering)


def divisor(b: Tensor) -> Tensor:
    """PyTorch raises for an integer divisor of 0, where plait gives 0. A bad index makes plait raise too."""
    if not is_integer(b.dtype):
        return b
    return pl.take_along_axis(b[..., None], cast(b == 0, pl.DType.int64)[..., None], -1)[..., 0]


def truncated_quotient(a: Tensor, b: Tensor) -> Tensor:
    if is_inexact(a.dtype):
        return pl.trunc(a / b)
    return a // b + cast((a % b != 0) & ((a < 0) != (b < 0)), a.dtype)


def fmod(a: Tensor, b: Tensor) -> Tensor:
    return pl.copysign(abs(a) % abs(b), a) if is_inexact(a.dtype) else a - truncated_quotient(a, b) * b


def sign(x: Tensor) -> Tensor:
    """NaN gives 0."""
    if x.dtype is BOOL:
        return x
    return pl.sign(x) if is_complex(x.dtype) else cast(x > 0, x.dtype) - cast(x < 0, x.dtype)


def clamp(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    x = x if low is None else pl.maximum(x, low)
    return x if high is None else pl.minimum(x, high)


# In these three, the side that `where` leaves out gets a harmless operand, lest its gradient be NaN.
def elu(x: Tensor, alpha: Tensor, scale: Any, rate: Tensor) -> Tensor:
    return pl.where(x > 0, x * scale, pl.expm1(pl.where(x > 0, 0, x * rate)) * (alpha * scale))


def softplus(x: Tensor, beta: Tensor, threshold: Tensor) -> Tensor:
    is_linear = x * beta > threshold
    return pl.where(is_linear, x, pl.log1p(pl.exp(pl.where(is_linear, 0, x * beta))) / beta)


def sinc(x: Tensor) -> Tensor:
    phase = pl.where(x == 0, 1, x * math.pi)
    return pl.where(x == 0, 1, pl.sin(phase) / phase)


def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    return pl.gelu_tanh(x) if approximate == "tanh" else pl.gelu(x)


def gelu_backward(gradient: Tensor, x: Tensor, approximate: str = "none") -> Tensor:
    return pl.vjp(lambda x: gelu(x, approximate), x)[1](pl.broadcast_to(gradient, x.shape))[0]


def scaled(x: Tensor, alpha: Any) -> Tensor:
    return x if isinstance(alpha, int | float) and alpha == 1 else x * cast(alpha, x.dtype)


SAME_NAMES = """
    acos acosh asin asinh atan atanh atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift
    bitwise_xor ceil copysign cos cosh digamma erf erfc erfinv exp exp2 expm1 floor hypot lgamma log log10
    log1p log2 logical_and logical_not logical_or logical_xor maximum minimum nextafter reciprocal relu rsqrt
    sigmoid silu sin sinh sqrt tan tanh trunc
"""

# These work in the dtype of their result.
enter(
    {
        **{name: getattr(pl, name) for name in SAME_NAMES.split()},
        "bitwise_not": pl.bitwise_invert,
        "__lshift__": pl.bitwise_left_shift,
        "__rshift__": pl.bitwise_right_shift,
        "neg _neg_view": pl.negative,
        "_conj _conj_physical conj_physical": pl.conj,
        "round.default": pl.round,
        "sign sgn": sign,
        "clamp clamp_min hardtanh": clamp,
        "clamp_max": pl.minimum,
        "fmax": lambda a, b: pl.where(a != a, b, pl.where(b != b, a, pl.maximum(a, b))),
        "fmin": lambda a, b: pl.where(a != a, b, pl.where(b != b, a, pl.minimum(a, b))),
        "gelu": gelu,
        "threshold_backward": lambda gradient, x, threshold: pl.where(x <= threshold, 0, gradient),
    },
    lambda op, x: None if x is None else operand(op, x, op.dtype),
)

# These work in f32 if their result is a half.
enter(
    {
        "mul": pl.multiply,
        "prims::fma": pl.fma,
        "leaky_relu": lambda x, slope: pl.where(x > 0, x, x * slope),
        "elu": elu,
        "celu": lambda x, alpha: elu(x, alpha, 1, 1 / alpha),
        "softplus": softplus,
        "sinc": sinc,
        "gelu_backward": gelu_backward,
        "tanh_backward": lambda gradient, y: gradient * (1 - y * y).conj(),
        "sigmoid_backward": lambda gradient, y: gradient * ((1 - y) * y).conj(),
    },
    wide_operand,
)

enter(
    {
        "eq": pl.equal,
        "ne": pl.not_equal,
        "lt": pl.less,
        "le": pl.less_equal,
        "gt": pl.greater,
        "ge": pl.greater_equal,
        "complex": pl.make_complex,
        "polar": lambda radius, angle: pl.make_complex(radius * pl.cos(angle), radius * pl.sin(angle)),
    },
    lambda op, x: operand(op, x, common_dtype(op)),
)

# These work in the dtype of their operand.
enter(
    {
        "abs": pl.abs,
        "isnan": pl.isnan,
        "isinf": pl.isinf,
        "signbit": lambda x: pl.signbit(x) if is_inexact(x.dtype) else cast(x, pl.DType.float32) < 0,
    },
    lambda op, x: x,
)


@lowers("add")
def add(op: Op, a: Any, b: Any, alpha: Any = 1) -> Tensor:
    return wide_operand(op, a) + scaled(wide_operand(op, b), alpha)


@lowers("sub")
def subtract(op: Op, a: Any, b: Any, alpha: Any = 1) -> Tensor:
    return wide_operand(op, a) - scaled(wide_operand(op, b), alpha)


@lowers("rsub")
def subtract_from(op: Op, a: Any, b: Any, alpha: Any = 1) -> Tensor:
    return subtract(op, b, a, alpha)


def division_operands(op: Op, a: Any, b: Any) -> tuple[Tensor, Tensor]:
    is_safe = isinstance(b, int | float) and b != 0
    b = operand(op, b, op.dtype)
    return operand(op, a, op.dtype), b if is_safe else divisor(b)


@lowers("div", "true_divide")
def divide(op: Op, a: Any, b: Any, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode is None:
        return wide_operand(op, a) / wide_operand(op, b)
    return (pl.floor_divide if rounding_mode == "floor" else truncated_quotient)(*division_operands(op, a, b))


@lowers("floor_divide")
def floor_divide(op: Op, a: Any, b: Any) -> Tensor:
    return divide(op, a, b, "floor")


@lowers("remainder")
def remainder(op: Op, a: Any, b: Any) -> Tensor:
    return pl.remainder(*division_operands(op, a, b))


@lowers("fmod")
def truncated_remainder(op: Op, a: Any, b: Any) -> Tensor:
    return fmod(*division_operands(op, a, b))


# PyTorch computes these powers without pow, which shows at -0 and at -inf.
POWERS: dict[float, Callable[[Tensor], Tensor]] = {
    0: pl.ones_like,
    1: pl.positive,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: pl.sqrt,
    -0.5: pl.rsqrt,
    -1: pl.reciprocal,
    -2: lambda x: 1 / (x * x),
}


@lowers("pow")
def power(op: Op, base: Any, exponent: Any) -> Tensor:
    if isinstance(exponent, int | float) and exponent in POWERS:
        if exponent < 0 and not is_inexact(op.dtype):
            raise UnsupportedError("an integer has no negative power")
        return POWERS[exponent](wide_operand(op, base))
    return pl.pow(wide_operand(op, base), wide_operand(op, exponent))


@lowers("round.decimals")
def round_to_decimals(op: Op, x: Tensor, decimals: int) -> Tensor:
    x, factor = wide_operand(op, x), 10.0 ** abs(decimals)
    return pl.round(x * factor) / factor if decimals >= 0 else pl.round(x / factor) * factor


@lowers("angle")
def angle(op: Op, x: Tensor) -> Tensor:
    if is_complex(x.dtype):
        return pl.angle(x)
    x = cast(x, op.dtype)
    return pl.where(x != x, x, cast(x < 0, op.dtype) * math.pi)


@lowers("where.self")
def where(op: Op, condition: Tensor, a: Any, b: Any) -> Tensor:
    return pl.where(operand(op, condition, BOOL), operand(op, a, op.dtype), operand(op, b, op.dtype))


@lowers("masked_fill")
def masked_fill(op: Op, x: Tensor, mask: Tensor, value: Any) -> Tensor:
    return where(op, mask, value, x)
