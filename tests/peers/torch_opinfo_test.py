"""A seeded sample of PyTorch's own operator samples, compiled by plait and held against eager PyTorch.

PLAIT_TEST_SAMPLES says how many to take, and PLAIT_TEST_SEED which.
"""

import os
import random

import pytest
import torch
from torch.testing._internal import common_methods_invocations as opinfo
from torch.utils._pytree import tree_leaves, tree_map_only

import plait as pl

SEED = int(os.environ.get("PLAIT_TEST_SEED", 0))
SAMPLES = int(os.environ.get("PLAIT_TEST_SAMPLES", 600))

# Each dtype's share of the samples, and its tolerance.
DTYPES = {
    torch.float32: (6, 1e-4),
    torch.float64: (1, 1e-7),
    torch.bfloat16: (1, 4e-2),
    torch.float16: (1, 1e-2),
    torch.complex64: (1, 1e-4),
    torch.int64: (2, 1e-4),
    torch.int32: (1, 1e-4),
    torch.uint8: (1, 1e-4),
    torch.bool: (1, 1e-4),
}

# Their results are random or undefined, so only the shapes, dtypes and strides are compared.
UNREPEATABLE = {
    *("bernoulli", "cauchy", "exponential", "geometric", "log_normal", "multinomial", "normal", "uniform"),
    *("rand_like", "randint", "randint_like", "randn", "randn_like", "pca_lowrank", "svd_lowrank"),
    *("empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"),
    *("resize_", "resize_as_"),
}
# PyTorch leaves open which of several equal elements these choose.
TIED = {"topk", "kthvalue", "median", "sort"}
# In a half dtype PyTorch rounds the positions that these sample at, or their partial sums. plait does not.
ROUGH_IN_HALVES = {
    "grid_sampler_2d",
    "grid_sampler_3d",
    "nn.functional.grid_sample",
    "nn.functional.conv_transpose3d",
}


@pytest.fixture(autouse=True)
def whole_graphs(monkeypatch):
    """Otherwise Dynamo would leave random ops, and those whose sizes depend on data, to eager PyTorch."""
    monkeypatch.setattr(
        opinfo, "wrapper_set_seed", lambda op, *arguments, **keywords: op(*arguments, **keywords)
    )
    with torch._dynamo.config.patch(capture_scalar_outputs=True, capture_dynamic_output_shape_ops=True):
        yield


def cases():
    """Every op comes once before any comes again."""
    generator = random.Random(SEED)
    ops = [each for each in opinfo.op_db if DTYPES.keys() & each.supported_dtypes("cpu")]
    for number in range(SAMPLES):
        if number % len(ops) == 0:
            generator.shuffle(ops)
        op = ops[number % len(ops)]
        dtypes = [each for each in DTYPES if each in op.supported_dtypes("cpu")]
        dtypes = [each for each in dtypes if each.itemsize != 2 or op.name not in ROUGH_IN_HALVES]
        (dtype,) = generator.choices(dtypes, [DTYPES[each][0] for each in dtypes])
        can_differentiate = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
        has_gradient, is_dynamic = generator.random() < 0.4 and can_differentiate, generator.random() < 0.25
        words = [
            op.full_name,
            str(dtype)[6:],
            *["gradient"] * has_gradient,
            *["dynamic"] * is_dynamic,
            number,
        ]
        seed = generator.getrandbits(32)
        yield pytest.param(op, dtype, has_gradient, is_dynamic, seed, id="-".join(map(str, words)))


def chosen_sample(op, dtype, has_gradient, seed):
    samples = list(op.sample_inputs("cpu", dtype, requires_grad=has_gradient))
    if not samples:
        pytest.skip("it has no sample")
    sample = random.Random(seed).choice(samples)
    return (sample.input, *sample.args), sample.kwargs


def outcome(function, arguments, keywords, has_gradient):
    """The results, and then the gradients of a sum in which each element has another weight."""
    results = tree_leaves(function(*arguments, **keywords))
    watched = [
        x for x in tree_leaves([arguments, keywords]) if getattr(x, "requires_grad", False) and x.is_leaf
    ]
    outputs = [x for x in results if getattr(x, "requires_grad", False) and x.layout == torch.strided]
    if not (has_gradient and watched and outputs):
        return results, []
    weights = [torch.arange(x.numel()).cos().reshape(x.shape).to(x.dtype) for x in outputs]
    gradients = torch.autograd.grad(outputs, watched, weights, allow_unused=True, materialize_grads=True)
    return results, list(gradients)


def is_random(op, keywords):
    draws = ("dropout", "rrelu", "fractional_max_pool", "multi_head_attention")
    return op.name in UNREPEATABLE or any(each in op.name for each in draws) or keywords.get("dropout_p")


def compare(op, keywords, actual, expected, tolerance):
    if is_random(op, keywords):
        actual, expected = tree_map_only(torch.Tensor, torch.zeros_like, (actual, expected))
    elif op.name in TIED and not keywords.get("stable"):
        actual, expected = actual[0][:1], expected[0][:1]
    for own, wanted in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        # An element is measured against the typical one too, since a sum may cancel.
        scale = 1
        if isinstance(wanted, torch.Tensor) and wanted.layout == torch.strided and wanted.numel():
            scale = max(1, float(wanted.detach().to(torch.complex128).abs().nan_to_num(0, 0).median()))
        is_exact = isinstance(wanted, torch.Tensor) and not (
            wanted.is_floating_point() or wanted.is_complex()
        )
        limit = 0 if is_exact else tolerance
        torch.testing.assert_close(own, wanted, rtol=limit, atol=limit * scale, equal_nan=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("op", "dtype", "has_gradient", "is_dynamic", "seed"), list(cases()))
def test_sample(op, dtype, has_gradient, is_dynamic, seed, record_property):
    def run(backend):
        torch.compiler.reset()
        torch.manual_seed(seed)
        arguments, keywords = chosen_sample(op, dtype, has_gradient, seed)

        def function(*arguments, **keywords):
            # PyTorch takes a view that leaves the graph. With a clone after it, plait computes it.
            results = op.op(*arguments, **keywords)
            return tree_map_only(torch.Tensor, torch.clone, results) if seed % 4 else results

        function = torch.compile(function, backend=backend, dynamic=is_dynamic) if backend else function
        return keywords, outcome(function, arguments, keywords, has_gradient)

    def check(backend):
        compare(op, keywords, run(backend)[1], expected, DTYPES[dtype][1])

    try:
        keywords, expected = run(None)
    except (RuntimeError, AssertionError):
        pytest.skip("eager PyTorch fails")
    pl.torch_report(clear=True)
    try:
        check("plait")
    except Exception:
        try:
            check("aot_eager_decomp_partition")
        except Exception:
            pytest.skip("PyTorch's own tracing or decomposition fails, or disagrees with eager PyTorch")
        raise
    report = pl.torch_report()
    record_property("regions", report.regions)
    for kind in ("fallbacks", "specializations"):
        record_property(kind, [f"{each.op}: {each.reason}" for each in getattr(report, kind)])
