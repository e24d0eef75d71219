"""Random draws. They have PyTorch's distributions, and not its numbers."""

from collections.abc import Callable
from typing import Any

import plait as pl
from plait._torch.recorder import Op
from plait._torch.table import Lowering, UnsupportedError, lowering_of, lowers
from plait._torch.tensors import cast, is_complex, widened

Tensor = pl.Tensor
DRAWS: set[Lowering] = set()


def has_draws(module: Any) -> bool:
    """Whether the graph needs a key."""
    return any(lowering_of(node.target) in DRAWS for node in module.graph.nodes if node.op == "call_function")


def draws(*names: str) -> Callable[[Lowering], Lowering]:
    def enter(draw: Lowering) -> Lowering:
        @lowers(*names)
        def lowering(op: Op, *arguments: Any, generator: Any = None, **keywords: Any) -> Any:
            if generator is not None:
                raise UnsupportedError("plait draws only from PyTorch's default generator")
            return draw(op, *arguments, **keywords)

        DRAWS.add(lowering)
        return draw

    return enter


def drawn(op: Op, draw: Callable[..., Tensor], dtype: pl.DType) -> Tensor:
    if not is_complex(dtype):
        return draw(op.shape, dtype=dtype, key=op.random_key())
    part = pl.DType.float32 if dtype is pl.DType.complex64 else pl.DType.float64
    return pl.make_complex(drawn(op, draw, part), drawn(op, draw, part))


@draws("rand", "rand_like")
def rand(op: Op, shape: Any) -> Tensor:
    return drawn(op, pl.rand, op.dtype)


@draws("randn", "randn_like")
def randn(op: Op, shape: Any = None) -> Tensor:
    """The two parts of a complex number share a variance of 1."""
    result = drawn(op, pl.randn, widened(op.dtype))
    return result * 0.5**0.5 if is_complex(op.dtype) else result


@draws("uniform")
def uniform(op: Op, x: Tensor, low: Any, high: Any) -> Tensor:
    if is_complex(op.dtype):
        raise UnsupportedError("plait has no uniform complex numbers between bounds")
    return cast(rand(op, x), widened(op.dtype)) * (high - low) + low


@draws("normal.Tensor_float", "normal.float_Tensor", "normal.Tensor_Tensor", "normal.float_float")
def normal(op: Op, mean: Any, deviation: Any, shape: Any = None) -> Tensor:
    return randn(op) * deviation + mean


@draws("normal_functional")
def normal_like(op: Op, x: Tensor, mean: Any, deviation: Any) -> Tensor:
    return normal(op, mean, deviation)


@draws("exponential")
def exponential(op: Op, x: Tensor, rate: Any) -> Tensor:
    """Samplers divide by it, so it is never 0."""
    return pl.maximum(
        -pl.log1p(-drawn(op, pl.rand, pl.DType.float64)) / rate, pl.finfo(op.dtype).smallest_normal
    )


@draws("randint")
def randint(op: Op, *arguments: Any) -> Tensor:
    low, high = (0, *arguments[:-1])[-2:]
    return pl.randint(low, high, op.shape, key=op.random_key())


@draws("randint_like.default", "randint_like.low_dtype")
def randint_like(op: Op, x: Tensor, *bounds: Any) -> Tensor:
    return randint(op, *bounds, x.shape)


@draws("randperm")
def randperm(op: Op, count: Any) -> Tensor:
    return pl.randperm(op.shape[0], key=op.random_key())


@draws("multinomial")
def multinomial(op: Op, weights: Tensor, count: int, replacement: bool) -> Tensor:
    return pl.multinomial(weights, count, replacement=replacement, key=op.random_key())


@draws("bernoulli")
def bernoulli(op: Op, x: Tensor, probability: Any = None) -> Tensor:
    probability = x if probability is None else probability
    is_double = isinstance(probability, Tensor) and probability.dtype is pl.DType.float64
    return drawn(op, pl.rand, pl.DType.float64 if is_double else pl.DType.float32) < probability


@draws("native_dropout")
def dropout(op: Op, x: Tensor, probability: float, is_training: bool | None) -> tuple[Tensor, Tensor]:
    if is_training is False:
        return x, pl.ones(op.shape, pl.DType.bool)
    is_kept = bernoulli(op, x, 1 - probability)
    return cast(x, widened(x.dtype)) * is_kept * (1 / (1 - probability) if probability < 1 else 0), is_kept
