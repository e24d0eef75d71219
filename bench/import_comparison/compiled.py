"""The five models under torch.compile, in f32 and without gradients."""

from functools import partial

import numpy as np

from comparison.machine import THREADS
from comparison.peer import Call
from import_comparison.models import MODELS, arrays_for
from import_comparison.workload import Bind, Workload

BACKENDS = {"PyTorch": None, "Inductor": "inductor", "plait": "plait"}


def in_torch(name: str, backend: str | None) -> Bind:
    import torch

    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    module = MODELS[name].module()
    # transformers leaves the weights in the mapped file, where they may be misaligned, which slows PyTorch.
    for each in (*module.parameters(), *module.buffers()):
        each.data = each.data.clone()

    def bind(*inputs: np.ndarray) -> Call:
        function = torch.compile(module, backend=backend, fullgraph=True) if backend else module
        return partial(function, *map(torch.tensor, inputs))

    return bind


WORKLOADS = [
    Workload(
        f"torch_{name}",
        {contender: partial(in_torch, name, backend) for contender, backend in BACKENDS.items()},
        reference="PyTorch",
        peer="Inductor",
        inputs=[partial(arrays_for, model.inputs, sizes) for sizes in (model.sizes, model.other_sizes)],
    )
    for name, model in MODELS.items()
]
