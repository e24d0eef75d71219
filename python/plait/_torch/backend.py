"""The entry point of torch.compile(model, backend="plait")."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition

from plait._torch.decompositions import decompositions_for_compile
from plait._torch.partition import Partition
from plait._torch.whole_ops import keep_resampling_whole


def compile_aten_graph(module: Any, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    """The graph is a forward or a backward pass, from which AOTAutograd has taken all mutation."""
    return make_boxed_func(Partition(module).compiled())


def compile_graph(module: Any, example_inputs: Sequence[Any], **settings: Any) -> Callable[..., Any]:
    if settings:
        raise ValueError(f"the back end 'plait' takes no {' and no '.join(settings)}")
    # On another device every op runs in PyTorch, where decomposing it would only slow it down.
    is_on_cpu = all(each.is_cpu for each in example_inputs if isinstance(each, torch.Tensor))
    if is_on_cpu:
        keep_resampling_whole(module)
    backend = aot_autograd(
        fw_compiler=compile_aten_graph,
        partition_fn=min_cut_rematerialization_partition,
        decompositions=decompositions_for_compile() if is_on_cpu else {},
    )
    return backend(module, example_inputs)
