"""scaled_dot_product_attention, which stays one op in both directions."""

from typing import Any

import torch

import plait as pl
from plait._torch.recorder import Op
from plait._torch.sizes import fitted, fitted_to_broadcast, is_same
from plait._torch.table import UnsupportedError, lowers

Tensor = pl.Tensor
aten = torch.ops.aten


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


# PyTorch's own backward op takes the forward op's logsumexp, which plait's attention does not give. This op
# takes its place before the passes are split, so that the forward pass need not save it.
LIBRARY = torch.library.Library("plait", "FRAGMENT")
LIBRARY.define(
    "attention_backward(Tensor gradient, Tensor q, Tensor k, Tensor v, Tensor? mask, bool is_causal, "
    "float? scale) -> (Tensor, Tensor, Tensor)"
)


def backward_in_pytorch(
    gradient: Any, q: Any, k: Any, v: Any, mask: Any, is_causal: bool, scale: float | None
) -> Any:
    options = {"attn_mask": mask, "scale": scale}
    saved = aten._scaled_dot_product_flash_attention_for_cpu(q, k, v, 0.0, is_causal, **options)
    return aten._scaled_dot_product_flash_attention_for_cpu_backward(
        gradient, q, k, v, *saved, 0.0, is_causal, **options
    )


LIBRARY.impl("attention_backward", backward_in_pytorch, "CPU")
torch.library.register_fake("plait::attention_backward", backward_in_pytorch, lib=LIBRARY)


def without_logsumexp(
    gradient: Any,
    q: Any,
    k: Any,
    v: Any,
    result: Any,
    logsumexp: Any,
    dropout: float,
    is_causal: bool,
    attn_mask: Any = None,
    scale: float | None = None,
) -> Any:
    return torch.ops.plait.attention_backward(gradient, q, k, v, attn_mask, is_causal, scale)


REWRITES = {aten._scaled_dot_product_flash_attention_for_cpu_backward.default: without_logsumexp}


@lowers("plait::attention_backward")
def attention_backward(
    op: Op, gradient: Tensor, q: Tensor, k: Tensor, v: Tensor, *options: Any
) -> tuple[Tensor, ...]:
    result, pullback = pl.vjp(lambda q, k, v: attended(q, k, v, *options), q, k, v)
    return pullback(fitted(gradient, result.shape))
