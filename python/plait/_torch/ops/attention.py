"""Attention, which stays one op in both directions."""

from collections.abc import Callable, Sequence
from typing import Any

import plait as pl
from plait._torch.recorder import Op
from plait._torch.sizes import fitted, fitted_to_broadcast, is_same
from plait._torch.table import UnsupportedError, lowers

Tensor = pl.Tensor


def attended(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, is_causal: bool, scale: float | None
) -> Tensor:
    """PyTorch's causal mask aligns the first query with the first key, and plait's the last with the last."""
    queries, keys = q.shape[-2], k.shape[-2]
    v = fitted(v, (*v.shape[:-2], keys, v.shape[-1]))
    mask = None if mask is None else fitted_to_broadcast(mask, (*q.shape[:-1], keys))
    if is_causal and not is_same(queries, keys):
        is_seen = pl.arange(keys) <= pl.arange(queries)[:, None]
        hidden = False if mask is None or mask.dtype is pl.DType.bool else -pl.inf
        mask, is_causal = is_seen if mask is None else pl.where(is_seen, mask, hidden), False
    return pl.attention(q, k, v, causal=is_causal, mask=mask, scale=scale)


@lowers("_scaled_dot_product_flash_attention_for_cpu")
def flash_attention(
    op: Op,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout: float,
    is_causal: bool,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> tuple[Tensor, None]:
    if dropout or op.is_used(1):
        raise UnsupportedError("plait's attention has no dropout, and gives no logsumexp")
    return attended(q, k, v, attn_mask, is_causal, scale), None


@lowers("plait::attention_backward")
def attention_backward(
    op: Op, gradient: Tensor, q: Tensor, k: Tensor, v: Tensor, *options: Any
) -> tuple[Tensor, ...]:
    result, pullback = pl.vjp(lambda q, k, v: attended(q, k, v, *options), q, k, v)
    return pullback(fitted(gradient, result.shape))


# In inference, torch.nn's MultiheadAttention and TransformerEncoderLayer are each one of these ops.


def heads_attended(
    inputs: Sequence[Tensor],
    heads: int,
    weights: Sequence[Tensor],
    mask: Tensor | None,
    mask_kind: int | None,
) -> tuple[Tensor, Tensor]:
    """The result, and the probabilities. A mask hides where it is not zero, and one of kind 1 is by key."""
    projected = map(pl.linear, inputs, pl.split(weights[0], 3), pl.split(weights[1], 3))
    q, k, v = (x.reshape(*x.shape[:2], heads, x.shape[2] // heads).swapaxes(1, 2) for x in projected)
    scores = q @ k.mT * q.shape[-1] ** -0.5
    if mask is None:
        mixed = attended(q, k, v, None, False, None)
    else:
        is_seen = pl.logical_not(mask[:, None, None] if mask_kind == 1 and mask.ndim == 2 else mask)
        scores = pl.where(is_seen, scores, -pl.inf)
        # Here PyTorch gives NaN for a query that sees no key.
        mixed = pl.where(is_seen.any(-1, keepdims=True), attended(q, k, v, is_seen, False, None), pl.nan)
    return pl.linear(mixed.swapaxes(1, 2).reshape(inputs[0].shape), *weights[2:]), pl.softmax(scores)


@lowers("_native_multi_head_attention")
def multi_head_attention(
    op: Op, q: Tensor, k: Tensor, v: Tensor, width: int, heads: int, *arguments: Any
) -> tuple[Tensor, Tensor | None]:
    *weights, mask, gives_probabilities, is_averaged, mask_kind = arguments
    result, probabilities = heads_attended((q, k, v), heads, weights, mask, mask_kind)
    if not gives_probabilities:
        return result, pl.zeros(op.shape_of(1)) if op.is_used(1) and op.examples[1] is not None else None
    return result, probabilities.mean(1) if is_averaged else probabilities


@lowers("_transformer_encoder_layer_fwd")
def encoder_layer(op: Op, x: Tensor, width: int, heads: int, *arguments: Any) -> Tensor:
    projections, (is_gelu, is_norm_first, eps) = arguments[:4], arguments[4:7]
    norms, up, down, masking = (
        (arguments[7:9], arguments[9:11]),
        arguments[11:13],
        arguments[13:15],
        arguments[15:],
    )
    blocks: list[Callable[[Tensor], Tensor]] = [
        lambda x: heads_attended((x, x, x), heads, projections, *masking)[0],
        lambda x: pl.linear((pl.gelu if is_gelu else pl.relu)(pl.linear(x, *up)), *down),
    ]
    for block, norm in zip(blocks, norms, strict=True):
        if is_norm_first:
            x = x + block(pl.layer_norm(x, *norm, eps=eps))
        else:
            x = pl.layer_norm(x + block(x), *norm, eps=eps)
    return x
