"""plait.from_torch."""

import ctypes
import dataclasses
import pickle

import pytest
import torch
import torch.nn.functional as F  # noqa: N812
from torch import nn
from torch._higher_order_ops import map as torch_map
from torch._higher_order_ops import scan, while_loop
from torch.export import Dim, export
from torch_checks import assert_agree, call, line_of

import plait as pl


def module_of(function):
    return type("Model", (nn.Module,), {"forward": staticmethod(function)})()


def imported(function, *example, **options):
    return pl.from_torch(export(module_of(function), example, **options))


def test_weights_are_copied_and_names_are_kept():
    model = nn.Sequential(nn.Conv1d(3, 8, 3), nn.BatchNorm1d(8), nn.GELU(), nn.Dropout()).eval()
    shapes = {"input": {0: Dim("batch"), 2: Dim("length", min=4, max=100)}}
    function = pl.from_torch(export(model, (torch.randn(2, 3, 9),), dynamic_shapes=shapes))
    inputs = [torch.randn(shape) for shape in [(1, 3, 4), (5, 3, 100), (0, 3, 7)]]
    expected = [model(x) for x in inputs]
    model[0].weight.data.zero_()
    assert_agree([call(function, x) for x in inputs], expected)
    assert [each.name for each in function.parameters] == ["input"]
    assert function.size_names == ["batch", "length"]
    assert_agree(call(pickle.loads(pickle.dumps(function)), inputs[1]), expected[1])
    for length, bound in [(3, "length >= 4"), (101, "length <= 100")]:
        with pytest.raises(ValueError, match=bound):
            call(function, torch.ones(1, 3, length))


def test_tied_weights_are_stored_once(tmp_path):
    model = nn.Sequential(nn.Embedding(1001, 64), nn.Linear(64, 1001, bias=False))
    model[1].weight = model[0].weight
    pl.from_torch(export(model, (torch.tensor([1, 2]),))).export_to(tmp_path, "tied", weights_file=True)
    assert (tmp_path / "tied.weights.safetensors").stat().st_size < 1.1 * model[0].weight.nbytes


def test_attention_is_one_kernel():
    inputs = [torch.randn(2, 4, 64, 16) for _ in range(3)]
    function = imported(lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True), *inputs)
    before = pl.counters()["kernels_launched"]
    result = function(*(pl.from_dlpack(each, copy=False) for each in inputs))
    assert pl.counters()["kernels_launched"] == before + 1
    assert_agree(torch.from_dlpack(result), F.scaled_dot_product_attention(*inputs, is_causal=True))


def test_derived_and_unnamed_dimensions():
    def model(pairs, x, y):
        return pairs.reshape(-1, 2).sum(1) + x, y * 2

    half = Dim("half")
    shapes = ({0: 2 * half}, {0: half}, {0: Dim.AUTO})
    function = imported(model, torch.ones(6), torch.ones(3), torch.ones(4), dynamic_shapes=shapes)
    assert function.size_names == ["half", "y_0"]
    inputs = torch.randn(10), torch.randn(5), torch.randn(2)
    assert_agree(call(function, *inputs), model(*inputs))


def test_a_call_checks_what_the_program_assumed():
    function = imported(
        lambda x: x + 1 if x.shape[0] % 2 == 0 else x, torch.ones(4), dynamic_shapes=({0: Dim.AUTO},)
    )
    assert call(function, torch.ones(6)).tolist() == [2] * 6
    with pytest.raises(ValueError, match="exported for sizes with"):
        call(function, torch.ones(5))


def reloaded(program, folder):
    torch.export.save(program, folder / "a.pt2")
    return pl.from_torch(torch.export.load(folder / "a.pt2"))


def test_a_saved_program(tmp_path):
    model = nn.Linear(4, 3)
    function = reloaded(export(model, (torch.ones(2, 4),), dynamic_shapes=({0: Dim("rows")},)), tmp_path)
    for x in (torch.randn(rows, 4) for rows in (7, 1, 0)):
        assert_agree(call(function, x), model(x))


def test_a_saved_program_still_checks_what_it_assumed(tmp_path):
    model = module_of(lambda x: x + 1 if x.shape[0] % 2 == 0 else x)
    function = reloaded(export(model, (torch.ones(4),), dynamic_shapes=({0: Dim.AUTO},)), tmp_path)
    assert call(function, torch.ones(6)).tolist() == [2] * 6
    with pytest.raises(ValueError, match="exported for sizes with"):
        call(function, torch.ones(5))


def test_a_size_that_is_only_derived():
    function = imported(lambda x: x[1:].view(-1, 2), torch.ones(9), dynamic_shapes=({0: 2 * Dim("n") + 1},))
    assert function.size_names == ["x_0"]
    assert call(function, torch.arange(5.0)).tolist() == [[1, 2], [3, 4]]
    with pytest.raises(ValueError, match="length that PyTorch expects"):
        call(function, torch.ones(6))


@pytest.mark.parametrize(
    ("function", "dimension", "message"),
    [
        (lambda x: x * 2 if x.shape[0] > 1 else x, Dim("n", min=2), "n >= 2"),
        (lambda x: x.squeeze(0) * 2, Dim("n"), "squeeze would remove"),
    ],
)
def test_a_size_of_1_that_would_change_the_program_is_refused(function, dimension, message):
    function = imported(function, torch.ones(4, 2), dynamic_shapes=({0: dimension},))
    assert call(function, torch.ones(3, 2)).tolist() == [[2, 2]] * 3
    with pytest.raises(ValueError, match=message):
        call(function, torch.ones(1, 2))


def scaled_without_gradient(x):
    with torch.no_grad():
        scale = x * 2
    return x * scale


def test_a_block_without_gradient_may_give_the_results():
    program = export(module_of(torch.no_grad()(lambda input: (input * 2, input.argmax()))), (torch.ones(2),))
    code = program.graph_module.code
    function = pl.from_torch(program)
    assert_agree(call(function, torch.arange(2.0)), (torch.tensor([0.0, 2.0]), torch.tensor(1)))
    assert call(pl.grad(lambda x: function(x)[0].sum()), torch.ones(2)).tolist() == [0, 0]
    assert program.graph_module.code == code


@pytest.mark.parametrize(
    ("function", "point"),
    [
        (lambda x: x + (x.round() - x).detach(), [0.3, 1.2]),
        (scaled_without_gradient, [1.0, 2.0]),
        (lambda x: F.embedding(torch.tensor([0, 1]), x[:, None], padding_idx=0), [1.0, 2.0]),
        *((each, [0.0, 100.0, -1.0]) for each in (F.elu, F.selu, F.celu, F.softplus, F.mish, torch.sinc)),
        (lambda x: F.normalize(x, dim=0), [0.0, 0.0]),
        (lambda x: x.norm(3), [0.0, 0.0]),
        (lambda x: x.std(), [1.0, 1.0]),
    ],
)
def test_gradients_stop_and_stay_finite_where_pytorchs_do(function, point):
    x = torch.tensor(point)
    model = imported(lambda x: function(x).sum(), x)
    assert_agree(call(pl.grad(model), x), torch.func.grad(lambda x: function(x).sum())(x))


@dataclasses.dataclass
class Moments:
    mean: torch.Tensor
    spread: torch.Tensor


torch.export.register_dataclass(Moments)


def test_nested_inputs_and_outputs():
    def model(batch, power, *, scale):
        x = (batch["a"] + batch["b"][0] * batch["b"][1]) ** power * scale
        return {"moments": Moments(x.mean(), x.std()), "both": [x, batch["a"]], "nothing": None}

    batch, scale = {"a": torch.randn(5), "b": [torch.randn(5), torch.randn(1)]}, torch.tensor(3.0)
    function = pl.from_torch(export(module_of(model), (batch, 2), {"scale": scale}))
    results, expected = call(function, batch, scale), model(batch, 2, scale=scale)
    assert results["nothing"] is None and list(results["moments"]) == ["mean", "spread"]
    assert_agree(results, expected | {"moments": vars(expected["moments"])})
    assert [each.name for each in function.parameters] == ["batch_a", "batch_b_0", "batch_b_1", "scale"]
    assert [each.name for each in function.results] == ["moments_mean", "moments_spread", "both_0", "both_1"]


def test_an_integer_input_is_a_named_size():
    function = imported(
        lambda x, count: x.repeat(count), torch.ones(2), 3, dynamic_shapes=(None, Dim.DYNAMIC)
    )
    assert call(function, torch.arange(2.0), count=4).tolist() == [0, 1] * 4


def branch(x):
    return torch.cond(x.sum() > 0, lambda x: x.cos(), lambda x: x * x.shape[0], (x,))


def branch_by_size(x):
    return torch.cond(x.shape[0] > 4, lambda x: x + 1, lambda x: x - 1, (x,))


def loop(x):
    return while_loop(
        lambda i, y: y.abs().sum() < 100, lambda i, y: (i + 1, y * 2 + x), (torch.tensor(0), x.clone())
    )


def counted_loop(x):
    return while_loop(lambda i, y: i < x.shape[0], lambda i, y: (i + 1, y + i), (0, x.clone()))[1]


def running(x):
    return scan(lambda state, row: (state * 0.5 + row, state.sum() + row), torch.zeros(3), x)


def each_row(x):
    return torch_map(lambda row: row.softmax(0), x)


def chosen(x):
    return x[x > 0].sum(), x.nonzero(), x[: (x[:, 0] > 0).sum().item()].sum(0)


@pytest.mark.parametrize("model", [branch, branch_by_size, loop, counted_loop, running, each_row, chosen])
def test_control_flow_and_sizes_that_depend_on_data(model):
    function = imported(model, torch.randn(4, 3), dynamic_shapes=({0: Dim("rows")},))
    for x in (torch.rand(2, 3), -torch.rand(7, 3), torch.randn(5, 3)):
        assert_agree(call(function, x), model(x))


def test_an_assertion_of_the_model_is_checked_by_each_call():
    def model(x):
        torch._assert_async((x > 0).all(), "x must be positive")
        return x.log()

    function = imported(model, torch.ones(3))
    assert call(function, torch.ones(3)).tolist() == [0, 0, 0]
    with pytest.raises(ValueError, match="x must be positive"):
        call(function, torch.zeros(3))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(4, 6, 2, bidirectional=True, batch_first=True),
        lambda: nn.LSTM(4, 6, bias=False, proj_size=3),
        lambda: nn.GRU(4, 6, 2, bidirectional=True),
        lambda: nn.RNN(4, 6, nonlinearity="relu"),
    ],
)
def test_recurrent_layers_are_loops(make):
    model, x = make().eval(), torch.randn(40, 40, 4)
    function = pl.from_torch(export(model, (x,)))
    assert_agree(call(function, x), model(x))
    assert len(function.dump().splitlines()) < 400


def test_random_draws_take_a_key():
    function = pl.from_torch(export(nn.Dropout(0.5), (torch.ones(1000),)))
    x, key = pl.ones(1000), pl.random_key(1)
    assert pl.array_equal(function(x, key), function(x, key)) and not pl.array_equal(function(x), function(x))
    assert set(function(x).tolist()) == {0, 2}


def test_one_message_lists_all_that_plait_lacks():
    def forward(x):
        y = torch.special.bessel_j0(x)
        y = torch.fft.fft(y + 1).real
        return torch.cond(y.sum() > 0, lambda y: torch.special.i1(y), lambda y: y * 2, (y.contiguous(),))

    with pytest.raises(NotImplementedError) as refusal:
        imported(forward, torch.ones(4), dynamic_shapes=({0: Dim("n")},))
    _, first, second, third = str(refusal.value).splitlines()
    assert f"{line_of(forward, 'j0')}: aten.special_bessel_j0.default: plait has no such op" in first
    assert line_of(forward, "fft") in second and "must be a number" in second
    assert "cond: in its body" in third and "aten.special_i1" in third


def test_bad_programs_are_refused():
    with pytest.raises(TypeError, match="torch.export.export returns, not a Linear"):
        pl.from_torch(nn.Linear(2, 2))
    with pytest.raises(
        NotImplementedError, match="changes running_mean, running_var, num_batches_tracked in place"
    ):
        pl.from_torch(export(nn.BatchNorm1d(3), (torch.randn(4, 3),)))
    with pytest.raises(NotImplementedError, match="changes x in place"):
        imported(lambda x: x.add_(1) * 2, torch.ones(3))
    with pytest.raises(NotImplementedError, match="the input x: .* not on meta"):
        imported(lambda x: x * 2, torch.ones(3, device="meta"))


def test_explain_and_errors_name_the_lines_of_the_model():
    class Model(nn.Module):
        def forward(self, ids, table):
            return F.embedding(ids, table).exp()

    function = pl.from_torch(export(Model(), (torch.tensor([0, 1]), torch.ones(3, 4))))
    assert line_of(Model.forward, "embedding") in function.explain()
    with pytest.raises(IndexError, match=line_of(Model.forward, "embedding")):
        call(function, torch.tensor([0, 3]), torch.ones(3, 4))


def test_a_c_library(tmp_path):
    model = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Linear(16, 4))
    pl.from_torch(export(model, (torch.ones(2, 8),), dynamic_shapes=({0: Dim("rows")},))).export_to(
        tmp_path, "mlp"
    )
    x, y = torch.randn(5, 8), torch.empty(5, 4)
    library, rows = ctypes.CDLL(tmp_path / "libmlp.so"), ctypes.c_int64(5)
    workspace = ctypes.create_string_buffer(library.mlp_workspace_bytes(rows))
    assert library.mlp(*(ctypes.c_void_p(each.data_ptr()) for each in (x, y)), rows, workspace, None) == 0
    assert_agree(y, model(x))
