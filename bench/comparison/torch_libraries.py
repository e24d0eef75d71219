"""The workloads that PyTorch leaves to a library, of which it has several, or which takes several layouts.

Each function gives the ways to compute its workload, by name. The first works for any dtype on any device.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

Ways = dict[str, Callable[[], Any]]


def with_each_back_end(call: Callable[[], Any]) -> Ways:
    def forced(back_end: SDPBackend) -> Any:
        with sdpa_kernel(back_end):
            return call()

    fused = (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION)
    return {"the default back end": call} | {each.name: partial(forced, each) for each in fused}


def attention_bf16(q: Tensor, k: Tensor, v: Tensor) -> Ways:
    return with_each_back_end(lambda: functional.scaled_dot_product_attention(q, k, v))


def causal_attention_bf16(q: Tensor, k: Tensor, v: Tensor) -> Ways:
    return with_each_back_end(lambda: functional.scaled_dot_product_attention(q, k, v, is_causal=True))


def attention_backward_bf16(q: Tensor, k: Tensor, v: Tensor, cotangent: Tensor) -> Ways:
    q, k, v = (x.detach().requires_grad_() for x in (q, k, v))

    def gradients() -> tuple[Tensor, ...]:
        with torch.enable_grad():
            result = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return torch.autograd.grad(result, (q, k, v), cotangent)

    return with_each_back_end(gradients)


def conv_bf16(images: Tensor, weight: Tensor) -> Ways:
    """The operands are laid out beforehand, and the result stays as cuDNN leaves it."""
    torch.backends.cudnn.benchmark = images.dtype == torch.bfloat16
    layouts = {"channels first": torch.contiguous_format, "channels last": torch.channels_last}
    return {
        name: partial(
            functional.conv2d, *(x.contiguous(memory_format=layout) for x in (images, weight)), padding=1
        )
        for name, layout in layouts.items()
    }


def conv_nhwc_bf16(images: Tensor, weight: Tensor) -> Ways:
    def channels_last(call: Callable[[], Tensor]) -> Tensor:
        return call().permute(0, 2, 3, 1)

    ways = conv_bf16(images.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2))
    return {name: partial(channels_last, call) for name, call in ways.items()}
