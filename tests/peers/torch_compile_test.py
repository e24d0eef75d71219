"""The back end of torch.compile: sharing, aliasing, sizes, PyTorch's rules, and what is left to PyTorch."""

import gc
import math
import subprocess
import sys
import weakref

import pytest
import torch
import torch.nn.functional as F  # noqa: N812
from torch import nn
from torch_checks import assert_agree, assert_all_in_plait, check, check_training_step, compiled, line_of

import plait as pl
from plait._torch import whole_ops
from plait._torch.decompositions import decompositions
from plait._torch.table import lowering_of

aten = torch.ops.aten


def counted(name, action):
    before = pl.counters()[name]
    action()
    return pl.counters()[name] - before


def test_the_back_end_is_found_without_importing_plait():
    script = """if True:
        import sys, torch
        assert torch.compile(lambda x: x * 2 + 1, backend="plait")(torch.ones(3)).tolist() == [3, 3, 3]
        assert sys.modules["plait"].torch_report().ops == 2"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_op_of_core_aten_is_covered():
    names = (
        name[6:].partition(".") for name in torch._C._dispatch_get_all_op_names() if name[:6] == "aten::"
    )
    overloads = (getattr(getattr(aten, name), overload or "default") for name, _, overload in names)
    core = [each for each in overloads if torch.Tag.core in each.tags]
    # No graph has an op that mutates: PyTorch puts its functional form there.
    functional = {
        aten.atan2.out: aten.atan2.default,
        aten.resize_.default: aten.resize.default,
        aten._native_batch_norm_legit.default: aten._native_batch_norm_legit_functional.default,
    }
    ops = [functional.get(each, each) for each in core if not each.__name__.startswith("sym_")]
    assert len(ops) > 180
    assert [each for each in ops if lowering_of(each) is None and each not in decompositions()] == []


def test_settings_are_refused():
    with pytest.raises(Exception, match="'plait' takes no mode"):
        compiled(lambda x: x + 1, mode="max-autotune")(torch.ones(2))


LAYOUTS = {
    "contiguous": lambda x: x,
    "channels_last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "transposed": lambda x: x.transpose(0, 3),
    "offset": lambda x: x[1:],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_dense_tensors_cross_without_a_copy(layout):
    x, function = LAYOUTS[layout](torch.randn(4, 8, 16, 32)), compiled(lambda x: (x * 2).sin())
    assert_agree(function(x), (x * 2).sin(), check_stride=True)
    assert counted("kernels_launched", lambda: function(x)) == 1


@pytest.mark.parametrize(
    "view", [lambda x: x[::2, 1:], lambda x: x[:1].expand(3, 6), lambda x: x.unfold(1, 3, 2)]
)
def test_inputs_with_gaps_or_overlaps(view):
    x = view(torch.randn(5, 6))
    assert_agree(compiled(lambda x: x.exp() + 1)(x), x.exp() + 1, check_stride=True)


def test_pending_conjugation_and_negation():
    z = torch.randn(4, dtype=torch.complex64)
    assert_agree(
        compiled(lambda a, b: (a * 2j + b, a.conj()))(z.conj(), z.conj().imag), (z.conj() * 2j - z.imag, z)
    )


def test_gradients_that_are_conjugated_lazily_or_have_no_memory():
    z, x = torch.randn(4, dtype=torch.complex64, requires_grad=True), torch.randn(4, requires_grad=True)
    function = compiled(lambda x: x * x)
    for each, loss in [(z, lambda y: (y.conj() * (1 + 2j)).real.sum()), (x, lambda y: y.sgn().sum())]:
        assert_agree(*(torch.autograd.grad(loss(y), each) for y in (function(each), each * each)))


def test_weights_are_read_at_each_call():
    model, x = nn.Linear(16, 32), torch.randn(4, 16)
    function = compiled(model)
    with torch.no_grad():
        function(x)
        model.weight.data.mul_(2)
        model.bias.data = torch.ones(32)
        assert_agree(function(x), model(x))
    assert pl.torch_report().graphs == 1


def test_results_are_writable_and_share_nothing():
    def copies(x):
        y = x + 1
        return (
            x.clone(),
            y,
            y.clone(),
            x + 1,
            torch.ones(3),
            torch.tensor([1.0, 2.0, 3.0]),
            torch.arange(3.0).cumsum(0),
        )

    x, function = torch.zeros(3), compiled(copies)
    for _ in range(2):
        results = function(x)
        assert_agree(results, copies(torch.zeros(3)))
        assert len({each.data_ptr() for each in (x, *results)}) == 8
        for each in results:
            each.fill_(7)


def test_a_result_may_be_changed_in_place_under_autograd():
    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last).requires_grad_()
    compiled(lambda x: x * 2)(x).mul_(3).sum().backward()
    assert_agree(x.grad, torch.full_like(x, 6))


def test_views_among_the_results_alias_their_bases():
    def views(x):
        y = x + 1
        return x[1], y, y.t(), y[:, 1:]

    x = torch.zeros(3, 4)
    row, y, transposed, columns = compiled(views)(x)
    row.fill_(5)
    y[2, 1] = 9
    assert x[1, 0] == 5 and transposed[1, 2] == 9 and columns[2, 0] == 9


def test_a_call_keeps_no_tensor_alive():
    function, x = compiled(lambda x: x.sin()), torch.randn(8)
    y, storage = function(x), weakref.ref(x.untyped_storage())
    del x
    gc.collect()
    assert storage() is None and y.shape == (8,)


def test_mutation():
    def step(x, cache, position):
        x.mul_(2)
        cache[:, 1:3] += x
        cache.diagonal().zero_()
        cache.index_copy_(0, position, cache[:1] + 1)
        return cache.sum(0)

    check(step, torch.randn(2), torch.randn(4, 4), torch.tensor([2]))


def test_mutation_of_arguments_that_overlap():
    def step(a, b):
        a.add_(1)
        return b * 2

    x, y = torch.arange(6.0), torch.arange(6.0)
    assert_agree((compiled(step)(x[:4], x[2:]), x), (step(y[:4], y[2:]), y))


def test_as_strided():
    check(lambda x: (x.t() + 1).as_strided((3, 2), (2, 3), 1) * 2, torch.randn(3, 4))
    function, x = compiled(lambda x: x.as_strided((2, 2), (1, 2), 1) * 2), torch.arange(12.0)
    for start in (4, 6):  # it reads before the argument's first element
        assert function(x[start : start + 5]).tolist() == [[2, 6], [4, 8]]


def test_one_function_serves_all_sizes():
    def model(x, weight):
        rows, length = x.shape[:2]
        y = torch.cat([x[:, 1:], x[:, -1:] * length, x[:, ::2]], 1) @ weight
        y = y + torch.arange(y.shape[1])[:, None] / math.sqrt(rows)
        return F.pad(y.reshape(rows, -1), (length, 1)).softmax(-1), y[:, : length // 2].sum(1), rows * length

    function, weight = compiled(model, dynamic=True), torch.randn(8, 8)
    for shape in [(3, 7, 8), (5, 12, 8), (4, 31, 8)]:
        x = torch.randn(shape)
        assert_agree(function(x, weight), model(x, weight))
    report = pl.torch_report()
    assert (report.graphs, report.regions, report.fallbacks, report.specializations) == (1, 1, [], [])


def test_a_size_that_pytorch_knows_to_be_a_multiple():
    function = compiled(lambda x: F.channel_shuffle(x, 2) + x.shape[1], dynamic=True)
    for channels in (4, 6):
        x = torch.randn(3, channels, 5, requires_grad=True)
        results = function(x), F.channel_shuffle(x, 2) + channels
        assert_agree(*((y, torch.autograd.grad(y.square().sum(), x)) for y in results))
    assert_all_in_plait()


def test_an_op_that_needs_a_number_specializes_only_that_size():
    function = compiled(lambda x: torch.fft.rfft(x).abs(), dynamic=True)
    for shape in [(3, 16), (5, 20), (7, 16)]:
        x = torch.randn(shape)
        assert_agree(function(x), torch.fft.rfft(x).abs())
    assert counted("kernels_compiled", lambda: function(torch.randn(6, 20))) == 0
    report = pl.torch_report()
    assert (report.graphs, report.fallbacks) == (1, [])
    assert [each.op for each in report.specializations] == ["aten._fft_r2c.default"]


def test_numbers_that_vary_may_be_negative_or_floats():
    def model(x, shift, scale):
        return x * scale + shift, F.pad(x, (shift, 0)), x.roll(shift) + x[shift]

    function, x = compiled(model), torch.randn(9)
    for shift, scale in [(2, 0.5), (3, 0.25), (-2, 1.5), (-3, -2.0), (4, 3.0)]:
        assert_agree(function(x, shift, scale), model(x, shift, scale))
    assert_all_in_plait()


def test_sizes_that_depend_on_data():
    def model(x):
        count = (x > 0).sum().item()
        return x[x > 0] * 2, x.nonzero().sum(0), torch.ones(count) * x.max().item(), count + 1

    function = compiled(model)
    for x in (torch.randn(9), -torch.ones(9), torch.ones(9)):
        assert_agree(function(x), model(x))
    assert_all_in_plait()


def test_the_assertions_of_a_model_hold():
    def model(x):
        torch._assert_async((x > 0).all(), "x must be positive")
        return x.log()

    check(model, torch.ones(3))
    with pytest.raises(RuntimeError, match="x must be positive"):
        compiled(model)(-torch.ones(3))


SPECIAL = torch.tensor([0.0, -0.0, 1.0, -1.0, 2.5, -2.5, 7.0, math.inf, -math.inf, math.nan])


@pytest.mark.parametrize(
    "op",
    [
        torch.fmod,
        torch.remainder,
        torch.floor_divide,
        torch.maximum,
        torch.fmin,
        torch.pow,
        torch.atan2,
        torch.xlogy,
        lambda a, b: torch.div(a, b, rounding_mode="trunc"),
        lambda a, b: a.clamp(b, 2.0 + 0 * b),
        lambda a, b: (
            a.sign(),
            a.relu(),
            a**0.5,
            a**-0.5,
            a**0,
            F.leaky_relu(a),
            F.elu(a),
            F.hardtanh(a),
            a.bool(),
        ),
        lambda a, b: (
            (a + b).max(0),
            (a + b).argmin(1),
            (a * b).sort(stable=True),
            (a - b).cummax(1),
            (a + b).softmax(1),
        ),
    ],
)
def test_infinities_and_nan(op):
    check(op, SPECIAL[:, None].clone(), SPECIAL.clone())


@pytest.mark.parametrize("dtype", [torch.int8, torch.int64])
def test_integer_division(dtype):
    def quotients(a, b):
        return a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc"), a / b, a // -3, a.fmod(3)

    a, b = torch.arange(-7, 8, dtype=dtype)[:, None], torch.tensor([-3, -1, 2, 5], dtype=dtype)
    check(quotients, a, b)
    with pytest.raises(IndexError, match=line_of(quotients, "a // b")):
        compiled(quotients)(a, b * 0)


def test_promotion():
    def mixed(small, half, count):
        double = torch.tensor(2.5, dtype=torch.float64)
        return (
            small + 300,
            small * -1,
            small + torch.tensor(3),
            small * 0.5,
            small > 2.5,
            small < -1,
            small.sum(),
            half * double,
            half + small,
            half * 1e5,
            half == 0.1,
            half.double() + 0.1,
            count == 16777217.0,
            count.float() * double,
            count.sqrt(),
            (count > 3) + True,
            -half.to(torch.uint8),
        )

    small, half = (
        torch.tensor([0, 3, 255], dtype=torch.uint8),
        torch.tensor([0.1, -0.25, -3], dtype=torch.float16),
    )
    check(mixed, small, half, torch.tensor([1, 16777216, 16777217]), tolerance=0)


def test_empty_tensors():
    check(
        lambda x: (x.sum(0), x.mean(0), x.prod(), x.t() @ x, x.softmax(0), torch.cat([x, x.new_ones(1, 3)])),
        torch.ones(0, 3),
    )


@pytest.mark.parametrize("index", [5, -1])
def test_bad_indices_raise(index):
    for op in (F.embedding, lambda ids, x: x.index_select(0, ids), lambda ids, x: x.gather(0, ids[:, None])):
        with pytest.raises(IndexError, match="out of range"):
            compiled(op)(torch.tensor([0, index]), torch.ones(5, 2))


@pytest.mark.parametrize(("queries", "keys"), [(6, 6), (3, 7), (7, 3)])
@pytest.mark.parametrize("kind", ["causal", "boolean", "grouped"])
def test_attention_stays_whole_in_both_directions(queries, keys, kind):
    mask = torch.rand(queries, keys) < 0.7
    mask[0] = False
    options = {
        "causal": {"is_causal": True},
        "boolean": {"attn_mask": mask},
        "grouped": {"enable_gqa": True, "scale": 0.3},
    }[kind]
    shapes = [(2, 4, queries, 8), *[(2, 2 if kind == "grouped" else 4, keys, 8)] * 2]
    inputs = [torch.randn(each, requires_grad=True) for each in shapes]

    def attend(*inputs):
        return F.scaled_dot_product_attention(*inputs, **options)

    own, wanted = compiled(attend)(*inputs), attend(*inputs)
    assert_agree(own, wanted)
    assert_agree(*(torch.autograd.grad(each.square().sum(), inputs) for each in (own, wanted)))
    assert_all_in_plait()
    assert pl.torch_report().ops <= 6


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_a_training_step(dynamic, layout):
    model = nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.ConvTranspose2d(8, 8, 2, 2, groups=2),
        nn.GroupNorm(2, 8),
        nn.SiLU(),
        nn.AvgPool2d(2),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.LayerNorm(32),
        nn.Linear(32, 5),
    ).to(memory_format=layout)
    x, labels = torch.randn(4, 3, 12, 10).contiguous(memory_format=layout), torch.tensor([0, 4, -100, 2])
    check_training_step(model, x, loss=compiled(lambda y: F.cross_entropy(y, labels)), dynamic=dynamic)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic"])
@pytest.mark.parametrize("target", [{"size": (9, 4)}, {"scale_factor": 2}, {"scale_factor": (1.7, 0.5)}])
def test_interpolate_stays_whole_in_both_directions(mode, target):
    def resize(x):
        return F.interpolate(x, mode=mode, **target)

    x = torch.randn(2, 3, 6, 7).contiguous(memory_format=torch.channels_last).requires_grad_()
    own, wanted = compiled(resize)(x), resize(x)
    assert_agree(own, wanted, check_stride=True)
    assert_agree(*(torch.autograd.grad(each.square().sum(), x) for each in (own, wanted)))
    assert_all_in_plait()
    assert pl.torch_report().ops == 2


def test_the_ops_that_plait_adds_to_pytorch_also_run_there():
    x = torch.randn(2, 3, 6, 7, requires_grad=True)
    own = whole_ops.whole_interpolate(x, scale_factor=1.5, mode="bilinear")
    wanted = F.interpolate(x, scale_factor=1.5, mode="bilinear")
    assert_agree(*((each, torch.autograd.grad(each.square().sum(), x)) for each in (own, wanted)))
    inputs = [torch.randn(2, 3, 6, 8, requires_grad=True) for _ in range(3)]
    y = F.scaled_dot_product_attention(*inputs, is_causal=True)
    with torch.no_grad():
        own = whole_ops.attention_backward(y, *inputs, None, True, None)
    assert_agree(own, torch.autograd.grad(y, inputs, y))


def test_transformations_inside_a_compiled_function():
    def loss(x):
        return F.interpolate(x[None], scale_factor=2, mode="bilinear").sin().sum()

    check(torch.vmap(torch.func.grad(loss)), torch.randn(3, 2, 4, 4))


def test_autocast():
    model = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.LayerNorm(32), nn.Linear(32, 4))
    with torch.autocast("cpu", torch.bfloat16):
        check_training_step(model, torch.randn(8, 16), tolerance=0.03)


def test_a_compiled_optimizer():
    def trained(wrap):
        torch.manual_seed(0)
        model = nn.Linear(4, 3)
        step = wrap(torch.optim.AdamW(model.parameters(), lr=0.1).step)
        for _ in range(3):
            model(torch.ones(4)).square().sum().backward()
            step()
        return list(model.parameters())

    assert_agree(trained(lambda step: compiled(step, fullgraph=False)), trained(lambda step: step))
    assert_all_in_plait()


def test_draws_follow_the_seed_of_pytorch():
    function = compiled(
        lambda x: (F.dropout(x, 0.25), F.dropout(x, 0.25), torch.randn_like(x), torch.randint(2, 5, x.shape))
    )
    x = torch.ones(40000, requires_grad=True)
    torch.manual_seed(1)
    first, second = function(x), function(x)
    torch.manual_seed(1)
    assert_agree(function(x), first, 0)
    assert not any(map(torch.equal, first, second)) and not torch.equal(first[0], first[1])
    assert (first[0] == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert first[2].std().item() == pytest.approx(1, abs=0.02) and first[3].unique().tolist() == [2, 3, 4]
    assert_agree(torch.autograd.grad(first[0].sum(), x)[0], first[0])
    assert_all_in_plait()


def test_checkpointing_draws_the_same_mask_again():
    function = compiled(lambda x: torch.utils.checkpoint.checkpoint(F.dropout, x, use_reentrant=False))
    x = torch.ones(1000, requires_grad=True)
    y = function(x)
    assert_agree(torch.autograd.grad(y.sum(), x)[0], y)


def test_a_branch():
    def model(x):
        return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x * 2, (x,)) + 1

    for sign in (1, -1):
        check(model, sign * torch.ones(4))


@torch.library.custom_op("plait_tests::count_up", mutates_args=["x"])
def count_up(x: torch.Tensor) -> None:
    x.add_(1)


def test_what_plait_lacks_runs_in_pytorch_and_is_reported():
    def model(x):
        y = torch.special.bessel_j0(x.t() * 2) + torch.special.bessel_j1(x).t()
        count_up(y)
        return y.cos()[1:]

    x = torch.randn(5, 3)
    function = compiled(model, dynamic=True)
    for each in (x, torch.randn(4, 7)):
        assert_agree(function(each), model(each), check_stride=True)
    report = pl.torch_report(clear=True)
    assert [each.op for each in report.fallbacks] == [
        "aten.special_bessel_j0.default",
        "aten.special_bessel_j1.default",
        "plait_tests.count_up.default",
    ]
    assert f"{line_of(model, 'j0')}: aten.special_bessel_j0.default: plait has no such op" in str(report)
    assert (report.graphs, report.regions) == (1, 3)
    assert pl.torch_report().graphs == 0


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize(
    ("function", "x", "reason"),
    [
        (lambda x: x.to(torch.complex32).to(torch.complex64) * 2, torch.ones(3), "no dtype torch.complex32"),
        (lambda x: (x * 2).view(torch.uint8) + 1, torch.ones(3), "a dtype of the same size"),
        (lambda x: F.avg_pool2d(x + 1, 2), torch.arange(16).reshape(1, 4, 4), "mean of integers"),
        (lambda x: x + 1, torch.ones(3, device="meta"), "not on meta"),
    ],
)
def test_a_dtype_an_argument_or_a_device_that_plait_lacks(function, x, reason):
    torch.testing.assert_close(compiled(function)(x), function(x))
    assert reason in str(pl.torch_report())


def test_explain_names_the_lines_of_the_model():
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(64, 64)

        def forward(self, x):
            return self.layer(x).tanh()

    compiled(Model())(torch.randn(32, 64)).sum().backward()
    forward, backward = pl.torch_report().explain().split("Graph 2")
    assert line_of(Model.forward, "tanh") in forward and line_of(Model.forward, "tanh") in backward
    assert "linear.py" not in forward + backward
