"""The generated kernels for batches of small matrices, which linalg_test.py reaches too."""

import numpy as np
import pytest
from linalg_test import assert_near, assert_orthonormal, values
from matrices import adjoint, conditioned, gaussian, given, hermitian

import plait as pl
from plait import linalg

ROUTINES = {
    "solve": lambda a: linalg.solve(a, a[..., :2]),
    "solve_triangular": lambda a: linalg.solve_triangular(a, a, upper=False),
    **{
        name: getattr(linalg, name)
        for name in ("inv", "det", "slogdet", "cholesky", "qr", "eigh", "eigvalsh")
    },
}


def results_of(name, a):
    results = ROUTINES[name](a)
    return values(results if isinstance(results, tuple) else [results])


@pytest.mark.parametrize("name", ROUTINES)
def test_a_result_does_not_depend_on_the_other_lanes(name):
    a = hermitian(np.random.default_rng(0), (41, 4, 4), np.float32, 1000)
    a[40], a[39] = np.eye(4), np.diag([2, 1, 1, 2])
    together = results_of(name, given(a))
    for part in (slice(40, None), slice(36, None), slice(None, None, -2)):
        for some, whole in zip(results_of(name, given(a)[part]), together, strict=True):
            assert some.tobytes() == whole[part].tobytes()


@pytest.mark.parametrize("name", ROUTINES)
def test_each_routine_is_one_kernel_with_no_library(name):
    function = pl.trace(ROUTINES[name], [pl.Spec("float32", ["count", 3, 3])])
    assert "LAPACK" not in function.explain()
    a = given(hermitian(np.random.default_rng(0), (1000, 3, 3), np.float32, 10))
    before = pl.counters()["kernels_launched"]
    function(a)
    assert pl.counters()["kernels_launched"] - before == 1


@pytest.mark.parametrize(
    ("n", "dtype"), [(2, np.complex64), (4, np.float64), (5, np.complex128), (7, np.float32)]
)
def test_pivots_and_scales_of_every_kind(n, dtype):
    rng, info = np.random.default_rng(n), np.finfo(dtype)
    # Permutations with a little noise have tiny leading elements, where elimination with no pivots fails.
    shuffled = np.eye(n)[rng.permuted(np.tile(np.arange(n), (50, 1)), axis=1)]
    near = (shuffled + info.eps * gaussian(rng, (50, n, n), dtype)).astype(dtype)
    assert_near(linalg.inv(given(near)), adjoint(shuffled).astype(dtype), room=4)
    assert_near(linalg.det(given(near)), np.linalg.det(near), room=4)
    a = gaussian(rng, (50, n, n), dtype)
    for scale in (info.max / 64, info.tiny * 1024):
        q, r = values(linalg.qr(given(a * scale)))
        assert_near(q @ (r / scale), a)
        w, v = values(linalg.eigh(given((a + adjoint(a)) * scale)))
        assert_near((a + adjoint(a)) @ v, v * (w / scale)[..., None, :], scale=n)
        assert_orthonormal(v)


def test_small_eigenvalues_of_a_graded_matrix_keep_their_digits():
    grades = np.array([1e-12, 1, 1e-6, 1e-18])
    a = (np.eye(4) + 0.25) * np.sqrt(np.outer(grades, grades))
    order = np.argsort(-grades)
    pivots = np.diag(np.linalg.cholesky(a[np.ix_(order, order)])) ** 2  # each is within 1e-6 of an eigenvalue
    np.testing.assert_allclose(linalg.eigvalsh(given(a)), pivots[::-1], rtol=1e-5)


def test_equal_rows_are_singular():
    a = gaussian(np.random.default_rng(0), (100, 5, 5), np.float32)
    a[:, 3] = a[:, 1]
    assert not np.asarray(linalg.det(given(a))).any()
    with pytest.raises(linalg.LinAlgError):
        linalg.inv(given(a[:1]))


@pytest.mark.parametrize("batch", [(), (5,)])
def test_many_right_hand_sides_run_across_the_lanes(batch):
    rng = np.random.default_rng(0)
    a, points = conditioned(rng, (*batch, 3, 3), np.float64, 10), gaussian(rng, (1001, 3), np.float64)
    for b in (given(points).T, given(points.T.copy())):
        assert_near(linalg.solve(given(a), b), np.linalg.solve(a, points.T), room=10)
    assert "LAPACK" not in pl.trace(linalg.solve, [given(a), pl.Spec("float64", [3, "k"])]).explain()
