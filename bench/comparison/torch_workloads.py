"""The workloads of bench/workloads/, in PyTorch."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def axpy_chain(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return (2 * a + b).relu() * c - 1


def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return functional.gelu(x + bias, approximate="tanh")


def normal_cdf(x: Tensor) -> Tensor:
    return 0.5 * (1 + (x * 0.70710678).erf())


def black_scholes(spot: Tensor, strike: Tensor, years: Tensor) -> Tensor:
    spot, strike, years = spot.abs() + 1, strike.abs() + 1, years.abs() + 0.1
    deviation = 0.3 * years.sqrt()
    d1 = ((spot / strike).log() + 0.065 * years) / deviation
    return spot * normal_cdf(d1) - strike * (-0.02 * years).exp() * normal_cdf(d1 - deviation)


def adam(weights: Tensor, gradient: Tensor, momentum: Tensor, energy: Tensor) -> tuple[Tensor, ...]:
    momentum = 0.9 * momentum + 0.1 * gradient
    energy = 0.999 * energy.abs() + 0.001 * gradient * gradient
    return weights - 1e-3 * momentum / (energy.sqrt() + 1e-8), momentum, energy


def softmax(scores: Tensor) -> Tensor:
    return (scores * 0.125).softmax(-1)


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(x, weight.shape, weight, bias)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    hidden = x + residual
    return hidden, hidden * ((hidden * hidden).mean(-1, keepdim=True) + 1e-6).rsqrt() * weight


def logsumexp_wide(logits: Tensor) -> Tensor:
    return logits.logsumexp(-1)


def column_stats(table: Tensor) -> tuple[Tensor, ...]:
    return table.mean(0), table.var(0, correction=0)


def mse(predicted: Tensor, actual: Tensor) -> Tensor:
    return (predicted - actual).pow(2).mean()


def transpose_add(a: Tensor, b: Tensor) -> Tensor:
    return (a.t() + b).contiguous()


def nhwc_normalize(images: Tensor, offset: Tensor, scale: Tensor) -> Tensor:
    return ((images - offset) * scale).permute(0, 3, 1, 2).contiguous()


def rope(x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    low, high = x.chunk(2, -1)
    return x * cosines + torch.cat([-high, low], -1) * sines


def heat_stencil(grid: Tensor) -> Tensor:
    padded = functional.pad(grid, (1, 1, 1, 1))
    neighbors = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    return grid + 0.1 * (neighbors - 4 * grid)


def nbody(positions: Tensor) -> Tensor:
    offsets = positions.unsqueeze(0) - positions.unsqueeze(1)
    closeness = ((offsets * offsets).sum(-1) + 0.01).rsqrt()
    return (offsets * (closeness * closeness * closeness).unsqueeze(-1)).sum(1)


def kmeans_assign(points: Tensor, centroids: Tensor) -> Tensor:
    offsets = points.unsqueeze(1) - centroids.unsqueeze(0)
    return (offsets * offsets).sum(-1).argmin(1)


def small_chain(state: Tensor, gain: Tensor) -> Tensor:
    for _ in range(5):
        state = (state * gain + 1).tanh() - gain
    return state


def channel_stats(images: Tensor) -> tuple[Tensor, ...]:
    return images.mean((0, 2, 3)), images.var((0, 2, 3), correction=0)


def stencil_3d(grid: Tensor) -> Tensor:
    center = grid[1:-1, 1:-1, 1:-1]
    neighbors = (
        grid[:-2, 1:-1, 1:-1]
        + grid[2:, 1:-1, 1:-1]
        + grid[1:-1, :-2, 1:-1]
        + grid[1:-1, 2:, 1:-1]
        + grid[1:-1, 1:-1, :-2]
        + grid[1:-1, 1:-1, 2:]
    )
    return center + 0.1 * (neighbors - 6 * center)


def binomial_filter(x: Tensor, axis: int) -> Tensor:
    taps = [x.narrow(axis, offset, x.size(axis) - 4) for offset in range(5)]
    return taps[0] + 4 * taps[1] + 6 * taps[2] + 4 * taps[3] + taps[4]


def blur_u8(image: Tensor) -> Tensor:
    padded = functional.pad(image, (2, 2, 2, 2), mode="replicate").int()
    return ((binomial_filter(binomial_filter(padded, 2), 1) + 128) >> 8).byte()


def embedding_norm(table: Tensor, tokens: Tensor, positions: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.layer_norm(functional.embedding(tokens, table) + positions, weight.shape, weight, bias)


def monte_carlo(spot: Tensor, volatility: Tensor, _seed: Tensor) -> Tensor:
    spot, volatility = 1 + 0.1 * spot.abs(), 0.2 + 0.1 * volatility.abs()
    years = 1 / len(volatility)
    shocks = torch.randn(len(spot), len(volatility), device=spot.device)
    returns = (0.05 - 0.5 * volatility * volatility) * years + volatility * math.sqrt(years) * shocks
    return math.exp(-0.05) * (spot * returns.sum(1).exp() - 1).relu().mean()


def expected_monte_carlo(spot: Tensor, volatility: Tensor, _seed: Tensor) -> Tensor:
    """What monte_carlo estimates, by Black and Scholes's formula."""
    spot, volatility = 1 + 0.1 * spot.abs(), 0.2 + 0.1 * volatility.abs()
    deviation = volatility.square().mean().sqrt()
    d1 = (spot.log() + 0.05) / deviation + 0.5 * deviation
    return (spot * normal_cdf(d1) - math.exp(-0.05) * normal_cdf(d1 - deviation)).mean()


def swiglu_bf16(gate: Tensor, up: Tensor, residual: Tensor) -> Tensor:
    return residual.add(functional.silu(gate) * up, alpha=0.5)


def short_rows(rows: Tensor) -> Tensor:
    return functional.normalize(rows, dim=-1)


# The backward passes call the kernels that autograd would, without its bookkeeping.
def layer_norm_backward(x: Tensor, weight: Tensor, bias: Tensor, cotangent: Tensor) -> tuple[Tensor, ...]:
    _, mean, scale = torch.native_layer_norm(x, weight.shape, weight, bias, 1e-5)
    return torch.ops.aten.native_layer_norm_backward(
        cotangent, x, weight.shape, mean, scale, weight, bias, [True] * 3
    )


def gelu_backward(x: Tensor, cotangent: Tensor) -> Tensor:
    return torch.ops.aten.gelu_backward(cotangent, x)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels)


def row_cumsum(weights: Tensor) -> Tensor:
    weights = weights.abs()
    return weights.cumsum(-1) / weights.sum(-1, keepdim=True)


def max_pool(images: Tensor) -> Tensor:
    return functional.max_pool2d(images.relu(), 3, stride=2, padding=1)


def unsigned_shift(x: Tensor, count: int) -> Tensor:
    """PyTorch cannot shift a uint32."""
    return (x >> count) & (0xFFFFFFFF >> count)


def hash_buckets(keys: Tensor) -> Tensor:
    keys = (keys ^ unsigned_shift(keys, 16)) * (0x85EBCA6B - 2**32)
    keys = (keys ^ unsigned_shift(keys, 13)) * (0xC2B2AE35 - 2**32)
    return unsigned_shift(keys ^ unsigned_shift(keys, 16), 1) % 1_000_003


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


def linear_gelu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return functional.gelu(functional.linear(x, weight, bias), approximate="tanh")


def decode_logits(x: Tensor, weight: Tensor) -> Tensor:
    return functional.linear(x, weight)


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True).contiguous()


def sort(x: Tensor) -> Tensor:
    return x.sort().values


def argsort(x: Tensor) -> Tensor:
    return x.argsort(stable=True)


def topk(logits: Tensor) -> tuple[Tensor, ...]:
    return tuple(logits.topk(50))


def expected_topk(logits: Tensor) -> tuple[Tensor, ...]:
    """topk itself promises no order of equal elements."""
    return tuple(x[:, :50].contiguous() for x in logits.sort(descending=True, stable=True))


def cumsum(x: Tensor) -> Tensor:
    return x.cumsum(0)


def scatter_add(target: Tensor, indices: Tensor, values: Tensor) -> Tensor:
    """On a GPU its sums of floats differ from run to run, which plait's may not."""
    return target.index_add(0, indices, values)


scatter_counts = scatter_rows = scatter_add
