"""What the tests of torch.compile and from_torch share."""

import copy
import inspect

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import plait as pl


def compiled(function, **options):
    return torch.compile(function, backend="plait", **{"fullgraph": True} | options)


def assert_agree(actual, expected, tolerance=1e-4, check_stride=False):
    """Each element may err by the tolerance times the largest one."""
    for own, wanted in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        is_float = isinstance(wanted, torch.Tensor) and (wanted.is_floating_point() or wanted.is_complex())
        finite = wanted.detach()[wanted.isfinite()] if is_float else None
        limit = tolerance * float(finite.abs().max()) if is_float and finite.numel() else 0
        torch.testing.assert_close(own, wanted, rtol=0, atol=limit, equal_nan=True, check_stride=check_stride)


def assert_all_in_plait():
    report = pl.torch_report()
    assert report.regions > 0 and report.fallbacks == [], report


def check(function, *arguments, tolerance=1e-5, **options):
    """The results, their strides, and any changes to the arguments are those of eager PyTorch."""
    others = copy.deepcopy(arguments)
    assert_agree(compiled(function, **options)(*arguments), function(*others), tolerance, check_stride=True)
    assert_agree(arguments, others, tolerance)
    assert_all_in_plait()


def check_training_step(model, *inputs, loss=lambda y: y.square().mean(), tolerance=1e-4, **options):
    """The loss, the gradients and the buffers are those of eager PyTorch."""
    twin = copy.deepcopy(model)
    losses = [loss(each(*inputs)) for each in (compiled(model, **options), twin)]
    for each in losses:
        each.backward()
    assert_agree(*losses, tolerance)
    torch.testing.assert_close(
        list(model.buffers()), list(twin.buffers()), rtol=tolerance, atol=tolerance / 10
    )
    # They are compared as one vector, since some are 0 but for rounding, as that of a key's bias is.
    own, wanted = (
        torch.cat([x.grad.flatten() for x in m.parameters() if x.grad is not None]) for m in (model, twin)
    )
    assert (own - wanted).norm() <= tolerance * wanted.norm()
    assert_all_in_plait()


def call(function, *arguments, **sizes):
    """Calls a Function with PyTorch's tensors."""
    results = function(*tree_map_only(torch.Tensor, lambda x: pl.from_dlpack(x.detach()), arguments), **sizes)
    return tree_map_only(pl.Tensor, torch.from_dlpack, results)


def line_of(function, text):
    """As in "file.py:12", for the first line of the function that has the text."""
    lines, first = inspect.getsourcelines(function)
    number = first + next(k for k, line in enumerate(lines) if text in line)
    return f"{inspect.getsourcefile(function).rpartition('/')[2]}:{number}"
