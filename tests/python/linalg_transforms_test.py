"""linalg under gradients, maps, traces and loops."""

import numpy as np
import pytest
from matrices import conditioned, gaussian, given, hermitian

import plait as pl
from plait import linalg


def adjoint(x):
    return pl.conj(x.mT)


def projector(columns):
    return columns @ adjoint(columns)


def positive(a):
    return projector(a) + pl.eye(a.shape[-2])


def outer_products(columns, weights):
    """It depends on the directions of the columns, and not on their phases."""
    return columns * pl.cos(3 * weights)[..., None, :] @ adjoint(columns)


def of_eigh(a):
    w, v = linalg.eigh(positive(a))
    return outer_products(v, w)


def of_eig(a):
    w, v = linalg.eig(a)
    return outer_products(v, w)


def of_qr(a):
    q, r = linalg.qr(a)
    return q @ (r * r)


def of_svd(a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return outer_products(u, s) @ (u @ vh) @ outer_products(adjoint(vh), 2 * s)


def of_complements(a):
    """The null spaces of a tall matrix's adjoint, in three ways."""
    n = a.shape[-1]
    right = adjoint(linalg.svd(a.mT).Vh)
    return projector(linalg.qr(a, mode="complete").Q[..., n:]) * projector(
        linalg.svd(a).U[..., n:]
    ) + projector(right[..., n:])


def deficient(a):
    return a[..., :2] @ adjoint(a[..., :3, 1:3])


SQUARE, TALL, WIDE = (4, 4), (5, 3), (3, 5)
OPS = {
    "solve": (SQUARE, lambda a: linalg.solve(a, a[..., :2] * a[..., 2:])),
    "solve_triangular": (
        SQUARE,
        lambda a: linalg.solve_triangular(a, linalg.solve_triangular(a, a.mT, upper=True), upper=False),
    ),
    "inv": (SQUARE, linalg.inv),
    "cholesky": (
        SQUARE,
        lambda a: linalg.cholesky(positive(a)) + 2 * linalg.cholesky(positive(a), upper=True),
    ),
    "det": (SQUARE, linalg.det),
    "slogdet": (SQUARE, lambda a: pl.multiply(*linalg.slogdet(a))),
    "eigh": (SQUARE, of_eigh),
    "eigvalsh": (SQUARE, lambda a: linalg.eigvalsh(positive(a))),
    "eig": (SQUARE, of_eig),
    "eigvals": (SQUARE, lambda a: pl.exp(linalg.eigvals(a)).sum(-1)),
    "qr": (TALL, of_qr),
    "wide qr": (WIDE, of_qr),
    "svd": (TALL, of_svd),
    "wide svd": (WIDE, of_svd),
    "svdvals": (WIDE, linalg.svdvals),
    "complements": (TALL, of_complements),
    "pinv": (TALL, lambda a: linalg.pinv(deficient(a), rtol=1e-9)),
    "lstsq": (TALL, lambda a: linalg.lstsq(deficient(a), a * a, 1e-9).solution),
    "norms": (
        WIDE,
        lambda a: (
            linalg.matrix_norm(a, ord="nuc")
            * linalg.vector_norm(a, axis=(-2, -1), ord=3)
            * linalg.matrix_norm(a)
        ),
    ),
    "products": (
        TALL,
        lambda a: linalg.trace(linalg.matrix_power(linalg.cross(a, a * a)[..., :3, :] + pl.eye(3), -2)),
    ),
}


def assert_close(found, wanted, tolerance=1e-10):
    found, wanted = np.asarray(found), np.asarray(wanted)
    assert found.shape == wanted.shape
    assert np.isfinite(wanted).all()
    assert np.abs(found - wanted).max() <= tolerance * np.abs(wanted).max()


def inner(a, b):
    return np.vdot(np.asarray(a), np.asarray(b)).real


def slope(function, a, step):
    return (
        np.asarray(function(given(a + 1e-6 * step))) - np.asarray(function(given(a - 1e-6 * step)))
    ) / 2e-6


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("name", OPS)
def test_derivatives_agree_with_differences(name, dtype):
    shape, op = OPS[name]
    rng = np.random.default_rng(1)
    a, step = conditioned(rng, (2, *shape), dtype, 3), gaussian(rng, (2, *shape), dtype)
    value, tangent = pl.jvp(op, [given(a)], [given(step)])
    assert_close(tangent, slope(op, a, step), 1e-6)
    weights = given(gaussian(rng, value.shape, np.asarray(value).dtype))
    gradient = pl.grad(lambda x: pl.real(pl.conj(weights) * op(x)).sum())
    assert inner(gradient(given(a)), step) == pytest.approx(inner(weights, tangent), rel=1e-9)
    # Each order compiles many kernels, so each function has its second derivative in one dtype.
    if (name in ["solve", "cholesky", "slogdet", "eigh", "qr"]) == (dtype is np.complex128):
        assert_close(pl.jvp(gradient, [given(a)], [given(step)])[1], slope(gradient, a, step), 1e-5)


@pytest.mark.parametrize("name", OPS)
def test_it_can_be_mapped_traced_saved_and_looped_over(name):
    shape, op = OPS[name]
    dtype = np.complex128 if list(OPS).index(name) % 4 == 1 else np.float64
    a = given(conditioned(np.random.default_rng(2), (3, *shape), dtype, 3))
    wanted = op(a)
    function = pl.Function.parse(pl.trace(pl.vmap(op), [pl.Spec(a.dtype, ["n", *shape])]).dump())
    assert_close(function(a), wanted)
    assert function(a[:0]).shape == wanted[:0].shape
    assert_close(pl.scan(lambda state, x: (state, op(x)), pl.zeros(()), a)[1], wanted)


@pytest.mark.parametrize("name", ["solve", "det", "eigh", "wide qr", "pinv", "lstsq"])
def test_gradients_pass_through_maps_files_and_loops(name):
    shape, op = OPS[name]
    a = given(conditioned(np.random.default_rng(3), (3, *shape), np.float64, 3))

    def gradient(function):
        return pl.grad(lambda x: pl.sin(function(x)).sum())(a)

    wanted = gradient(op)
    assert_close(
        gradient(pl.Function.parse(pl.trace(pl.vmap(op), [pl.Spec("float64", ["n", *shape])]).dump())), wanted
    )
    assert_close(
        gradient(lambda x: pl.scan(lambda state, each: (state, op(each)), pl.zeros(()), x)[1]), wanted
    )


def test_a_matrix_may_have_named_extents():
    def factors(a):
        q, r = linalg.qr(a, mode="complete")
        return q, r, linalg.svdvals(a), linalg.det(a @ a.mT), pl.grad(lambda x: linalg.qr(x).R.sum())(a)

    function = pl.trace(factors, [pl.Spec("float64", ["m", "n"])])
    for shape in [TALL, WIDE, (11, 12), (3, 0), (0, 2)]:
        a = given(gaussian(np.random.default_rng(0), shape, np.float64))
        for found, wanted in zip(function(a), factors(a), strict=True):
            np.testing.assert_allclose(
                np.asarray(found), np.asarray(wanted), rtol=1e-9, atol=1e-8, strict=True
            )


def test_one_plan_serves_other_shapes():
    rng = np.random.default_rng(0)
    for m, n in [(12, 10), (14, 11), (13, 9), (9, 13), (10, 10), (11, 15)]:
        a = gaussian(rng, (2, m, n), np.complex64)
        u, s, vh = linalg.svd(given(a), full_matrices=False)
        assert_close(u * s[:, None, :] @ vh, a, 1e-5)


def test_gradients_where_values_are_equal_or_zero():
    identity = pl.eye(3, dtype=pl.float64)
    assert_close(pl.grad(lambda a: linalg.eigvalsh(a).sum())(identity), np.eye(3))
    assert_close(pl.grad(lambda a: linalg.pinv(a).sum())(identity), -np.ones((3, 3)))
    assert_close(pl.grad(lambda a: linalg.matrix_norm(a, ord="nuc"))(identity), np.eye(3))
    for order in [2, 3]:
        assert pl.grad(lambda x, order=order: linalg.vector_norm(x, ord=order))(pl.zeros(2)).tolist() == [
            0,
            0,
        ]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-13)])
def test_a_singular_matrix_has_its_cofactors_as_the_gradient_of_det(dtype, tolerance):
    a = np.array(
        [[[1, 2, 3], [2, 4, 6], [1, 0, 1]], [[1, 2, 3], [4, 5, 6], [7, 8, 9]], np.eye(3), np.ones((3, 3))],
        dtype,
    )
    cofactors = np.cross(np.roll(a, -1, axis=1), np.roll(a, -2, axis=1))
    assert_close(pl.grad(lambda x: linalg.det(x).sum())(given(a)), cofactors, tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-2), (np.float64, 1e-5)])
@pytest.mark.parametrize("last", [9, 9.0001, 10])
def test_the_hessian_of_det_near_a_singular_matrix(dtype, tolerance, last):
    a = np.array([[1, 2, 3], [4, 5, 6], [7, 8, last]], dtype)
    signs = np.cross(np.eye(3)[:, None], np.eye(3))
    wanted = np.einsum("ikm,jln,mn->ijkl", signs, signs, a)
    assert_close(pl.hessian(linalg.det)(given(a)), wanted, tolerance)


@pytest.mark.parametrize("diagonal", [(1e200, 1e200), (1e-200, 1e-200), (1, 1e-310), (3, 1e-5)])
def test_cofactors_need_no_determinant_in_range(diagonal):
    found = pl.grad(linalg.det)(given(np.diag(diagonal)))
    np.testing.assert_allclose(np.asarray(found), np.diag(diagonal[::-1]), rtol=1e-12)


@pytest.mark.parametrize(
    ("loss", "degree", "scales"),
    [
        (lambda a: linalg.pinv(a).sum(), -1, [2.0**-50, 2.0**50]),
        (lambda a: linalg.svd(a, full_matrices=False).U[0, 0] ** 2, 0, [2.0**-90, 2.0**90]),
    ],
)
def test_a_gradient_overflows_only_if_its_value_does(loss, degree, scales):
    a = np.array([[2, 1], [0, 1], [1, 3]], np.float32)
    wanted = np.asarray(pl.grad(loss)(given(a)))
    for scale in scales:
        found = np.asarray(pl.grad(loss)(given(a * np.float32(scale))), np.float64)
        assert_close(found * scale ** (1 - degree), wanted, 1e-4)


def test_a_hermitian_matrix_has_a_hermitian_gradient():
    a = hermitian(np.random.default_rng(0), (4, 4), np.complex128, 3)
    gradient = pl.grad(lambda x: 2 * pl.log(pl.real(linalg.diagonal(linalg.cholesky(x)))).sum())(given(a))
    assert_close(gradient, np.linalg.inv(a))


@pytest.mark.parametrize("n", [2, 10])
def test_a_function_raises_at_its_call_and_keeps_its_arguments(n):
    function = pl.trace(
        lambda a, b: linalg.solve(a, b) + 1, [pl.Spec("float32", [n, n]), pl.Spec("float32", [n])]
    )
    for each in [function, pl.Function.parse(function.dump())]:
        b = pl.ones(n).eval()
        with pytest.raises(
            linalg.LinAlgError, match=r"linalg_transforms_test.py:\d+: solve: the matrix is singular"
        ):
            each(pl.ones((n, n)), b)
        assert each(pl.eye(n), b).tolist() == [2] * n


@pytest.mark.parametrize("n", [2, 10])
def test_only_the_matrices_that_are_used_can_fail(n):
    def safe_inverse(a):
        return pl.cond(linalg.det(a) != 0, linalg.inv, lambda x: x, a)

    a = pl.stack([2 * pl.eye(n), pl.ones((n, n))])
    wanted = np.stack([np.eye(n) / 2, np.ones((n, n))])
    assert_close(safe_inverse(a[1]), wanted[1])
    assert_close(pl.vmap(safe_inverse)(a), wanted)
    assert pl.cond(pl.asarray(False), lambda: linalg.inv(a[1]), lambda: a[0])[0, 0].item() == 2
    with pytest.raises(linalg.LinAlgError, match="inv: the matrix is singular"):
        pl.vmap(linalg.inv)(a)

    def total(count):
        return pl.fori_loop(0, count, lambda i, x: x + linalg.inv(a[i]), a[0])

    assert total(1)[0, 0].item() == 2.5
    with pytest.raises(linalg.LinAlgError, match="inv: the matrix is singular"):
        total(2).tolist()


def test_newtons_method_in_a_loop():
    a = hermitian(np.random.default_rng(0), (10, 10), np.float64, 5)
    x = given(a)
    root = pl.while_loop(lambda r: linalg.norm(r @ r - x) > 1e-13, lambda r: (r + linalg.solve(r, x)) / 2, x)
    assert_close(root @ root, a)
    # Each step factors a larger matrix, and the first an empty one.
    minors = pl.fori_loop(
        0, 11, lambda i, total: total + linalg.det(x[:i, :i]), pl.zeros((), dtype=pl.float64)
    )
    assert minors.item() == pytest.approx(sum(np.linalg.det(a[:i, :i]) for i in range(11)))


def test_a_plain_loop_with_many_factorizations_is_cut_between_them():
    a = hermitian(np.random.default_rng(0), (9, 9), np.float64, 100)
    x = given(a)
    for _ in range(700):
        q, r = linalg.qr(x)
        x = r @ q
    assert_close(linalg.diagonal(x), np.linalg.eigvalsh(a)[::-1])


def test_a_routine_is_one_call_that_reads_its_operands_in_place():
    a = given(conditioned(np.random.default_rng(0), (4, 20, 20), np.float64, 3)).eval()

    def launches(work):
        before = pl.counters()["kernels_launched"]
        work()
        return pl.counters()["kernels_launched"] - before

    assert launches(lambda: linalg.solve(a.mT[::-1], a[0, :, 3]).eval()) == 1
    u, s, vh = linalg.svd(a[:, 2:, ::2])
    assert launches(s.eval) == 1
    assert launches(lambda: pl.eval(u, vh)) == 0
    assert "svd_complete_f64 of LAPACK" in pl.explain(linalg.svd(a).S)
