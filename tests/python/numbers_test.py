"""No digit is lost that the program did not give up."""

import copy
import operator
import os
import random

import numpy as np
import pytest

import plait as pl

COUNT = 1000
ONES = pl.ones(COUNT, dtype=pl.float64)


def assert_doubles(x, wanted):
    assert x.dtype == pl.float64
    np.testing.assert_allclose(np.asarray(x), wanted, rtol=1e-14, atol=1e-15)


def with_a_write(xp):
    x = xp.zeros(COUNT)
    x[::2] = 0.1
    x[1:4][::2] = [0.2, 0.3]
    x += 1 / 3
    return x


FORMULAS = {
    "where": lambda xp: xp.where(xp.arange(COUNT) % 3 == 0, 0.1, 0.2),
    "range": lambda xp: xp.arange(COUNT) * 0.001,
    "float range": lambda xp: xp.arange(0, 100, 0.1),
    "full": lambda xp: xp.full(COUNT, 0.1),
    "like": lambda xp: xp.full_like(xp.zeros_like(xp.ones(COUNT)), 0.1),
    "linspace": lambda xp: xp.sin(xp.linspace(0, 1, COUNT, endpoint=False)),
    "list": lambda xp: xp.asarray([0.1 * n for n in range(COUNT)]),
    "number": lambda xp: xp.sqrt(xp.asarray(2.0)),
    "quotient": lambda xp: 1 / (xp.arange(COUNT) + 1),
    "element": lambda xp: xp.linspace(0, 1, 7)[1],
    "nested": lambda xp: xp.sum(xp.asarray([xp.asarray(0.1), 0.2, 3])),
    "product": lambda xp: (xp.eye(2) * 0.1 @ xp.full((2, COUNT), 0.7))[0],
    "joined": lambda xp: xp.concat([xp.full(1, 0.1), xp.ones(COUNT - 1) / 3]),
    "written": with_a_write,
}
READS = {
    "pending": lambda x: x,
    "stored": lambda x: x.eval(),
    "printed": lambda x: (repr(x), np.asarray(x), x)[-1],
    "copied": lambda x: copy.deepcopy(copy.copy(x)),
}


@pytest.mark.parametrize("read", READS)
@pytest.mark.parametrize("name", FORMULAS)
def test_a_default_float_is_computed_in_f64_when_it_meets_f64(name, read):
    x = READS[read](FORMULAS[name](pl))
    assert x.dtype == (x * pl.ones(COUNT, dtype=pl.float32)).dtype == pl.float32
    assert_doubles(ONES * x, np.ones(COUNT) * FORMULAS[name](np))


def assigned(xp, u, x):
    u = u * 1
    u[1:] = x[1:]
    u += x
    return u


@pytest.mark.parametrize(
    "meet",
    [
        lambda xp, u, x: x @ u,
        lambda xp, u, x: xp.where(u > 0, x, u),
        lambda xp, u, x: xp.concat([x, u]),
        lambda xp, u, x: xp.asarray([x, u]),
        lambda xp, u, x: xp.clip(x, u * 0, u * 50),
        lambda xp, u, x: xp.astype(x, xp.float64),
        lambda xp, u, x: xp.sum(x, dtype=xp.float64),
        assigned,
    ],
)
def test_every_way_to_meet_f64_keeps_the_digits(meet):
    assert_doubles(
        meet(pl, ONES, (pl.arange(COUNT) * 0.1).eval()), meet(np, np.ones(COUNT), np.arange(COUNT) * 0.1)
    )


@pytest.mark.parametrize("stored", ["nothing", "position", "whole", "fraction"])
@pytest.mark.parametrize("by_remainder", [False, True])
def test_a_fraction_goes_with_its_index(stored, by_remainder):
    table = pl.asarray(np.arange(6) * 10.0)
    position = pl.linspace(0, 4, 99)  # whose middle is 2 in f32, and just below 2 in f64
    if stored == "position":
        position.eval()
    whole = pl.floor(position).eval() if stored == "whole" and not by_remainder else pl.floor(position)
    index = pl.clip(whole, 0, 4).astype(pl.int64)
    fraction = position % 1 if by_remainder else position - whole
    if stored == "fraction":
        fraction.eval()
    assert_doubles(table[index] * (1 - fraction) + table[index + 1] * fraction, np.linspace(0, 40, 99))


@pytest.mark.parametrize("read", READS)
def test_a_guard_holds_where_f32_and_f64_disagree(read):
    distance, radius = pl.arange(10) * 0.1 - 0.9, pl.arange(5) * 0.1
    divisor = pl.where(distance == 0, 1.0, distance)
    assert float((ONES[0] * READS[read](pl.sin(divisor) / divisor))[-1]) == 1
    root = READS[read](pl.where(radius <= 0.3, pl.sqrt(0.3 - radius), 0.0))
    assert_doubles(ONES[0] * root, [*np.sqrt(0.3 - np.arange(3) * 0.1), 0, 0])


def test_an_f32_that_was_asked_for_just_widens():
    for x in (
        pl.full(1, 0.1, dtype=pl.float32),
        pl.full(1, 0.1).astype(pl.float32),
        pl.asarray([np.float32(0.1)]),
    ):
        assert float(ONES[0] * x) == float(np.float32(0.1))
    draws = pl.rand(COUNT)
    assert_doubles(ONES * draws, np.asarray(draws))


def test_a_recipe_too_costly_to_keep_is_an_error_that_names_its_line():
    x = pl.full(COUNT, 0.1)
    for _ in range(300):
        x = (x * 1.001).eval()
    with pytest.raises(TypeError, match=r"default float at .*numbers_test.py:\d+.*set_default_float"):
        ONES * x


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.__setitem__(0, ONES[0]),
        lambda x: x[1:].__setitem__(..., np.ones(COUNT - 1)),
        lambda x: operator.iadd(x, ONES),
        lambda x: operator.ipow(x[:], ONES),
    ],
)
def test_f64_is_not_assigned_into_a_default_float(write):
    x = pl.zeros(COUNT)
    with pytest.raises(TypeError, match="f64 would be rounded"):
        write(x)
    assert not x.any()
    write(pl.zeros(COUNT, dtype=pl.float32))


def test_an_empty_tensor_takes_the_f64_that_is_assigned_into_it():
    x = pl.empty((2, 2))
    first, second = x
    first[:] = 0.1
    second[:] = ONES[:2] / 3
    assert_doubles(x, [[0.1, 0.1], [1 / 3, 1 / 3]])
    assert_doubles(first, [0.1, 0.1])
    asked = pl.empty(1, dtype=pl.float32)
    asked[0] = ONES[0]
    assert asked.dtype == pl.float32


def test_a_recipe_is_traced_and_differentiated():
    def scaled(u):
        return u * (pl.arange(u.shape[0]) * 0.1)

    wanted = np.arange(COUNT) * 0.1
    assert_doubles(pl.trace(scaled, [pl.Spec(pl.float64, ("n",))])(ONES), wanted)
    assert_doubles(pl.grad(lambda u: scaled(u).sum())(ONES), wanted)
    by_default = pl.grad(lambda x: (ONES * x * x).sum())(pl.full(COUNT, 0.5))
    np.testing.assert_array_equal(np.asarray(by_default), np.ones(COUNT, np.float32), strict=True)


def test_the_default_float_can_be_f64():
    pl.set_default_float(pl.float64)
    try:
        for formula in FORMULAS.values():
            assert_doubles(formula(pl), formula(np))
        assert pl.rand(1).dtype == pl.asarray([]).dtype == pl.result_type(pl.int8, 0.5) == pl.float64
        assert pl.__array_namespace_info__().default_dtypes()["real floating"] == pl.float64
    finally:
        pl.set_default_float(pl.float32)
    with pytest.raises(TypeError):
        pl.set_default_float(pl.float16)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PLAIT_TEST_EXAMPLES", 20))))
def test_random_formulas_give_numpys_doubles_and_the_bits_of_f32(seed):
    choose = random.Random(seed).choice
    size = choose([5, 300, 70_000])
    steps = [
        lambda xp, a, b: a * 0.3 + b,
        lambda xp, a, b: xp.sqrt(a * a + 0.1),
        lambda xp, a, b: xp.maximum(a, b / 7),
        lambda xp, a, b: xp.flip(a) + xp.roll(b, 1),
        lambda xp, a, b: xp.concat([a[1:], b[:1]]),
        lambda xp, a, b: xp.where(xp.arange(size) % 2 == 0, a, 0.7),
        lambda xp, a, b: a + xp.max(b) / 3,
    ]
    kinds = [(np, {}), (pl, {}), (pl, {"dtype": pl.float32})]
    values = [[xp.linspace(0.1, 1, size, **dtype) for xp, dtype in kinds]]
    for _ in range(6):
        step, a, b = choose(steps), choose(values), choose(values)
        values.append([step(xp, *pair) for (xp, _), *pair in zip(kinds, a, b, strict=True)])
        if choose([True, False]):
            choose(values)[1].eval()
    wanted, by_default, asked = values[-1]
    assert_doubles(by_default * ONES[0], wanted)
    np.testing.assert_array_equal(np.asarray(by_default), np.asarray(asked), strict=True)


@pytest.mark.parametrize(
    "compare", [operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge]
)
@pytest.mark.parametrize("dtype", ["int32", "int64", "uint64"])
def test_integers_are_compared_with_floats_exactly(compare, dtype):
    limits = np.iinfo(dtype)
    near = [n + step for n in (0, 2**24, 10**9, 2**53, limits.max, limits.min) for step in (-1, 0, 1)]
    integers = [n for n in near if limits.min <= n <= limits.max]
    x = pl.asarray(np.array(integers, dtype))
    floats = [*map(float, near), 0.5, -0.5, 1e300, np.inf, -np.inf, np.nan]
    for number in floats:
        assert compare(x, number).tolist() == [compare(n, number) for n in integers]
    for width in (np.float32, np.float64):
        y = np.array([f for f in floats if f != 1e300], width)
        wanted = [[compare(f, n) for n in integers] for f in y.tolist()]
        assert compare(pl.asarray(y)[:, None], x).tolist() == wanted


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
def test_statistics_of_wide_integers_are_f64(dtype):
    times = np.array([1_700_000_001, 1_700_000_004, 1_700_000_013], dtype)
    for name in ("mean", "var", "std"):
        assert_doubles(getattr(pl, name)(pl.asarray(times)), getattr(np, name)(times))


@pytest.mark.parametrize(
    ("compute", "complaint"),
    [
        (lambda n, x: n + 2**64, "64 bits"),
        (lambda n, x: n // 0, "by 0"),
        (lambda n, x: operator.imod(n, 0), "by 0"),
        (lambda n, x: n**-2, "negative"),
        (lambda n, x: x * 1e39, "infinite in f32"),
        (lambda n, x: n * 1e39, "infinite in f32"),
        (lambda n, x: pl.asarray([1e39]), "infinite in f32"),
        (lambda n, x: pl.asarray([1e39], dtype=pl.float32), "infinite in f32"),
    ],
)
def test_a_plain_number_that_cannot_be_right_is_refused(compute, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        compute(pl.asarray([3]), pl.asarray([1e-10]))


def test_any_float_may_be_chosen_or_compared():
    x = pl.asarray([-1.0, 1.0])
    assert pl.where(x > 0, x, -1e300).tolist() == [-np.inf, 1]
    assert pl.clip(x, -1e300, 1e300).tolist() == [-1, 1]
    assert (x < 1e300).all()
    assert float(ONES[0] * 2**64) == 2.0**64
