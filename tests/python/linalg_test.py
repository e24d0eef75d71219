"""linalg's values: against array-api-strict, NumPy and SciPy, and by residuals."""

import inspect
import itertools
import pickle

import array_api_strict as strict
import numpy as np
import pytest
import scipy.linalg
from matrices import DTYPES, LAYOUTS, adjoint, conditioned, gaussian, given, hermitian, tolerance_for

import plait as pl
from plait import linalg

# Both sides of the largest generated kernel, and enough rows for LAPACK's blocked code.
SQUARES = [((), 1), ((5,), 2), ((37,), 3), ((2, 3), 6), ((3,), 8), ((2,), 9), ((), 70)]
RECTANGLES = [
    ((), 1, 1),
    ((19,), 3, 3),
    ((2, 2), 5, 3),
    ((3,), 2, 6),
    ((2,), 12, 9),
    ((), 40, 70),
    ((), 90, 20),
]

every_dtype = pytest.mark.parametrize("dtype", DTYPES)


def cases(shapes, dtype):
    """Each shape comes with a generator and a layout. The dtypes take different layouts."""
    layouts = itertools.islice(itertools.cycle(LAYOUTS), DTYPES.index(dtype), None)
    for seed, (shape, layout) in enumerate(zip(shapes, layouts, strict=False)):
        yield np.random.default_rng(seed), lambda a, layout=layout: given(a, layout), *shape


def values(results):
    return [np.asarray(each) for each in results]


def assert_near(found, wanted, scale=None, room=1.0):
    """To within a few roundings of the largest element, or of `scale`, for each row."""
    found, wanted = np.asarray(found), np.asarray(wanted)
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    if found.size:
        scale = np.abs(wanted).max() if scale is None else scale
        assert np.abs(found - wanted).max() <= room * tolerance_for(found) * scale


def assert_orthonormal(columns):
    products = adjoint(columns) @ columns
    assert_near(products, np.broadcast_to(np.eye(columns.shape[-1], dtype=columns.dtype), products.shape))


def test_it_has_the_standards_functions_with_their_keywords():
    for name in [*strict.linalg.__all__, "eig", "eigvals"]:
        found = inspect.signature(getattr(linalg, name)).parameters
        for wanted in inspect.signature(getattr(strict.linalg, name)).parameters.values():
            if wanted.kind is wanted.KEYWORD_ONLY:
                assert found[wanted.name].default == wanted.default, name
    assert pl.zeros(1).__array_namespace__().linalg is linalg


@every_dtype
def test_solvers_and_determinants_agree_with_numpy(dtype):
    for rng, lay, batch, n in cases(SQUARES, dtype):
        a = conditioned(rng, (*batch, n, n), dtype, 10)
        for b in [gaussian(rng, (n,), dtype), gaussian(rng, (*batch, n, 2), dtype)]:
            assert_near(linalg.solve(lay(a), lay(b)), np.linalg.solve(a, b), room=10)
        assert_near(linalg.inv(lay(a)), np.linalg.inv(a), room=10)
        a *= 3  # so that a large determinant stays in range
        assert_near(linalg.det(lay(a)), np.linalg.det(a), room=10 * n)
        for found, wanted in zip(linalg.slogdet(lay(a)), np.linalg.slogdet(a), strict=True):
            assert_near(found, wanted, scale=n, room=10)


@every_dtype
@pytest.mark.parametrize("upper", [False, True])
def test_only_one_triangle_is_read(dtype, upper):
    for rng, lay, batch, n in cases(SQUARES, dtype):
        a, b = hermitian(rng, (*batch, n, n), dtype, 10), gaussian(rng, (*batch, n, 3), dtype)
        half = np.where(np.tri(n, dtype=bool).T if upper else np.tri(n, dtype=bool), a, np.nan).astype(dtype)
        factor = np.asarray(linalg.cholesky(lay(half), upper=upper))
        assert_near(factor, np.linalg.cholesky(a, upper=upper), room=10)
        assert not np.any(np.tril(factor, -1) if upper else np.triu(factor, 1))
        wanted = scipy.linalg.solve_triangular(a, b, lower=not upper)
        assert_near(linalg.solve_triangular(lay(half), lay(b), upper=upper), wanted, room=10)
        if not upper:
            assert_near(linalg.eigvalsh(lay(half)), np.linalg.eigvalsh(a), room=n)
            assert_near(linalg.eigh(lay(half)).eigenvalues, np.linalg.eigvalsh(a), room=n)


@every_dtype
@pytest.mark.parametrize("is_ill", [False, True])
def test_residuals_of_square_matrices_are_small_however_they_are_conditioned(dtype, is_ill):
    condition = 0.01 / np.finfo(dtype).eps if is_ill else 10
    for rng, lay, batch, n in cases(SQUARES, dtype):
        a, b = conditioned(rng, (*batch, n, n), dtype, condition), gaussian(rng, (*batch, n, 2), dtype)
        x = np.asarray(linalg.solve(lay(a), lay(b)))
        assert_near(a @ x, b, scale=np.abs(x).max(), room=n)
        x = np.asarray(linalg.inv(lay(a)))
        assert_near(a @ x, np.broadcast_to(np.eye(n, dtype=dtype), a.shape), scale=np.abs(x).max())

        w, v = values(linalg.eig(lay(a)))
        assert_near(a @ v, v * w[..., None, :], scale=1)
        assert_near(np.linalg.norm(v, axis=-2), np.ones_like(w.real), room=n)
        assert_near(np.asarray(linalg.eigvals(lay(a))).sum(-1), w.sum(-1), scale=n)

        a = hermitian(rng, (*batch, n, n), dtype, condition)
        lower = np.asarray(linalg.cholesky(lay(a)))
        assert_near(lower @ adjoint(lower), a)
        w, v = values(linalg.eigh(lay(a)))
        assert_near(a @ v, v * w[..., None, :], scale=1)
        assert_orthonormal(v)
        assert np.all(np.diff(w) >= 0)


@every_dtype
@pytest.mark.parametrize("is_full", [False, True])
def test_qr_and_svd_by_their_residuals(dtype, is_full):
    for rng, lay, batch, m, n in cases(RECTANGLES, dtype):
        for condition in [10, 1 / np.finfo(dtype).eps ** 2]:
            a = conditioned(rng, (*batch, m, n), dtype, condition)
            mode = "complete" if is_full else "reduced"
            q, r = values(linalg.qr(lay(a), mode=mode))
            assert_near(q @ r, a, scale=1)
            assert_orthonormal(q)
            assert not np.any(np.tril(r, -1))
            if condition == 10:
                assert_near(r, np.linalg.qr(a, mode=mode).R, room=10)

            u, s, vh = values(linalg.svd(lay(a), full_matrices=is_full))
            wanted = np.linalg.svd(a, full_matrices=is_full)
            assert (u.shape, vh.shape) == (wanted.U.shape, wanted.Vh.shape)
            assert_near(u[..., : min(m, n)] * s[..., None, :] @ vh[..., : min(m, n), :], a, scale=1)
            assert_orthonormal(u)
            assert_orthonormal(adjoint(vh))
            assert_near(s, wanted.S)
            assert_near(linalg.svdvals(lay(a)), wanted.S)


@every_dtype
@pytest.mark.parametrize(("m", "n", "rank"), [(7, 4, 4), (4, 7, 4), (6, 6, 3), (30, 12, 5), (3, 2, 0)])
def test_least_squares_agree_with_numpy_at_any_rank(dtype, m, n, rank):
    rng = np.random.default_rng(m)
    left, right = (rng.integers(-2, 3, shape) for shape in [(2, m, rank), (2, rank, n)])
    a = ((left + 7 * np.eye(m, rank)) @ (right + 7 * np.eye(rank, n)) * gaussian(rng, (), dtype)).astype(
        dtype
    )
    b = gaussian(rng, (m, 2), dtype)
    assert linalg.matrix_rank(given(a)).tolist() == [rank, rank]
    assert_near(linalg.pinv(given(a)), np.linalg.pinv(a, rtol=None), room=100)
    x, residuals, ranks, s = values(linalg.lstsq(given(a), given(b)))
    for k in range(2):
        wanted = np.linalg.lstsq(a[k], b, rcond=1e-5)
        assert_near(x[k], wanted[0], room=100)
        assert_near(residuals[k], (abs(b - a[k] @ wanted[0]) ** 2).sum(0), scale=m, room=100)
        assert_near(s[k], wanted[3])
        assert ranks[k] == rank
    assert_near(linalg.lstsq(given(a[0]), given(b[:, 0])).solution, x[0, :, 0], room=100)


def test_a_tolerance_may_differ_from_matrix_to_matrix():
    a = np.broadcast_to(np.diag([1, 1e-2, 1e-4]), (3, 3, 3))
    rtol = np.array([0.1, 1e-3, 0])
    assert linalg.matrix_rank(given(a), rtol=given(rtol)).tolist() == [1, 2, 3]
    assert linalg.matrix_rank(given(a), rtol=1e-3).tolist() == [2, 2, 2]
    assert_near(linalg.pinv(given(a), rtol=given(rtol)), np.linalg.pinv(a, rtol=rtol))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_norms_agree_with_numpy(dtype):
    a = gaussian(np.random.default_rng(0), (3, 4, 5), dtype)
    a[0, 0, 0] = 0
    x = given(a, "transposed")
    axes = itertools.cycle([None, 1, (0, 2), -1, (2, 1, 0)])
    for order, axis in zip([2, 1, 0, np.inf, -np.inf, 3, 0.5, -1, -2.5], axes, strict=False):
        keywords = {"ord": order, "axis": axis, "keepdims": order > 1}
        with np.errstate(divide="ignore"):
            wanted = np.linalg.vector_norm(a, **keywords).astype(a.real.dtype)
        assert_near(linalg.vector_norm(x, **keywords), wanted, room=4)
    for order in ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]:
        assert_near(linalg.matrix_norm(x, ord=order), np.linalg.matrix_norm(a, ord=order))
        assert_near(linalg.norm(x, order, (2, 0), True), np.linalg.norm(a, order, (2, 0), True))
    for part, arguments in [(a, ()), (a[0], (1,)), (a[0, 1], (3,)), (a, (None, 1)), (a, (None, (0, 1)))]:
        assert_near(linalg.norm(given(part), *arguments), np.linalg.norm(part, *arguments))


@pytest.mark.parametrize("dtype", [np.int16, np.int64, np.float64, np.complex64])
def test_products_agree_with_the_standard(dtype):
    rng = np.random.default_rng(0)

    def check(name, *shapes, plain=(), **keywords):
        arrays = [gaussian(rng, shape, dtype) for shape in shapes]
        wanted = getattr(strict.linalg, name)(*map(strict.asarray, arrays), *plain, **keywords)
        assert_near(
            getattr(linalg, name)(*map(given, arrays), *plain, **keywords), np.from_dlpack(wanted), room=4
        )

    check("outer", (4,), (3,))
    check("cross", (5, 1, 3), (2, 3))
    check("cross", (3, 4), (2, 3, 1), axis=-2)
    check("vecdot", (2, 4), (4,))
    check("matrix_transpose", (2, 3, 4))
    for offset in [0, 1, -2, 9]:
        check("trace", (2, 3, 4), offset=offset)
        check("diagonal", (2, 3, 4), offset=offset)
    for power in [0, 1, 2, 5] if np.dtype(dtype).kind != "i" else []:
        check("matrix_power", (2, 3, 3), plain=[power])


def test_numpys_own_spellings():
    a = conditioned(np.random.default_rng(0), (2, 3, 3), np.float64, 3)
    assert_near(linalg.matrix_power(given(a), -3), np.linalg.matrix_power(a, -3), room=10)
    assert linalg.matrix_power(pl.asarray([[1, 1], [1, 0]]), 90)[0, 1].item() == 2880067194370816120
    assert_near(pl.outer(given(a), given(a[0])), np.outer(a, a[0]))
    assert_near(pl.cross(given(a), given(a[::-1]), axis=1), np.cross(a, a[::-1], axis=1))
    assert linalg.trace(pl.ones((200, 200), dtype=pl.int8), dtype=pl.int8).item() == 200 - 256


@pytest.mark.parametrize("n", [3, 20])
def test_batches_broadcast(n):
    rng = np.random.default_rng(n)
    for of_a, of_b in [((), (5,)), ((5,), ()), ((4, 1), (3,)), ((1, 3), (4, 1))]:
        a, b = conditioned(rng, (*of_a, n, n), np.float64, 10), gaussian(rng, (*of_b, n, 2), np.float64)
        assert_near(linalg.solve(given(a), given(b)), np.linalg.solve(a, b), room=10)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (0, 3, 3), (3, 0), (2, 0, 3)])
def test_empty_matrices_give_what_numpy_does(shape, dtype):
    a = np.zeros(shape, dtype)
    calls = [("svd", {}), ("svdvals", {}), ("qr", {}), ("qr", {"mode": "complete"}), ("pinv", {})]
    calls += [("matrix_norm", {"ord": order}) for order in ["fro", "nuc", 1, 2]]
    if shape[-1] == shape[-2]:
        calls += [(name, {}) for name in ["inv", "cholesky", "det", "slogdet", "eigh", "eigvalsh"]]
        assert linalg.solve(given(a), given(a)).shape == shape
        assert linalg.eig(given(a)).eigenvalues.shape == shape[:-1]
    for name, keywords in calls:
        found, wanted = (getattr(xp, name)(x, **keywords) for xp, x in [(linalg, given(a)), (np.linalg, a)])
        for one, other in zip(found, wanted, strict=True) if isinstance(found, tuple) else [(found, wanted)]:
            np.testing.assert_array_equal(np.asarray(one), other, strict=True)
    assert not np.any(np.asarray(linalg.matrix_rank(given(a))))


def test_dtypes():
    whole = pl.asarray([[2, 1], [1, 3]])
    assert linalg.inv(whole).dtype == linalg.norm(whole).dtype == pl.float32
    assert linalg.matrix_power(whole, -1).dtype == pl.float32
    assert linalg.eigvals(whole).dtype == pl.complex64
    assert linalg.solve(whole, pl.ones(2, dtype=pl.float64)).dtype == pl.float64
    assert linalg.solve(whole.astype(pl.float64), pl.ones(2, dtype=pl.complex64)).dtype == pl.complex128
    assert (
        linalg.inv(whole.astype(pl.bfloat16)).dtype
        == linalg.norm(whole.astype(pl.bfloat16)).dtype
        == pl.bfloat16
    )


def test_the_default_float_is_computed_again_for_doubles():
    numbers = [[0.1, 0.7], [0.7, 5.3]]
    one = pl.ones((), dtype=pl.float64)
    assert_near(linalg.inv(pl.asarray(numbers)) * one, np.linalg.inv(numbers), room=100)
    assert_near(linalg.eigh(pl.asarray(numbers)).eigenvalues * one, np.linalg.eigvalsh(numbers))
    assert_near(linalg.pinv(pl.asarray(numbers)).eval() * one, np.linalg.inv(numbers), room=100)


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize("factor", [linalg.eigh, linalg.eig, linalg.qr, linalg.svd])
def test_a_default_float_has_the_same_signs_and_order_in_doubles(factor, mapped):
    i = pl.arange(12)
    chain = 2 * pl.eye(12) - pl.where(abs(i[:, None] - i) == 1, 1.0, 0.0)
    whole = pl.asarray(np.random.default_rng(0).integers(-3, 4, (40, 9, 9), np.int8))
    one = pl.ones((), dtype=pl.float64)
    for a in [chain[None], whole, whole * 1.0]:
        for result in (pl.vmap(factor) if mapped else factor)(a):
            assert result.dtype in (pl.float32, pl.complex64)
            np.testing.assert_allclose(np.asarray(result), np.asarray(result * one), atol=1e-5)


@pytest.mark.parametrize("a", [[[1.0, 2], [2, 4], [3, 6]], [[1.0, 0], [0, 0], [0, 0]]])
def test_a_negative_tolerance_is_the_default(a):
    a, b = np.array(a), np.array([1.0, 2, 4])
    assert_near(linalg.lstsq(given(a), given(b), rcond=-1).solution, np.linalg.lstsq(a, b)[0], room=10)


def test_a_determinant_overflows_only_if_its_value_does():
    a = np.diag(np.array([1e30] * 5 + [1e-30] * 5, np.float32))
    assert linalg.det(given(a)).item() == pytest.approx(1, rel=1e-5)
    assert linalg.det(given(a[:5, :5] * -1)).item() == -np.inf
    assert linalg.slogdet(given(a[:5, :5])).logabsdet.item() == pytest.approx(150 * np.log(10))


@every_dtype
@pytest.mark.parametrize("n", [3, 12])
def test_a_matrix_that_cannot_be_taken_raises_at_the_call(dtype, n):
    a = hermitian(np.random.default_rng(0), (21, n, n), dtype, 10)
    a[17, 1, :] = a[17, :, 1] = 0
    x, b = given(a), pl.ones(n)
    for message, call in {
        "solve: the matrix is singular": lambda: linalg.solve(x, b),
        "solve_triangular: the matrix is singular": lambda: linalg.solve_triangular(x, b, upper=True),
        "inv: the matrix is singular": lambda: linalg.inv(x),
        "cholesky: the matrix is not positive definite": lambda: linalg.cholesky(x),
    }.items():
        with pytest.raises(linalg.LinAlgError, match=rf"linalg_test.py:\d+: {message}") as caught:
            call()
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), np.linalg.LinAlgError)
    with pytest.raises(linalg.LinAlgError):
        linalg.cholesky(-x[0])
    assert linalg.det(x)[17].item() == 0
    assert [each[17].item() for each in linalg.slogdet(x)] == [0, -np.inf]
    assert linalg.matrix_rank(x)[17].item() == n - 1
    assert_near(linalg.inv(x[:17]), np.linalg.inv(a[:17]), room=10)


@every_dtype
@pytest.mark.parametrize("n", [3, 10, 20])
def test_nan_among_zeros_does_not_pass_for_a_singular_matrix(dtype, n):
    rng = np.random.default_rng(0)
    a = (np.eye(n) + np.where(rng.random((200, n, n)) < 1 / n, np.nan, 0)).astype(dtype)
    has_nan = np.isnan(a).any(axis=(1, 2))
    assert np.array_equal(np.isnan(np.asarray(linalg.det(given(a)))), has_nan)
    for result in [linalg.inv(given(a)), linalg.solve(given(a), pl.ones(n))]:
        assert np.array_equal(np.isnan(np.asarray(result)).reshape(200, -1).any(axis=1), has_nan)


@every_dtype
@pytest.mark.parametrize("n", [3, 40])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_nan_and_infinity_are_no_error_and_stay_in_their_matrix(dtype, n, bad, capfd):
    a = hermitian(np.random.default_rng(0), (3, n, n), dtype, 10)
    a[1, 1, 1] = bad
    for name in [
        "eigh",
        "eigvalsh",
        "eig",
        "eigvals",
        "svd",
        "svdvals",
        "pinv",
        "qr",
        "inv",
        "cholesky",
        "det",
    ]:
        found, wanted = (getattr(linalg, name)(given(each)) for each in (a, a[[0, 0, 2]]))
        for one, other in zip(found, wanted, strict=True) if isinstance(found, tuple) else [(found, wanted)]:
            one, other = np.asarray(one), np.asarray(other)
            np.testing.assert_array_equal(one[::2], other[::2])
            if name.startswith(("eig", "svd", "pinv")):
                assert np.isnan(one[1]).all(), name
            elif np.isnan(bad):
                assert np.isnan(one[1]).any(), name
    assert np.isnan(np.asarray(linalg.solve(pl.full((n, n), np.nan, dtype=given(a).dtype), pl.ones(n)))).all()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linalg.inv(pl.ones(3)), "inv: expected a matrix"),
        (lambda: linalg.eigh(pl.ones((2, 3))), r"eigh: the matrix must be square, and is f32\[2, 3\]"),
        (lambda: linalg.solve(pl.eye(3), pl.ones(2)), "as many rows"),
        (lambda: linalg.solve(pl.eye(3), pl.ones(())), "as many rows"),
        (lambda: linalg.lstsq(pl.ones((2, 3, 3)), pl.ones((4, 3, 1))), "cannot broadcast"),
        (lambda: linalg.pinv(pl.ones((2, 3, 3)), rtol=pl.ones(3)), "cannot broadcast the tolerance"),
        (lambda: linalg.qr(pl.eye(2), mode="r"), "mode is one of"),
        (lambda: linalg.matrix_norm(pl.eye(2), ord=3), "no norm of order 3"),
        (lambda: linalg.norm(pl.ones(2), "fro"), "must be a number"),
        (lambda: linalg.norm(pl.ones((2, 2, 2)), 2), "one axis or two"),
        (lambda: linalg.vector_norm(pl.ones(0), ord=-np.inf), "no elements"),
        (lambda: linalg.outer(pl.eye(2), pl.ones(2)), "two vectors"),
        (lambda: linalg.cross(pl.ones(2), pl.ones(2)), "must have 3 elements"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
