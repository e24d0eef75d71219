"""Functions inside traces, loops and transformations, and the extents that their calls measure."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plait as pl

VECTOR = pl.Spec(pl.float32, ("n",))


def as_pickled(function):
    return pickle.loads(pickle.dumps(function))


@pytest.mark.parametrize("restored", [lambda f: f, as_pickled])
def test_a_function_is_called_differentiated_and_mapped(restored):
    def body(tree):
        return {"y": pl.sum(pl.relu(tree["x"]) + tree["x"] ** 3)}

    traced, x = restored(pl.trace(body, [{"x": VECTOR}])), pl.asarray([0.0, 2.0])

    def f(x):
        return traced({"x": x})["y"]

    assert pl.trace(lambda x: f(x) + f(2 * x), [VECTOR])(x).item() == 78
    assert_allclose(pl.vmap(pl.grad(f))(pl.stack([x, -x])), [[0, 13], [0, 12]])
    assert_allclose(pl.jvp(f, (x,), (pl.ones(2),))[1], 13)
    assert_allclose(pl.hessian(f)(x), [[0, 0], [0, 12]])
    assert_allclose(pl.grad(pl.remat(f))(x), [0, 13])


def test_a_named_size_may_be_an_extent_or_a_counter():
    pick, x = pl.trace(lambda x: x[pl.Extent("at")], [VECTOR]), pl.asarray([1.0, 2.0, 3.0])
    assert pl.trace(lambda x: pick(x, at=x.shape[0] - 1), [VECTOR])(x).item() == 3
    assert pl.fori_loop(0, 3, lambda i, s: 10 * s + pick(x, at=2 - i), pl.zeros(())).item() == 321
    for wrong in ["n", 1.5]:
        with pytest.raises(TypeError, match="is an integer"):
            pick(x, at=wrong)


def test_a_custom_gradient_outlives_its_trace_but_not_a_pickle():
    def body(x):
        return pl.custom_gradient(pl.round, lambda inputs, outputs, cotangent: (3 * cotangent,))(x).sum()

    f = pl.trace(body, [VECTOR])
    assert_allclose(pl.grad(f)(pl.ones(2)), [3, 3])
    with pytest.raises(RuntimeError, match="functions_test.py.*no gradient goes through 'custom_gradient'"):
        pl.grad(as_pickled(f))(pl.ones(2))


def test_a_pickle_of_the_last_release_runs_and_is_called_but_has_no_gradient():
    f = pickle.loads((Path(__file__).parent / "files" / "function_0.2.0.pickle").read_bytes())
    x, picks = pl.asarray([[1.0, 2.0], [3.0, -4.0]]), pl.asarray([0, -1])

    def call(x):
        return f({"x": x}, picks, t0=1)

    # Its sizes have the names of counters.
    looped = pl.trace(lambda x: pl.fori_loop(0, pl.Extent("t0"), lambda i, s: call(s)["y"][:, :2], x), [x])
    for result in [call(x), pl.trace(call, [x])(x)]:
        assert result["y"].tolist() == [[2.25, 0, 0], [15, 0, 41.25]]
        assert result["shifted"].tolist() == [[2, 0, 5.5]]
    assert as_pickled(looped)(x, t0=1).tolist() == [[2.25, 0], [15, 0]]
    with pytest.raises(RuntimeError, match="does not say where gradients stop"):
        pl.grad(lambda x: call(x)["y"].sum())(x)


def test_masks_and_unique_values_are_traced():
    def body(x):
        y = x * 1
        y[x < 0] += x[x < 0]
        return y, x[x > 0], pl.unique_counts(x).counts, pl.repeat(x, (x > 0).astype(pl.int64) * 2)

    f = as_pickled(pl.trace(body, [VECTOR]))
    for a in [np.float32([2, -1, 0, 2, 5]), np.float32([-3]), np.float32([])]:
        expected = (
            np.where(a < 0, 2 * a, a),
            a[a > 0],
            np.unique(a, return_counts=True)[1],
            a[a > 0].repeat(2),
        )
        for found, wanted in zip(f(pl.asarray(a)), expected, strict=True):
            assert_array_equal(found, wanted)
