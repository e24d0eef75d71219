"""Computing with named extents, and the rest of what an importer needs of a trace."""

import pickle

import numpy as np
import pytest

import plait as pl

VECTOR = pl.Spec(pl.float32, ("n",))


def formula(random, depth, xp, n, m):
    """An integer tensor of rank 0 from two sizes. NumPy and plait draw the same one."""

    def part():
        return formula(random, depth - 1, xp, n, m)

    def constant(*choices):
        return choices[random.integers(len(choices))]

    def whole(x):
        return xp.astype(x, xp.int64)

    def real():
        return xp.astype(part(), constant(xp.float32, xp.float64))

    if depth == 0:
        return xp.full((), constant(n, m, n, m, 1, 5, -3), dtype=xp.int64)
    return constant(
        lambda: part() + part(),
        lambda: part() - part(),
        lambda: part() * constant(-2, 3, m),
        lambda: part() // constant(-3, 2, 7),
        lambda: part() % constant(-3, 4),
        lambda: abs(-part()),
        lambda: xp.maximum(part(), part()),
        lambda: xp.minimum(part(), part()),
        lambda: xp.where((part() < part()) | ~(part() != part()), part(), part()),
        lambda: whole((part() >= 2) ^ (xp.astype(part(), xp.bool) & (part() == 5))),
        lambda: whole(constant(xp.floor, xp.ceil, xp.trunc, xp.positive)(real() / constant(2, 7, 2.5))),
        lambda: whole(real() * constant(0.5, -1.25) + 0.5),
        lambda: whole(xp.astype(part(), xp.int32)),
        lambda: constant(xp.sum, xp.max, xp.min)(xp.stack([part(), part()])),
        lambda: xp.reshape(xp.stack([part(), part(), part(), part()]), (2, 2)).T[::-1][0, 1],
        lambda: xp.take(xp.concat([xp.arange(3), part()[None]]), xp.asarray([constant(-1, 1)]))[0],
    )()


@pytest.mark.parametrize("seed", range(150))
def test_a_formula_folds_to_what_kernels_would_compute(seed):
    def body(x):
        (folded,) = pl.known_extents(formula(np.random.default_rng(seed), 2, pl, *x.shape))
        return pl.full((), folded, dtype=pl.int64) + pl.zeros(x.shape, dtype=pl.int64).sum()

    function = pl.trace(body, [pl.Spec(pl.float32, ("n", "m"))])
    for n, m in [(0, 0), (1, 5), (5, 1), (14, 21), (2, 2), (33, 4)]:
        assert function(pl.zeros((n, m))).item() == formula(np.random.default_rng(seed), 2, np, n, m)


def test_what_would_be_rounded_is_measured():
    def body(x):
        length = pl.floor(pl.full((), x.shape[0], dtype=pl.float32) * 0.7).astype(int)
        assert pl.known_extents(length) == (None,)
        return pl.zeros(pl.as_extents(length))

    assert pl.trace(body, [VECTOR])(pl.zeros(10)).shape == (int(np.float32(10) * np.float32(0.7)),)


def test_a_size_that_would_wrap_around_is_refused():
    function = pl.trace(lambda x: pl.zeros(pl.as_extents(pl.full((), x.shape[0]).astype(pl.uint8))), [VECTOR])
    assert function(pl.zeros(255)).shape == (255,)
    with pytest.raises(ValueError, match="too large for the dtype that it is computed in, with n = 256"):
        function(pl.zeros(256))


def test_an_element_is_measured_once():
    def body(x):
        count = (x > 0).sum()
        rows, columns, same = pl.as_extents(pl.stack([count, pl.full((), x.shape[0]), count]))
        assert columns == x.shape[0] and same == rows and pl.as_extents(2 * count + 1) == (2 * rows + 1,)
        return pl.ones((rows, columns)), pl.ones((0, rows))

    function = pl.trace(body, [VECTOR])
    assert function.dump().count("= measure") == 1
    for each in [function, pickle.loads(pickle.dumps(function))]:
        assert [y.shape for y in each(pl.asarray([1.0, -1, 2]))] == [(2, 3), (0, 2)]


def test_offsets_from_one_unknown_have_a_difference():
    def body(i, j):
        assert pl.known_extents(pl.stack([(i + 5) - (i - 1), i - j, 1 - i - i])) == (6, None, None)
        return i

    pl.trace(body, [pl.Spec(int, ())] * 2)


def test_outside_a_trace_the_elements_are_read():
    assert pl.as_extents(pl.sqrt(pl.asarray([[4.0], [81.0]])).astype(int) - 3) == (-1, 6)
    with pytest.raises(TypeError, match="extents are integers"):
        pl.as_extents(pl.ones(2))
    with pytest.raises(ValueError, match="up to 1024"):
        pl.as_extents(pl.arange(1025))
    with pytest.raises(IndexError):
        pl.as_extents(pl.arange(3)[pl.asarray([3])])


def test_requirements_are_checked_by_calls_and_known_afterwards():
    def body(x, y):
        (n,), (m,) = x.shape, y.shape
        assert not pl.is_always_at_least(n, 3) and pl.is_always_at_least(n, pl.min_extent(n, 9))
        pl.require_at_least(n, 4, "x is short")
        assert pl.is_always_at_least(n, 3) and pl.max_extent(n, 2) == n
        pl.require_equal(m, n % 3, "y does not fit")
        return x

    function = pl.trace(body, [VECTOR, pl.Spec(pl.float32, ("m",))])
    assert function(pl.ones(5), pl.ones(2)).shape == (5,)
    for sizes, message in [((3, 0), "x is short"), ((5, 1), "y does not fit"), ((4, 2), "y does not fit")]:
        with pytest.raises(ValueError, match=message):
            function(*map(pl.ones, sizes))
    with pytest.raises(ValueError, match="now"):
        pl.require_equal(2, 3, "now")


def test_an_extent_has_a_value_if_all_names_are_one_size():
    def body(x, y):
        assert pl.extent_if_all(x.shape[0] // 3 + 2 * y.shape[0], 10) == 23
        return x

    pl.trace(body, [VECTOR, pl.Spec(pl.float32, ("m",))])
    assert pl.extent_if_all(7, 10) == 7


def test_ops_and_errors_can_be_attributed_to_another_place():
    with pl.attributed_to("model.py", 41):
        with pl.attributed_to("model.bin", 7, "first layer"):
            x = pl.exp(pl.ones(9).eval())
        with pytest.raises(ValueError, match="^model.py:41: add"):
            x + pl.ones(2)
        x = pl.sin(x)
    assert all(place in pl.explain(pl.cos(x)) for place in ["first layer", "model.py:41", "sizes_test.py:"])


def test_results_keep_their_names_in_a_graph_file():
    plain = pl.trace(lambda x: (x + pl.asarray([1.0, 2]), x.sum()), [pl.ones(2)])
    function = pl.Function.parse(plain.with_result_names(["moved", "total"]).dump())
    assert [(each.name, each.shape) for each in function.results] == [("moved", (2,)), ("total", ())]
    assert function.with_result_names(["a", "b"])(pl.ones(2))[0].tolist() == [2, 3]
    for names, message in [(["a"], "1 names for 2"), (["a", "a"], "two results"), (["a", "b c"], "letters")]:
        with pytest.raises(RuntimeError, match=message):
            plain.with_result_names(names)
    with pytest.raises(RuntimeError, match="one name for each output"):
        pl.Function.parse(plain.dump() + "results a\n")


def test_a_key_that_is_left_out_comes_from_the_generator():
    key = pl.Spec(pl.uint64, (), name="plait_random_key")
    function = pl.trace(lambda x, key: x["a"] + pl.rand(3, key=key), [{"a": pl.ones(3)}, key])
    pl.manual_seed(4)
    expected = [pl.rand(3), pl.rand(3)]
    pl.manual_seed(4)
    assert all(pl.array_equal(function({"a": pl.zeros(3)}), each) for each in expected)


def test_a_misaligned_argument_is_read_where_it_lies():
    memory = bytearray(4 * 4096 + 1)
    values = np.frombuffer(memory, np.float32, offset=1).reshape(64, 64)
    values[:] = np.random.default_rng(0).integers(-4, 5, (64, 64))
    function = pl.trace(lambda w, ids: (w[ids] @ w).sum(0), [pl.ones((64, 64)), pl.arange(20)])
    allocated = []
    for w in [pl.asarray(values), pl.asarray(values, copy=False)]:
        before = pl.counters()["bytes_allocated"]
        assert function(w, pl.arange(20)).tolist() == (values[:20] @ values).sum(0).tolist()
        allocated.append(pl.counters()["bytes_allocated"] - before)
    assert allocated[0] == allocated[1]
