"""Ops in PyTorch's namespace `plait`, which stand for what its tracing would otherwise take apart.

Each can also run in PyTorch, in case plait refuses its arguments.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch._prims_common import suggest_memory_format
from torch._subclasses import FakeTensor
from torch.autograd import forward_ad
from torch.nn.functional import interpolate

aten = torch.ops.aten
LIBRARY = torch.library.Library("plait", "FRAGMENT")


def define(schema: str, in_pytorch: Any, example: Any) -> Any:
    name = LIBRARY.define(schema)
    LIBRARY.impl(name, in_pytorch, "CPU")
    torch.library.register_fake(f"plait::{name}", example, lib=LIBRARY)
    return getattr(torch.ops.plait, name).default


def attention_backward_in_pytorch(
    gradient: Any, q: Any, k: Any, v: Any, mask: Any, is_causal: bool, scale: float | None
) -> Any:
    options = {"attn_mask": mask, "scale": scale}
    saved = aten._scaled_dot_product_flash_attention_for_cpu(q, k, v, 0.0, is_causal, **options)
    return ATTENTION_BACKWARD(gradient, q, k, v, *saved, 0.0, is_causal, **options)


ATTENTION_BACKWARD = aten._scaled_dot_product_flash_attention_for_cpu_backward.default
attention_backward = define(
    "attention_backward(Tensor gradient, Tensor q, Tensor k, Tensor v, Tensor? mask, bool is_causal, "
    "float? scale) -> (Tensor, Tensor, Tensor)",
    attention_backward_in_pytorch,
    attention_backward_in_pytorch,
)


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
    """PyTorch's backward op takes the forward op's logsumexp, which plait's attention does not give."""
    return attention_backward(gradient, q, k, v, attn_mask, is_causal, scale)


REWRITES = {ATTENTION_BACKWARD: without_logsumexp}

# PyTorch turns these modes of interpolate into gathers, and their gradients into scatters, whatever the
# decompositions are. So the call is replaced before AOTAutograd traces it.
RESAMPLING_OPS = {
    "nearest": "upsample_nearest{}d",
    "nearest-exact": "_upsample_nearest_exact{}d",
    **{mode: f"upsample_{mode}{{}}d" for mode in ("linear", "bilinear", "trilinear", "bicubic")},
}
Scales = Sequence[float] | None


def resample_in_pytorch(
    x: Any, *shapes: Sequence[int], scales: Scales, mode: str, align_corners: bool
) -> Any:
    """It takes the size of the result or, for the backward op, those of the gradient and the result."""
    name = RESAMPLING_OPS[mode].format(x.ndim - 2) + "_backward" * (len(shapes) - 1)
    options = [] if mode.startswith("nearest") else [align_corners]
    return getattr(aten, name).default(x, *shapes, *options, *scales or ())


def empty_like(x: Any, shape: Sequence[int]) -> Any:
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=suggest_memory_format(x))


OPTIONS = "*, float[]? scales, str mode, bool align_corners"
resample = define(
    f"resample(Tensor x, SymInt[] size, {OPTIONS}) -> Tensor",
    resample_in_pytorch,
    lambda x, size, **options: empty_like(x, [*x.shape[:2], *size]),
)
resample_backward = define(
    f"resample_backward(Tensor gradient, SymInt[] size, SymInt[] shape, {OPTIONS}) -> Tensor",
    resample_in_pytorch,
    lambda gradient, size, shape, **options: empty_like(gradient, shape),
)


def save_for_resample(ctx: Any, inputs: Any, keyword_only_inputs: Any, output: Any) -> None:
    ctx.shapes, ctx.options = (inputs[1], inputs[0].shape), keyword_only_inputs


torch.library.register_autograd(
    resample,
    lambda context, gradient: (resample_backward(gradient, *context.shapes, **context.options), None),
    setup_context=save_for_resample,
    lib=LIBRARY,
)


def whole_interpolate(
    input: Any,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    """Dynamo has checked the arguments."""
    given = scale_factor if size is None else size
    values = list(given) if isinstance(given, list | tuple) else [given] * (input.ndim - 2)
    are_numbers = all(isinstance(x, int | (float if size is None else torch.SymInt)) for x in values)
    is_transformed = torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0
    is_plain = (
        input.is_floating_point() and mode in RESAMPLING_OPS and not (antialias or recompute_scale_factor)
    )
    if is_transformed or not (is_plain and are_numbers):
        return interpolate(input, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
    scales = None if size is not None else list(map(float, values))
    if scales:
        values = [
            n * int(k) if k.is_integer() else torch.sym_int(n * k)
            for n, k in zip(input.shape[2:], scales, strict=True)
        ]
    return resample(input, values, scales=scales, mode=mode, align_corners=bool(align_corners))


def keep_resampling_whole(module: Any) -> None:
    """Changes the graph that Dynamo gave. A subclass of Tensor would not know plait's ops."""
    for node in module.graph.find_nodes(op="call_function", target=interpolate):
        if type(node.meta.get("example_value")) is FakeTensor:
            with module.graph.inserting_before(node):
                whole = module.graph.call_function(whole_interpolate, node.args, node.kwargs)
            node.replace_all_uses_with(whole, propagate_meta=True)
            module.graph.erase_node(node)
            module.recompile()
