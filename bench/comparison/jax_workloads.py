"""The workloads of bench/workloads/, in JAX."""

import math
from functools import partial

import jax.numpy as jnp
from jax import Array, lax, nn, random, vjp


def axpy_chain(a: Array, b: Array, c: Array) -> Array:
    return nn.relu(2 * a + b) * c - 1


def bias_gelu(x: Array, bias: Array) -> Array:
    return nn.gelu(x + bias, approximate=True)


def normal_cdf(x: Array) -> Array:
    return 0.5 * (1 + lax.erf(x * 0.70710678))


def black_scholes(spot: Array, strike: Array, years: Array) -> Array:
    spot, strike, years = jnp.abs(spot) + 1, jnp.abs(strike) + 1, jnp.abs(years) + 0.1
    deviation = 0.3 * jnp.sqrt(years)
    d1 = (jnp.log(spot / strike) + 0.065 * years) / deviation
    return spot * normal_cdf(d1) - strike * jnp.exp(-0.02 * years) * normal_cdf(d1 - deviation)


def adam(weights: Array, gradient: Array, momentum: Array, energy: Array) -> tuple[Array, ...]:
    momentum = 0.9 * momentum + 0.1 * gradient
    energy = 0.999 * jnp.abs(energy) + 0.001 * gradient * gradient
    return weights - 1e-3 * momentum / (jnp.sqrt(energy) + 1e-8), momentum, energy


def softmax(scores: Array) -> Array:
    return nn.softmax(scores * 0.125, axis=-1)


def layer_norm(x: Array, weight: Array, bias: Array) -> Array:
    centered = x - x.mean(-1, keepdims=True)
    return centered * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * weight + bias


def add_rms_norm(x: Array, residual: Array, weight: Array) -> tuple[Array, ...]:
    hidden = x + residual
    return hidden, hidden * lax.rsqrt((hidden * hidden).mean(-1, keepdims=True) + 1e-6) * weight


def logsumexp_wide(logits: Array) -> Array:
    return nn.logsumexp(logits, axis=-1)


def column_stats(table: Array) -> tuple[Array, ...]:
    return table.mean(0), table.var(0)


def mse(predicted: Array, actual: Array) -> Array:
    return jnp.mean((predicted - actual) ** 2)


def transpose_add(a: Array, b: Array) -> Array:
    return a.T + b


def nhwc_normalize(images: Array, offset: Array, scale: Array) -> Array:
    return jnp.transpose((images - offset) * scale, (0, 3, 1, 2))


def rope(x: Array, cosines: Array, sines: Array) -> Array:
    low, high = jnp.split(x, 2, axis=-1)
    return x * cosines + jnp.concatenate([-high, low], axis=-1) * sines


def heat_stencil(grid: Array) -> Array:
    padded = jnp.pad(grid, 1)
    neighbors = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
    return grid + 0.1 * (neighbors - 4 * grid)


def nbody(positions: Array) -> Array:
    offsets = positions[None] - positions[:, None]
    closeness = lax.rsqrt(jnp.sum(offsets * offsets, axis=-1) + 0.01)
    return jnp.sum(offsets * (closeness * closeness * closeness)[:, :, None], axis=1)


def kmeans_assign(points: Array, centroids: Array) -> Array:
    offsets = points[:, None] - centroids[None]
    return jnp.argmin(jnp.sum(offsets * offsets, axis=-1), axis=1)


def small_chain(state: Array, gain: Array) -> Array:
    for _ in range(5):
        state = jnp.tanh(state * gain + 1) - gain
    return state


def channel_stats(images: Array) -> tuple[Array, ...]:
    return images.mean((0, 2, 3)), images.var((0, 2, 3))


def stencil_3d(grid: Array) -> Array:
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


def binomial_filter(x: Array, axis: int) -> Array:
    taps = [lax.slice_in_dim(x, offset, offset + x.shape[axis] - 4, axis=axis) for offset in range(5)]
    return taps[0] + 4 * taps[1] + 6 * taps[2] + 4 * taps[3] + taps[4]


def blur_u8(image: Array) -> Array:
    padded = jnp.pad(image, ((0, 0), (2, 2), (2, 2)), mode="edge").astype(jnp.int32)
    return ((binomial_filter(binomial_filter(padded, 2), 1) + 128) >> 8).astype(jnp.uint8)


def embedding_norm(table: Array, tokens: Array, positions: Array, weight: Array, bias: Array) -> Array:
    return layer_norm(table[tokens] + positions, weight, bias)


def monte_carlo(spot: Array, volatility: Array, seed: Array) -> Array:
    spot, volatility = 1 + 0.1 * jnp.abs(spot), 0.2 + 0.1 * jnp.abs(volatility)
    years = 1 / len(volatility)
    shocks = random.normal(random.key(seed), (len(spot), len(volatility)))
    returns = (0.05 - 0.5 * volatility * volatility) * years + volatility * math.sqrt(years) * shocks
    return math.exp(-0.05) * nn.relu(spot * jnp.exp(returns.sum(1)) - 1).mean()


def swiglu_bf16(gate: Array, up: Array, residual: Array) -> Array:
    return residual + 0.5 * (nn.silu(gate) * up)


def short_rows(rows: Array) -> Array:
    return rows / jnp.maximum(jnp.linalg.norm(rows, axis=-1, keepdims=True), 1e-12)


def layer_norm_backward(x: Array, weight: Array, bias: Array, cotangent: Array) -> tuple[Array, ...]:
    return vjp(layer_norm, x, weight, bias)[1](cotangent)


def gelu_backward(x: Array, cotangent: Array) -> tuple[Array, ...]:
    return vjp(partial(nn.gelu, approximate=False), x)[1](cotangent)


def cross_entropy(logits: Array, labels: Array) -> Array:
    chosen = jnp.take_along_axis(logits, labels[:, None], axis=-1)[:, 0]
    return jnp.mean(nn.logsumexp(logits, axis=-1) - chosen)


def row_cumsum(weights: Array) -> Array:
    weights = jnp.abs(weights)
    return weights.cumsum(-1) / weights.sum(-1, keepdims=True)


def max_pool(images: Array) -> Array:
    padding = ((0, 0), (0, 0), (1, 1), (1, 1))
    return lax.reduce_window(nn.relu(images), -jnp.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), padding)


def hash_buckets(keys: Array) -> Array:
    keys = keys.view(jnp.uint32)
    keys = (keys ^ (keys >> 16)) * jnp.uint32(0x85EBCA6B)
    keys = (keys ^ (keys >> 13)) * jnp.uint32(0xC2B2AE35)
    return (((keys ^ (keys >> 16)) >> 1) % 1_000_003).astype(jnp.int32)


def matmul(a: Array, b: Array) -> Array:
    return a @ b


def linear_gelu(x: Array, weight: Array, bias: Array) -> Array:
    return nn.gelu(x @ weight.T + bias, approximate=True)


def decode_logits(x: Array, weight: Array) -> Array:
    return x @ weight.T


def causal_attention(q: Array, k: Array, v: Array) -> Array:
    q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
    return nn.dot_product_attention(q, k, v, is_causal=True).swapaxes(1, 2)


def attention_bf16(q: Array, k: Array, v: Array) -> Array:
    return nn.dot_product_attention(*(x.swapaxes(1, 2) for x in (q, k, v))).swapaxes(1, 2)


causal_attention_bf16 = causal_attention


def attention_backward_bf16(q: Array, k: Array, v: Array, cotangent: Array) -> tuple[Array, ...]:
    return vjp(causal_attention, q, k, v)[1](cotangent)


def conv_bf16(images: Array, weight: Array) -> Array:
    return lax.conv(images, weight, (1, 1), "SAME")


def conv_nhwc_bf16(images: Array, weight: Array) -> Array:
    layouts = ("NHWC", "OHWI", "NHWC")
    return lax.conv_general_dilated(images, weight, (1, 1), "SAME", dimension_numbers=layouts)


def sort(x: Array) -> Array:
    return jnp.sort(x)


def argsort(x: Array) -> Array:
    return jnp.argsort(x)


def topk(logits: Array) -> tuple[Array, ...]:
    return tuple(lax.top_k(logits, 50))


def cumsum(x: Array) -> Array:
    return x.cumsum(0)


def scatter_add(target: Array, indices: Array, values: Array) -> Array:
    return target.at[indices].add(values)


scatter_counts = scatter_rows = scatter_add
