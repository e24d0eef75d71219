"""Loops and branches on Python's containers, numbers and mutable tensors."""

from collections import namedtuple

import numpy as np
import pytest

import plait as pl


def test_a_state_keeps_its_structure():
    point = namedtuple("point", "x v")

    def step(i, state):
        return {"steps": state["steps"] + i, "at": point(state["at"].x + state["at"].v, 1), "spare": None}

    last = pl.fori_loop(0, 4, step, {"at": point(0.0, np.float32(3)), "spare": None, "steps": 0})
    assert (float(last["at"].x), float(last["at"].v), int(last["steps"]), last["spare"]) == (6, 1, 6, None)


def test_a_scan_takes_and_stacks_containers():
    xs = {"a": pl.arange(3), "b": pl.asarray([[1, 2], [3, 4], [5, 6]])}
    total, ys = pl.scan(lambda s, x: (s + x["a"], [x["b"] * s, None]), 1, xs, reverse=True)
    assert (int(total), ys[0].tolist(), ys[1]) == (4, [[4, 8], [9, 12], [5, 6]], None)
    assert pl.scan(lambda s, _: (2 * s, s), 1, length=4)[1].tolist() == [1, 2, 4, 8]


def test_a_body_owns_its_state():
    def factor(k, a):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]
        return a

    matrix = np.random.default_rng(0).standard_normal((20, 20)) + 20 * np.eye(20)
    given = pl.asarray(matrix)
    traced = pl.trace(lambda a: pl.fori_loop(0, a.shape[0], factor, a), [pl.Spec(pl.float64, ("n", "n"))])
    for lu in map(np.asarray, (pl.fori_loop(0, 20, factor, given), traced(given))):
        np.testing.assert_allclose((np.tril(lu, -1) + np.eye(20)) @ np.triu(lu), matrix, atol=1e-12)
    np.testing.assert_array_equal(given, matrix)


def test_a_body_may_not_write_to_what_it_captures():
    out = pl.zeros(3)

    def step(i, state):
        out[i] = state
        return state

    with pytest.raises(RuntimeError, match="loop's state"):
        pl.fori_loop(0, 3, step, 1.0)
    assert out.tolist() == [0, 0, 0]


def test_a_condition_may_not_write_to_the_state():
    def goes_on(state):
        state += 1
        return state < 5

    with pytest.raises(RuntimeError, match="is updated"):
        pl.while_loop(goes_on, lambda state: 2 * state, pl.zeros(1))


def test_a_triangle_of_named_size_has_a_gradient():
    def nest(x):
        def row(i, total):
            return pl.fori_loop(0, x.shape[0] - 1 - i, lambda j, product: product * x[j], total)

        return pl.fori_loop(0, x.shape[0], row, 1.0)

    gradient = pl.trace(pl.grad(nest), [pl.Spec(pl.float32, ("n",))])
    assert gradient(pl.asarray([2.0, 3.0, 5.0])).tolist() == [12, 4, 0]


@pytest.mark.parametrize("length", [3, 17])
def test_a_plain_loop_whose_steps_differ_in_structure(length):
    def run(xp):
        a = xp.arange(length)
        b, c = a + 1, xp.zeros_like(a)
        for i in range(100):
            a = (xp.roll(b, i) - a[b % length]) % 1009
            if i % 2:
                a, b, c = b, c, a
        return a.tolist()

    assert run(pl) == run(np)


def test_a_branch_may_give_numbers():
    x = pl.asarray([2.0, -3.0], dtype=pl.float64)
    assert [float(pl.cond(v > 0, pl.sqrt, lambda _: 0, v)) for v in x] == [np.sqrt(2), 0]
    assert pl.cond(False, lambda: (1, x), lambda: (2, -x))[1].tolist() == [-2, 3]


def test_a_key_for_each_step_gives_new_numbers():
    keys = pl.split_key(pl.random_key(1), 5)
    draws = pl.scan(lambda s, key: (s, pl.randn(3, key=key)), None, keys)[1]
    assert draws.tolist() == [pl.randn(3, key=key).tolist() for key in keys]


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "must return it", lambda: pl.fori_loop(0, 3, lambda i, s: None, 1)),
        (TypeError, "tuple of 2, not of 1", lambda: pl.fori_loop(0, 3, lambda i, s: s[:1], (1, 2))),
        (TypeError, r"state\[1\] must be a tensor", lambda: pl.fori_loop(0, 3, lambda i, s: s, (1, "2"))),
        (TypeError, "bound must be an integer", lambda: pl.fori_loop(0, 2.5, lambda i, s: s, 1)),
        (TypeError, "must return a pair", lambda: pl.scan(lambda s, x: s + x, 0, pl.arange(2))),
        (TypeError, "must return a tensor", lambda: pl.while_loop(lambda s: True, lambda s: s, 1)),
        (
            TypeError,
            r"control_flow_test.py:\d+.*from i64\[\] to f32",
            lambda: pl.fori_loop(0, 3, lambda i, s: s / 2, 1),
        ),
        (
            IndexError,
            "formula of the counters",
            lambda: pl.fori_loop(0, 3, lambda i, s: pl.arange(5)[:s].sum(), 1),
        ),
    ],
)
def test_mistakes_are_named(error, words, call):
    with pytest.raises(error, match=words):
        call()


def test_a_counter_that_may_be_negative_is_a_formula():
    x = pl.asarray([1.0, 2.0, 3.0])
    window = pl.fori_loop(0, 3, lambda i, s: pl.fori_loop(-i, i, lambda j, s: s + x[j:].sum(), s), 0.0)
    assert window.item() == 28

    def backwards(x):
        n = x.shape[0]
        return pl.fori_loop(0, n, lambda i, s: 2 * s + x[n - 1 - i], 0.0)

    traced = pl.trace(backwards, [pl.Spec(pl.float32, ("n",))])
    assert [traced(x).item(), traced(pl.zeros(0)).item()] == [17, 0]


def test_a_body_may_write_to_a_slice_that_is_empty_at_most_sizes():
    def f(x):
        def body(i, w):
            w[x.shape[0] :] *= 2 * x.sum()
            return w + 1

        return pl.fori_loop(0, x.shape[0], body, pl.ones(2))

    traced = pl.trace(f, [pl.Spec(pl.float32, ("n",))])
    assert [traced(pl.ones(n)).tolist() for n in (0, 1, 3)] == [[1, 1], [2, 3], [4, 4]]
