"""Complex numbers, against NumPy, array-api-strict and Python's cmath, which follows C."""

import cmath
import copy
import itertools
import operator
import pickle

import array_api_strict as strict
import numpy as np
import pytest
from calls import CALLS
from comparing import compare, given_to, named
from drawing import COMPLEX, special_values
from hypothesis import assume, given
from hypothesis import strategies as st

import plait as pl

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FUNCTIONS = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "cos",
    "cosh",
    "exp",
    "log",
    "log10",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]


def gaussian(*shape, dtype=np.complex128, seed=0):
    re, im = np.random.default_rng(seed).standard_normal((2, *shape))
    return (re + 1j * im).astype(dtype)


def of_all_sizes(dtype, count=4000, seed=0):
    """Parts whose exponents are spread over the whole range, or near that of 1, and points near 1 and i."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    spans = [(info.minexp - info.nmant, info.maxexp), (-30, 10), (-3, 3)]
    exponents = np.concatenate([rng.uniform(*span, (count, 2)) for span in spans])
    parts = (rng.choice([-1, 1], exponents.shape) * 2**exponents * 0.999).astype(info.dtype)
    z = parts.view(dtype)[:, 0]
    return np.concatenate([z, z[count:] * 1e-3 + 1, z[count:] * 1e-3 - 1j])


def assert_near(found, wanted, epsilons):
    """By the distance in the plane, where the right result is finite."""
    found = np.asarray(found)
    info = np.finfo(found.dtype)
    assert found.shape == wanted.shape
    is_finite = np.isfinite(wanted.astype(found.dtype))
    room = epsilons * (info.eps * np.abs(wanted) + info.smallest_subnormal)
    wrong = is_finite & ~(np.abs(found - wanted) <= room)
    assert not wrong.any(), (np.flatnonzero(wrong)[:3], found[wrong][:3], wanted[wrong][:3])
    assert not np.isfinite(found[~is_finite & ~np.isnan(wanted)]).any()


@pytest.mark.parametrize("dtype", COMPLEX)
@pytest.mark.parametrize("name", [*FUNCTIONS, "abs", "angle", "exp2", "log2", "reciprocal", "sign"])
def test_functions_are_accurate_over_the_whole_range(name, dtype):
    z = of_all_sizes(dtype)
    if name == "exp2":  # whose angle is rounded
        z = z[np.abs(z.imag) < 2]
    assert_near(getattr(pl, name)(pl.asarray(z)), getattr(np, name)(z.astype(np.clongdouble)), 8)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_log1p_and_expm1_are_accurate_near_zero(dtype):
    z = (gaussian(1000) * 10.0 ** np.linspace(-25, -1.5, 1000)).astype(dtype)
    wide = z.astype(np.clongdouble)
    assert_near(pl.log1p(pl.asarray(z)), -sum((-wide) ** k / k for k in range(20, 0, -1)), 4)
    assert_near(pl.expm1(pl.asarray(z)), 2 * np.exp(wide / 2) * np.sinh(wide / 2), 4)
    far = gaussian(1000, dtype=dtype) * 5
    assert_near(pl.log1p(pl.asarray(far)), np.log(1 + far.astype(np.clongdouble)), 16)
    assert_near(pl.expm1(pl.asarray(far)), np.exp(far.astype(np.clongdouble)) - 1, 16)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_branch_cuts_and_special_values_are_those_of_c(name):
    parts = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 1e300, -1e300, np.inf, -np.inf, np.nan]
    points = [complex(*each) for each in itertools.product(parts, parts)]
    found = getattr(pl, name)(pl.asarray(points, dtype=pl.complex128)).tolist()
    for z, result, wanted in zip(points, found, getattr(np, name)(points).tolist(), strict=True):
        # C leaves open the sign of a zero or an infinity beside a NaN, or where there is no angle.
        is_signed = cmath.isfinite(z) or not (cmath.isnan(z) or name in "exp sinh cosh tanh")
        for mine, theirs in ((result.real, wanted.real), (result.imag, wanted.imag)):
            assert abs(mine) == pytest.approx(abs(theirs), rel=1e-14, abs=1e-320, nan_ok=True), (z, result)
            if is_signed and not np.isnan(theirs) and not cmath.isnan(wanted):
                assert np.signbit(mine) == np.signbit(theirs), (z, result)


@pytest.mark.parametrize("dtype", COMPLEX)
def test_division_does_not_overflow_needlessly(dtype):
    z, w = of_all_sizes(dtype), of_all_sizes(dtype, seed=1)
    assert_near(pl.asarray(z) / pl.asarray(w), z.astype(np.clongdouble) / w, 4)
    for size in (np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal):
        extreme = pl.asarray(np.array([complex(size, size)], dtype))
        assert (extreme / extreme).item() == 1
    by_zero = pl.asarray([1 + 1j, 0j], dtype=dtype) / pl.zeros(2, dtype=dtype)
    assert str(by_zero.tolist()) == "[(inf+infj), (nan+nanj)]"
    assert (1 / pl.asarray([complex(np.inf, np.inf), complex(1, np.inf)], dtype=dtype)).tolist() == [0, 0]


@pytest.mark.parametrize("dtype", COMPLEX)
def test_powers(dtype):
    z, w = gaussian(500, dtype=dtype), gaussian(500, dtype=dtype, seed=1)
    wide = z.astype(np.clongdouble)
    assert_near(pl.asarray(z) ** pl.asarray(w), wide**w, 32)
    assert_near(2 ** pl.asarray(z), 2**wide, 8)
    for exponent in (0.5, 3, -7, 1 + 2j):
        assert_near(pl.asarray(z) ** exponent, wide**exponent, 32)
    assert (pl.asarray([1j, 1 + 1j], dtype=dtype) ** 10).tolist() == [-1, 32j]
    assert (pl.zeros(3, dtype=dtype) ** pl.asarray([0, 2.5, 1 + 1j], dtype=dtype)).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    "name", ["conj", "imag", "isfinite", "isinf", "isnan", "negative", "positive", "real", "round"]
)
def test_exact_functions_of_special_values(name):
    for dtype in COMPLEX:
        compare(named(name), [special_values(dtype)], {})


@pytest.mark.parametrize("name", ["add", "subtract", "equal", "not_equal"])
def test_exact_pairs_of_special_values(name):
    for dtype in COMPLEX:
        values = special_values(dtype)
        compare(named(name), [values[:, None], values], {})


def test_a_real_factor_scales_each_part():
    z = pl.asarray([complex(np.inf, 1)])
    assert (2 * z).item() == (z * pl.asarray([2.0])).item() == (z / 0.5).item() == complex(np.inf, 2)
    assert pl.make_complex(1, np.inf).item() == complex(1, np.inf)


def test_promotion():
    numbers = [True, 2, 2.0, 2j, np.complex64(2j)]
    for a, b in itertools.product([*COMPLEX, np.dtype("float32"), np.dtype("float64")], COMPLEX):
        assert (
            pl.result_type(a, b) == np.result_type(a, b) == (pl.ones(1, dtype=a) + pl.ones(1, dtype=b)).dtype
        )
        assert pl.can_cast(a, b) == strict.can_cast(getattr(strict, a.name), getattr(strict, b.name))
        assert all((pl.ones(1, dtype=b) * number).dtype == b for number in numbers)
    for dtype in pl.DType:
        wanted = pl.complex128 if dtype in (pl.float64, pl.complex128) else pl.complex64
        assert (pl.ones(1, dtype=dtype) * 1j).dtype == pl.result_type(dtype, 1j) == wanted
    assert pl.finfo(pl.complex64) == pl.finfo(pl.float32)


def test_a_default_complex_number_does_not_round_a_program_in_f64():
    one = pl.ones(50, dtype=pl.float64)
    wanted = np.exp(0.1j * np.linspace(0, 7, 50)) * np.asarray([0.1 + 0.3j] * 50) + np.linspace(0.1j, 1, 50)
    wave = pl.exp(0.1j * pl.linspace(0, 7, 50)) * pl.asarray([0.1 + 0.3j] * 50) + pl.linspace(0.1j, 1, 50)
    assert wave.dtype == pl.complex64
    for _ in ("pending", "stored"):
        np.testing.assert_allclose(wave * one, wanted, rtol=1e-14)
        np.testing.assert_allclose(wave.real * one, wanted.real, rtol=1e-13)
        np.testing.assert_allclose(pl.astype(wave, pl.complex128), wanted, rtol=1e-14)
        np.testing.assert_allclose(pl.cumprod(wave, axis=0) * one, np.cumprod(wanted), rtol=1e-12)
        wave.eval()
    with pytest.raises(TypeError, match="would be rounded"):
        pl.zeros_like(wave)[:] = wave * one


def made_complex(value):
    if isinstance(value, list | tuple):
        return type(value)(map(made_complex, value))
    if not isinstance(value, np.ndarray) or value.dtype.kind != "f":
        return value
    tame = np.clip(np.nan_to_num(value), -3, 3).round()
    return np.asarray(tame + 1j * (1 - tame))


TAKE_COMPLEX = (
    "broadcast_arrays broadcast_to concat count_nonzero cumulative_prod cumulative_sum diff expand_dims flip "
    "from_dlpack matmul matrix_transpose mean meshgrid moveaxis ones_like permute_dims prod repeat reshape "
    "roll squeeze stack sum take take_along_axis tensordot tile tril triu unique_counts unique_inverse "
    "unstack vecdot where zeros_like"
)


@pytest.mark.parametrize("name", TAKE_COMPLEX.split())
@given(data=st.data())
def test_the_standards_functions(name, data):
    drawn, keywords = data.draw(CALLS[name])
    arguments = made_complex(drawn)
    keywords = {key: made_complex(value) for key, value in keywords.items() if key != "dtype"}
    try:
        named(name)(strict, *given_to(strict, arguments), **given_to(strict, keywords))
    except TypeError:  # A Python float beside it may not fit.
        assume(False)
    compare(named(name), arguments, keywords, references=[strict], epsilons=8, slack=1, signed_zeros=False)


def changed(x, index, value):
    x[index] = value
    return x


LINEAR = {
    "sum": lambda xp, z: xp.sum(z, axis=(0, 2)),
    "mean": lambda xp, z: xp.mean(z, axis=1, keepdims=True),
    "cumulative_sum": lambda xp, z: xp.cumulative_sum(z, axis=1),
    "diff": lambda xp, z: xp.diff(z, axis=0),
    "views": lambda xp, z: xp.reshape(xp.flip(z.mT, axis=1)[1:, ::2], (-1,)),
    "roll": lambda xp, z: xp.roll(z * z, 2, axis=2),
    "concat": lambda xp, z: xp.concat([z, z * 1j, z.real] * 4, axis=1),
    "pad": lambda xp, z: (
        xp.pad(z, [(1, 0), (0, 2), (3, 3)]) + xp.pad(z, [(1, 0), (0, 2), (3, 3)], mode="edge")
    ),
    "tril": lambda xp, z: xp.tril(z),
    "where": lambda xp, z: xp.where(z.real > 0, z, 2j),
    "take": lambda xp, z: xp.take(z, xp.asarray([3, 0, 0]), axis=1) + (z * z)[:, xp.asarray([1, 2, 1])],
    "mask": lambda xp, z: z[z.imag > 0],
    "update": lambda xp, z: changed(z * 1, (slice(1, None), 2), z[0, 0] * 1j),
    "scatter": lambda xp, z: changed(z * 1, (slice(None), xp.asarray([3, 1])), z[:, :2].conj()),
    "masked update": lambda xp, z: changed(z * 1, z.real > 0, 1j),
}
OTHERS = {
    "prod": lambda xp, z: xp.prod(z, axis=(0, 1), keepdims=True),
    "whole prod": lambda xp, z: xp.prod(z[0, 0]),
    "cumulative_prod": lambda xp, z: xp.cumulative_prod(z, axis=1),
    "var": lambda xp, z: xp.var(z, axis=2) + xp.std(z, correction=1),
    "matmul": lambda xp, z: z @ z[0].mT,
    "matmul with a real": lambda xp, z: z.real @ z[0].mT + z @ z[1].imag.mT,
    "vecdot": lambda xp, z: xp.vecdot(z, z[0]),
    "einsum": lambda xp, z: xp.einsum("abc,dbc,ab->d", z, z, z[..., 0]),
    "products": lambda xp, z: z * z[0] / (z[1] - 2j) + abs(z) * xp.sign(z) - xp.square(z.conj()),
}
ALL_OPS = LINEAR | OTHERS


@pytest.mark.parametrize("name", ALL_OPS)
def test_ops_agree_with_numpy(name):
    for dtype, width in itertools.product(COMPLEX, (5, 70)):
        z = gaussian(3, 4, 2 * width, dtype=dtype)[:, ::-1, ::2] / 1.4
        wanted, found = ALL_OPS[name](np, z), ALL_OPS[name](pl, pl.asarray(z, copy=False))
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(found, wanted, atol=100 * np.finfo(dtype).eps * np.abs(wanted).max())


@pytest.mark.parametrize("name", [name for name in ALL_OPS if "mask" not in name])
def test_ops_can_be_mapped_traced_saved_and_looped_over(name):
    batch = gaussian(2, 3, 4, 5)
    wanted = np.stack([ALL_OPS[name](np, z) for z in batch])

    def op(z):
        return ALL_OPS[name](pl, z)

    function = pl.trace(pl.vmap(op), [pl.Spec("complex128", ["n", 3, 4, 5])])
    for run in (pickle.loads(pickle.dumps(function)), lambda zs: pl.scan(lambda s, z: (s, op(z)), 0, zs)[1]):
        np.testing.assert_allclose(run(pl.asarray(batch)), wanted, rtol=1e-11, atol=1e-13)


DIFFERENTIABLE = {name: op for name, op in ALL_OPS.items() if "mask" not in name and name != "where"}
DIFFERENTIABLE |= {name: named(name) for name in [*FUNCTIONS, "angle", "exp2", "expm1", "log1p", "log2"]}
DIFFERENTIABLE["pow"] = lambda xp, z: z ** z[0] + z.real[0] ** 2 * 1j + 2.0**z


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_derivatives_agree_with_differences(name):
    z, direction = gaussian(3, 4, 5) / 1.4, gaussian(3, 4, 5, seed=1)
    op, step = DIFFERENTIABLE[name], 1e-6
    slope = (op(np, z + step * direction) - op(np, z - step * direction)) / (2 * step)
    weights = gaussian(*slope.shape, seed=2)

    def loss(x):
        return pl.sum((op(pl, x) * pl.asarray(weights)).real)

    _, tangent = pl.jvp(lambda x: op(pl, x), (pl.asarray(z),), (pl.asarray(direction),))
    np.testing.assert_allclose(tangent, slope, rtol=1e-6, atol=1e-7)
    gradient = np.asarray(pl.grad(loss)(pl.asarray(z)))
    assert np.vdot(gradient, direction).real == pytest.approx((slope * weights).real.sum(), rel=1e-6)


@pytest.mark.parametrize("count", [1, 100])
def test_a_saved_function_keeps_its_complex_constants(count):
    for dtype in COMPLEX:
        weights = pl.asarray(gaussian(count, dtype=dtype))
        function = pl.trace(lambda z, weights=weights: z * weights + (0.1 - 2j), [weights])
        assert pl.array_equal(pickle.loads(pickle.dumps(function))(weights), weights * weights + (0.1 - 2j))


@pytest.mark.parametrize("name", ["asin", "acos", "acosh", "atanh", "sqrt", "log"])
@pytest.mark.parametrize("side", [0.0, -0.0])
def test_a_derivative_on_a_branch_cut_is_that_of_its_side(name, side):
    x, step = pl.asarray([-2.0, 2.0], dtype=pl.float64), 1e-6

    def along_the_cut(x):
        return getattr(pl, name)(pl.make_complex(x, side))

    slope = (along_the_cut(x + step) - along_the_cut(x - step)) / (2 * step)
    np.testing.assert_allclose(pl.jvp(along_the_cut, (x,), (pl.ones_like(x),))[1], slope, rtol=1e-6)


def test_derivatives_by_real_arguments():
    x = pl.asarray([0.3, 1.1], dtype=pl.float64)
    np.testing.assert_allclose(
        pl.jacobian(lambda x: pl.exp(1j * x))(x), np.diag(1j * np.exp(1j * np.asarray(x)))
    )
    np.testing.assert_allclose(pl.hessian(lambda x: pl.exp(1j * x).sum().real)(x), np.diag(-np.cos(x)))
    with pytest.raises(TypeError, match="real float"):
        pl.grad(lambda x: pl.exp(1j * x).sum())(x)
    with pytest.raises(TypeError, match="make_complex"):
        pl.jacobian(pl.exp)(x * 1j)


def test_a_loop_with_a_complex_state_is_one_kernel():
    c = gaussian(1000) * 0.2
    wanted = c
    for _ in range(8):
        wanted = wanted * wanted + c
    points = pl.asarray(c).eval()
    before = pl.counters()["kernels_launched"]
    found = pl.fori_loop(0, 8, lambda i, z: z * z + points, points).eval()
    assert pl.counters()["kernels_launched"] - before == 1
    np.testing.assert_allclose(found, wanted, rtol=1e-9)


def test_arithmetic_fuses_into_one_kernel():
    z = pl.asarray(gaussian(100, 100, dtype=np.complex64)).eval()
    for result in (lambda: pl.exp(z * 1j) / (z.conj() + 2), lambda: pl.sum(abs(z * z[0]) ** 2, axis=1)):
        before = pl.counters()["kernels_launched"]
        result().eval()
        assert pl.counters()["kernels_launched"] - before == 1


def test_the_parts_are_views():
    def edit(xp):
        z = xp.asarray(gaussian(3, 4))
        row = z[1].real
        z.imag[0] = 7
        z.real += 1
        z.T.imag[xp.asarray([3, 1])] = -2
        z[2].imag = z[1].real
        z.real.reshape(-1)[5] = 9
        row[1:] *= 2
        z[:0].real[:] = 1
        z.T.imag.reshape(-1)[1] = z[:, :2].real.reshape(-1)[2] = 99  # These are copies.
        return z, row

    for found, wanted in zip(edit(pl), edit(np), strict=True):
        np.testing.assert_array_equal(found, wanted)


def test_a_real_tensor_has_no_imaginary_part_to_write():
    with pytest.raises(ValueError, match="read-only"):
        pl.ones(3).imag[0] = 5
    with pytest.raises(ValueError, match="read-only"):
        pl.ones(3).imag = 5


def test_sets_and_truth():
    z = np.array([1j, 2, 1j, 0, 1 - 1j, 1 + 1j, 2])
    compare(named("unique_all"), [z], {}, references=[np])
    compare(named("isin"), [z, z[:2]], {}, references=[np])
    for name in ("nonzero", "any", "all", "count_nonzero"):
        compare(named(name), [z], {}, references=[strict])
    assert bool(pl.asarray(1j)) and not bool(pl.asarray(0j))
    assert pl.allclose(pl.asarray(z), pl.asarray(z + 1e-9j)) and not pl.allclose(
        pl.asarray(z), pl.asarray(z + 0.1j)
    )


@pytest.mark.parametrize(
    "value",
    [
        1j,
        -1j,
        1.5 - 2j,
        0j,
        complex(-0.0, np.nan),
        1e20 + 1e-7j,
        [1 + 2j, 3.25 - 40.5j],
        [[1e10j, 1], [np.nan, 1e-3]],
    ],
)
def test_prints_as_numpy_does(value):
    for dtype in COMPLEX:
        array = np.asarray(value, dtype)
        assert str(pl.asarray(array)) == str(array[()])
    assert str(pl.asarray(gaussian(40, 40))) == str(gaussian(40, 40))


@pytest.mark.parametrize("dtype", COMPLEX)
def test_files_and_exchange_keep_every_bit(dtype, tmp_path):
    z = gaussian(3, 5, dtype=dtype)
    np.save(tmp_path / "swapped.npy", np.asfortranarray(z.astype(dtype.newbyteorder())))
    pl.save_npy(tmp_path / "own.npy", pl.asarray(z))
    written = np.zeros((3, 10), dtype)
    pl.asarray(z).copy_to(written[:, ::2])
    for found in (
        pl.load_npy(tmp_path / "swapped.npy"),
        np.load(tmp_path / "own.npy"),
        pl.asarray(z.astype(dtype.newbyteorder())),
        pl.asarray(memoryview(z)),
        pl.asarray(z.tolist(), dtype=dtype),
        np.from_dlpack(pl.from_dlpack(z) * 1),
        pickle.loads(pickle.dumps(pl.asarray(z))),
        copy.deepcopy(pl.asarray(z)),
        written[:, ::2],
    ):
        assert np.asarray(found).tobytes() == z.tobytes()
    if dtype == np.complex64:
        pl.save_safetensors(tmp_path / "z.safetensors", {"z": pl.asarray(z)})
        np.testing.assert_array_equal(pl.load_safetensors(tmp_path / "z.safetensors")["z"], z)
    else:
        with pytest.raises(OSError, match="no dtype for 'z'"):
            pl.save_safetensors(tmp_path / "z.safetensors", {"z": pl.asarray(z)})


def test_nothing_drops_an_imaginary_part_in_silence():
    z, x = pl.asarray(gaussian(4, 4)), pl.ones((4, 4), dtype=pl.float64)
    one = (
        "argmax argmin argsort ceil erf floor gelu logsumexp max min relu sigmoid signbit softmax sort trunc"
    )
    two = "atan2 copysign floor_divide greater hypot less logaddexp make_complex maximum nextafter remainder"
    attempts = [lambda name=name: getattr(pl, name)(z) for name in one.split()]
    attempts += [lambda name=name, y=y: getattr(pl, name)(x, y) for name in two.split() for y in (z, 1j)]
    attempts += [
        lambda: pl.astype(z, pl.float64),
        lambda: pl.asarray([1j], dtype=pl.float32),
        lambda: pl.full(2, 1j, dtype=pl.float32),
        lambda: pl.clip(z, 0, 1),
        lambda: pl.cummax(z, axis=0),
        lambda: pl.topk(z, 2),
        lambda: pl.searchsorted(z[0], z[1]),
        lambda: pl.bitcast(z.astype(pl.complex64), pl.float64),
        lambda: pl.arange(0, 1j),
        lambda: pl.randn(3, dtype=pl.complex64),
        lambda: pl.layer_norm(z),
        lambda: float(z[0, 0]),
        lambda: int(z[0, 0]),
        lambda: changed(x, 0, 1j),
        lambda: changed(x, 0, z[0]),
        lambda: operator.imul(x, z),
    ]
    for attempt in attempts:
        with pytest.raises(TypeError):
            attempt()
