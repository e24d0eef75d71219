"""Whole graphs: names, free and measured sizes, control flow, functions, and what a Function can then do."""

import ctypes
import pickle

import numpy as np
import pytest
from onnx_models import assert_agrees, called, from_text, saved

import plait as pl

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def loaded(text, folder, **constants):
    return pl.load_onnx(saved(from_text(text, **constants), folder))


LAYER = """g (float[batch, length, 8] x, int64[rows, columns] mask) => (float[?, ?, 8] y) {
    [split] shape = Shape <end = 2> (x)
    heads = Concat <axis = 0> (shape, tail)
    [project] h = MatMul(x, w)
    parts = Reshape(h, heads)
    q = Transpose <perm = [0, 2, 1, 3]> (parts)
    k = Transpose <perm = [0, 2, 3, 1]> (parts)
    scores = MatMul(q, k)
    flags = Cast <to = 1> (mask)
    bias = Unsqueeze(flags, middle)
    masked = Add(scores, bias)
    [weigh] weights = Softmax(masked)
    mixed = MatMul(weights, q)
    back = Transpose <perm = [0, 2, 1, 3]> (mixed)
    whole = Shape(x)
    y = Reshape(back, whole)
}"""
LAYER_CONSTANTS = {"w": floats(8, 8), "tail": [2, -1], "middle": [1, 2]}


def layer_inputs(batch, length, rows=None, columns=None):
    return [floats(batch, length, 8), RANDOM.integers(0, 3, (rows or batch, columns or length))]


@pytest.fixture
def layer(tmp_path):
    return loaded(LAYER, tmp_path, **LAYER_CONSTANTS)


def test_names_become_identifiers(tmp_path):
    text = """g (float["past + 1", ?, min] "input.1", float[3] "input:1")
        => (float[?, ?, ?] "0", float[3] "input.1/b") {
        "0" = Relu("input.1")
        "input.1/b" = Neg("input:1")
    }"""
    function = loaded(text, tmp_path)
    assert [each.name for each in function.parameters] == ["input_1", "input_1_1"]
    assert [each.name for each in function.results] == ["_0", "input_1_b"]
    assert function.size_names == ["past___1", "input_1_1_1", "min_1"]
    assert function(input_1_1=pl.ones(3), input_1=pl.ones((1, 1, 1)))[1].tolist() == [-1] * 3
    with pytest.raises(TypeError, match="no tensor is given for the parameter 'input_1'"):
        function(input_1_1=pl.ones(3))


def test_sizes_with_different_names_may_be_equal_or_broadcast(tmp_path):
    calls = [
        layer_inputs(2, 5),
        layer_inputs(1, 1),
        layer_inputs(3, 40, rows=1),
        layer_inputs(3, 7, columns=1),
    ]
    function = assert_agrees(from_text(LAYER, **LAYER_CONSTANTS), tmp_path, *calls)
    with pytest.raises(ValueError, match=r"Add#\d+: .*does not broadcast.*length = 5, rows = 2, columns = 4"):
        called(function, layer_inputs(2, 5, columns=4))


def test_different_names_cost_nothing_while_the_sizes_are_equal(tmp_path, layer):
    same = loaded(LAYER.replace("rows, columns", "batch, length"), tmp_path, **LAYER_CONSTANTS)
    assert layer.dump("kernels") == same.dump("kernels")


def test_any_of_three_names_may_be_the_one_that_is_not_1(tmp_path):
    text = """g (float[a] x, float[b] y, float[c] z, float[4] w) => (float[?] r, float[4] s) {
        p = Add(x, y)  q = Add(z, y)  t = Mul(p, q)  r = Sub(t, x)  s = Add(w, y)
    }"""
    calls = [
        [floats(n) for n in (*sizes, 4)] for sizes in [(4, 4, 4), (9, 1, 1), (1, 4, 1), (1, 1, 9), (1, 1, 1)]
    ]
    assert_agrees(from_text(text), tmp_path, *calls)


def test_sizes_can_be_fixed_or_typical(tmp_path):
    path = saved(from_text(LAYER, **LAYER_CONSTANTS), tmp_path)
    function = pl.load_onnx(path, sizes={"batch": 2, "rows": 2}, typical={"length": 77})
    assert function.parameters[1].shape[0] == 2
    assert "length = 77, columns = 77" in function.explain()
    with pytest.raises(
        ValueError, match=r"no named extent 'width'. There are \[batch, length, rows, columns\]"
    ):
        pl.load_onnx(path, sizes={"width": 2})


def test_explain_and_the_page_name_the_nodes(layer):
    for function in [layer, pickle.loads(pickle.dumps(layer))]:
        assert "source    project" in function.explain()
        assert '"weigh"' in function.dump("html")
        assert "model.onnx:" not in function.explain()
    twice = pl.trace(
        lambda x, mask: layer(layer(x, mask), mask),
        layer.parameters[:1] + [pl.Spec(int, ("batch", "length"))],
    )
    assert "weigh" in twice.explain()


def test_it_exports_with_free_sizes_and_the_models_names(layer, tmp_path):
    layer.export_to(tmp_path, "layer")
    assert "float* y," in (tmp_path / "layer.h").read_text()
    library = ctypes.CDLL(tmp_path / "liblayer.so")
    for x, mask in [layer_inputs(2, 33), layer_inputs(3, 5, rows=1)]:
        sizes = [ctypes.c_int64(each) for each in (*x.shape[:2], *mask.shape)]
        y, workspace = np.empty_like(x), np.empty(library.layer_workspace_bytes(*sizes), np.uint8)
        assert library.layer(x.ctypes, mask.ctypes, y.ctypes, *sizes, workspace.ctypes, None) == 0
        np.testing.assert_array_equal(y, called(layer, [x, mask])[0])


def test_it_has_a_gradient_and_maps(layer):
    x, mask = map(pl.asarray, layer_inputs(2, 3, rows=1))
    x, direction = x / 4, pl.asarray(floats(2, 3, 8))
    slope = (pl.grad(lambda x: layer(x, mask).sum())(x) * direction).sum()
    change = layer(x + 1e-3 * direction, mask).sum() - layer(x - 1e-3 * direction, mask).sum()
    assert slope.item() == pytest.approx(change.item() / 2e-3, rel=1e-2)
    assert pl.allclose(pl.vmap(lambda x: layer(x, mask))(pl.stack([x, -x]))[1], layer(-x, mask), atol=1e-5)


def test_arithmetic_on_shapes_measures_nothing(tmp_path):
    text = """g (float[n, m] x) => (float[?] steps, float[?, ?] grown, float[?, ?] padded) {
        shape = Shape(x)  n = Gather(shape, zero)  real = Cast <to = 1> (n)
        sevenths = Div(real, seven)  up = Ceil(sevenths)  steps = Range(naught, up, half)
        negatives = Equal(shape, minus)  chosen = Where(negatives, minus, shape)  grown = Expand(half, chosen)
        rest = Mod(shape, four)  missing = Sub(four, rest)  pads = Concat <axis = 0> (rest, missing)
        pairs = Reshape(pads, square)  turned = Transpose(pairs)  flat = Reshape(turned, minus)
        padded = Pad(x, flat)
    }"""
    constants = {"zero": 0, "four": 4, "minus": [-1], "square": [2, 2]}
    constants |= {name: np.float32(x) for name, x in [("seven", 7), ("naught", 0), ("half", 0.5)]}
    function = assert_agrees(
        from_text(text, **constants), tmp_path, [floats(7, 4)], [floats(15, 1)], [floats(0, 3)]
    )
    assert "measured" not in function.dump()


def test_a_size_that_depends_on_data_works_and_export_names_it(tmp_path):
    text = """g (float[n] x, float[n] durations) => (float[?] picked, float[?] frames) {
        positive = Greater(x, naught)  [find] places = NonZero(positive)  rows = Transpose(places)
        picked = GatherND(x, rows)
        whole = Ceil(durations)  total = ReduceSum <keepdims = 0> (whole)  count = Cast <to = 7> (total)
        steps = Range(zero, count, one)  shape = Unsqueeze(count, first)  halves = Expand(half, shape)
        real = Cast <to = 1> (steps)  frames = Mul(real, halves)
    }"""
    model = from_text(text, naught=np.float32(0), half=np.float32(0.5), zero=0, one=1, first=[0])
    function = assert_agrees(
        model, tmp_path, [floats(9), abs(floats(9))], [-abs(floats(2)), np.zeros(2, np.float32)]
    )
    with pytest.raises(RuntimeError, match="the extent 'nonzero_0' of find depends on the elements"):
        function.export_to(tmp_path, "model")


def test_a_branch_by_a_value_and_one_by_a_constant(tmp_path):
    text = """g (float[n, 1] x, float[m] z) => (float[?] y) {
        width = Shape <start = 1> (x)  is_one = Equal(width, one)
        flat = If(is_one) <then_branch = a () => (float[?] r) { r = Squeeze(x, one) },
                           else_branch = b () => (float[?, ?] s) { s = Identity(x) }>
        total = ReduceSum(flat)  is_positive = Greater(total, naught)
        y = If(is_positive) <then_branch = c () => (float[?] t) { t = Mul(flat, flat) },
                             else_branch = d () => (float[?] u) { u = Neg(z) }>
    }"""
    calls = [[sign * abs(floats(5, 1)), floats(5)] for sign in (1, -1)]
    assert_agrees(from_text(text, one=[1], naught=np.float32(0)), tmp_path, *calls)


def test_branches_may_give_different_shapes(tmp_path):
    text = """g (float[n] x) => (float[?] y) {
        total = ReduceSum(x)  is_positive = Greater(total, naught)
        y = If(is_positive) <then_branch = a () => (float[?] r) { r = Concat <axis = 0> (x, x) },
                             else_branch = b () => (float[?] s) { s = Slice(x, zero, one) }>
    }"""
    model = from_text(text, zero=[0], one=[1], naught=np.float32(0))
    assert_agrees(model, tmp_path, [abs(floats(5))], [-abs(floats(5))], [floats(0)])


def test_branches_of_different_rank_serve_the_usual_sizes_and_refuse_others(tmp_path):
    text = """g (float[b, n] x) => (float[?] y) {
        first = Slice(x, zero, one, one)  width = Shape <start = 1> (first)  is_one = Equal(width, one)
        y = If(is_one) <then_branch = a () => (float[?] r) { r = Squeeze(first, one) },
                        else_branch = b () => (float[?, ?] s) { s = Identity(first) }>
    }"""
    function = assert_agrees(from_text(text, zero=[0], one=[1]), tmp_path, [floats(3, 4)], [floats(2, 1)])
    with pytest.raises(ValueError, match="these sizes take the other branch"):
        function(pl.ones((3, 0)))


def test_a_branch_that_was_only_tried_leaves_no_checks(tmp_path):
    text = """g (float[b, n] x) => (float[?] y) {
        width = Shape <start = 1> (x)  is_one = Equal(width, one)
        y = If(is_one) <then_branch = a () => (float[?] r) { r = Squeeze(x, one) },
                        else_branch = b () => (float[?, ?] s) { s = Neg(x) }>
    }"""
    function = assert_agrees(from_text(text, one=[1]), tmp_path, [floats(3, 4)])
    with pytest.raises(ValueError, match="these sizes take the other branch"):
        function(pl.ones((3, 1)))


def test_a_reversed_slice_from_a_negative_formula(tmp_path):
    text = """g (float[n] x, float[m] z) => (float[?] y) {
        length = Shape(z)  start = Neg(length)  y = Slice(x, start, least, zero, minus)
    }"""
    model = from_text(text, least=[-(2**63)], zero=[0], minus=[-1])
    assert_agrees(model, tmp_path, *([floats(6), floats(m)] for m in (0, 1, 4, 6)))


@pytest.mark.parametrize("node", ["shape = Shape(z)  y = Expand(x, shape)", "y = Add(x, z)"])
def test_a_free_0_that_meets_a_free_1_is_refused(tmp_path, node):
    function = loaded(f"g (float[n] x, float[m] z) => (float[?] y) {{ {node} }}", tmp_path)
    assert function(pl.ones(0), pl.ones(0)).shape == (0,)
    with pytest.raises(ValueError, match="a free extent that is 0 meets only another 0"):
        function(pl.ones(1), pl.ones(0))


def test_formulas_stay_short_through_layers_that_pad_to_a_multiple(tmp_path):
    step = """n{k} = Shape(x{k})  rest{k} = Mod(n{k}, four)  gap{k} = Sub(four, rest{k})
        pad{k} = Mod(gap{k}, four)
        pads{k} = Concat <axis = 0> (zero, pad{k})  padded{k} = Pad(x{k}, pads{k})
        pairs{k} = Reshape(padded{k}, by_two)  x{after} = ReduceMax <keepdims = 0> (pairs{k}, one)\n"""
    text = (
        "g (float[n] x0) => (float[?] x8) {" + "".join(step.format(k=k, after=k + 1) for k in range(8)) + "}"
    )
    model = from_text(text, four=[4], zero=[0], one=[1], by_two=[-1, 2])
    function = assert_agrees(model, tmp_path, [floats(1)], [floats(1000)], [floats(1025)])
    assert str(function.results[0]).count("n +") == 1


def loop(count, condition, goes_on, stacks=True):
    outputs = ", float[?, ?] all" * stacks
    return f"""g (float[n, m] x, int64 limit, bool starts) => (float[?] last{outputs}) {{
        first = Gather(x, zero)  shape = Shape(x)  rows = Gather(shape, zero)
        last{", all" * stacks} = Loop({count}, {condition}, first)
            <body = b (int64 i, bool on, float[?] state)
            => (bool more, float[?] next{", float[?] seen" * stacks}) {{
            start = Unsqueeze(i, axis)  end = Add(start, one)  part = Slice(x, start, end)
            row = Squeeze(part, axis)
            next = Add(state, row)  seen = Mul(next, next)  size = ReduceMax <keepdims = 0> (seen)
            more = {goes_on}
        }}>
    }}"""


@pytest.mark.parametrize("stacks", [False, True])
@pytest.mark.parametrize(
    ("count", "condition", "goes_on", "is_measured"),
    [
        ("rows", "yes", "Identity(on)", False),
        ("limit", "yes", "Identity(on)", True),
        ("limit", "starts", "Less(size, bound)", True),
        ('""', "starts", "Less(size, bound)", True),
    ],
)
def test_loops(tmp_path, count, condition, goes_on, is_measured, stacks):
    model = from_text(
        loop(count, condition, goes_on, stacks), zero=0, one=1, axis=[0], yes=True, bound=np.float32(20)
    )
    calls = [[1 + abs(floats(rows, 3)), np.int64(limit), True] for rows, limit in [(6, 4), (9, 1)]]
    function = assert_agrees(model, tmp_path, *calls)
    assert ("measured" in function.dump()) == (is_measured and stacks)
    if condition == "starts":
        x = calls[0][0]
        np.testing.assert_array_equal(called(function, [x, np.int64(3), False])[0], x[0])


def test_a_loop_whose_shapes_change_is_unrolled(tmp_path):
    text = """g (float[n] x) => (float[?] y, float[?] z) {
        empty = SequenceEmpty()
        y, items = Loop(three, yes, x, empty)
            <body = b (int64 i, bool on, float[?] state, seq(float[?]) list)
            => (bool more, float[?] next, seq(float[?]) longer) {
            more = Identity(on)  twice = Add(state, state)  next = Concat <axis = 0> (state, twice)
            longer = SequenceInsert(list, twice)
        }>
        z = ConcatFromSequence <axis = 0> (items)
    }"""
    assert_agrees(from_text(text, three=3, yes=True), tmp_path, [floats(2)], [floats(5)])


def test_a_scan_in_both_directions(tmp_path):
    text = """g (float[k] first, float[n, k] a, float[k, m] b) => (float[k] last, float[k, ?] all) {
        last, all = Scan(first, a, b) <num_scan_inputs = 2, scan_input_axes = [0, -1],
            scan_input_directions = [0, 1],
            scan_output_axes = [1], scan_output_directions = [1],
            body = s (float[k] state, float[k] p, float[k] q) => (float[k] next, float[k] seen) {
                scaled = Mul(state, p)  next = Add(scaled, q)  seen = Identity(next)
            }>
    }"""
    assert_agrees(from_text(text), tmp_path, [floats(3), floats(7, 3), floats(3, 7)])


def test_functions_take_attributes_and_call_each_other(tmp_path):
    text = """g (float[n] x) => (float[n] y) { [outer] t = local.Twice <slope = 0.5> (x)  y = local.Twice(t) }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Twice <slope: float = 0.25> (x) => (y) { t = local.Leak <a = @slope> (x)
        [second] y = local.Leak <a = @slope> (t) }
        <domain: "local", opset_import: ["": 21]>
        Leak <a> (x) => (y) { [leak] y = LeakyRelu <alpha: float = @a> (x) }"""
    function = loaded(text.replace("<a = @", "<a: float = @"), tmp_path)
    assert function(pl.asarray([-64.0, 3.0])).tolist() == [-1, 3]
    assert "outer/second/leak" in function.explain()


def test_draws_differ_between_calls_nodes_and_steps_unless_they_have_a_seed(tmp_path):
    text = """g (float[n] x) => (float[n] a, float[n] b, float[n] seeded, float[2, n] steps) {
        a = RandomNormalLike(x)  b = RandomNormalLike(x)
        seeded = RandomUniformLike <seed = 3.0, low = 4.0, high = 5.0> (x)
        steps = Loop(two, "") <body = s (int64 i, bool on) => (bool more, float[n] r) { more = Identity(on)
        r = RandomNormalLike(x) }>
    }"""
    function, x = loaded(text, tmp_path, two=2), pl.zeros(4000)
    assert function.takes_random_key and len(function.parameters) == 1
    (a, b, seeded, steps), (again, _, same, _) = function(x), function(x)
    assert np.abs(np.corrcoef(np.asarray(pl.stack([a, b, again, *steps]))) - np.eye(5)).max() < 0.08
    assert abs(a.std().item() - 1) < 0.05
    assert pl.array_equal(seeded, same) and 4 <= seeded.min().item() < seeded.max().item() <= 5
    key = pl.random_key(5)
    assert pl.array_equal(function(x, key)[0], function(x, plait_random_key=key)[0])
    assert not loaded("g (float[n] x) => (float[n] y) { y = Dropout(x) }", tmp_path).takes_random_key
