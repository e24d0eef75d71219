"""The rest of the standard, against array-api-strict and NumPy."""

import inspect
import itertools

import array_api_strict as strict
import numpy as np
import pytest
from calls import CALLS, positions
from comparing import compare, given_to, named
from drawing import ALL, BOOL, FLOATS, INTEGERS, any_elements, arrays, promotable, shapes
from elementwise_test import BINARY, UNARY
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import plait as pl

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ROUNDED = ("linspace", "mean", "std", "var")
# The standard leaves open which zero these give.
ANY_ZERO = (
    *ROUNDED,
    "arange",
    "clip",
    "cumulative_sum",
    "matmul",
    "max",
    "min",
    "sort",
    "sum",
    "tensordot",
    "vecdot",
)
TESTED_BELOW = {"can_cast", "empty", "empty_like", "finfo", "iinfo", "imag", "isdtype", "result_type"}


def test_every_function_of_the_standard_is_compared():
    functions = {name for name in strict.__all__ if inspect.isfunction(getattr(strict, name))}
    standard = {name for name in functions if "array_api_strict" not in name} - {"__array_namespace_info__"}
    assert standard == {*UNARY, *BINARY, *CALLS, *TESTED_BELOW}


@pytest.mark.parametrize("name", CALLS)
def test_keywords_and_their_defaults_are_the_standards(name):
    found = inspect.signature(getattr(pl, name)).parameters
    for wanted in inspect.signature(getattr(strict, name)).parameters.values():
        if (name, wanted.name) == ("squeeze", "axis"):
            assert found["axis"].default is None  # as in NumPy
        elif wanted.kind in (wanted.KEYWORD_ONLY, wanted.POSITIONAL_OR_KEYWORD):
            default = None if "UNDEF" in repr(wanted.default) else wanted.default
            assert found[wanted.name].default == default


def references_of(name, arguments, keywords):
    # array-api-strict 2.6 ignores `invert`, and takes only integers there. NumPy has no `descending`.
    if name == "isin" and (keywords["invert"] or np.result_type(*arguments).kind not in "iu"):
        return [np]
    return [strict] if "descending" in keywords else [strict, np]


def in_sorted_order(xp, x):
    return xp.sort(xp.unique_values(x))


@pytest.mark.parametrize("name", CALLS)
@given(data=st.data())
def test_function(name, data):
    arguments, keywords = data.draw(CALLS[name])
    call = named(name)
    if name == "unique_values" and arguments[0].dtype != bool:
        call = in_sorted_order
    compare(
        call,
        arguments,
        keywords,
        references=references_of(name, arguments, keywords),
        epsilons=8 if name in ROUNDED else 0,
        slack=1,
        signed_zeros=name not in ANY_ZERO and not name.startswith("unique"),
    )


@given(x=arrays())
def test_empty_has_the_shape_and_the_dtype(x):
    compare(lambda xp, x: xp.zeros_like(xp.empty_like(x)), [x], {})
    compare(lambda xp, x: xp.zeros_like(xp.empty(x.shape, dtype=x.dtype)), [x], {})


@given(x=arrays(FLOATS))
def test_imag_of_real_numbers_is_as_in_numpy(x):
    compare(named("imag"), [x], {}, references=[np])


def test_promotion_and_casting():
    for a, b in itertools.product(ALL, ALL):
        mine, theirs = given_to(pl, [a, b]), given_to(strict, [a, b])
        assert pl.can_cast(*mine) == strict.can_cast(*theirs)
        if b in promotable(a, ALL):
            assert pl.result_type(*mine) == given_to(pl, np.result_type(a, b))
            assert getattr(strict, str(pl.result_type(*mine))) == strict.result_type(*theirs)


def test_result_type_is_what_ops_give():
    for dtype, other in itertools.product(pl.DType, [True, 1, 1.0, pl.ones(1, dtype=pl.float16)]):
        assert pl.result_type(dtype, other) == (pl.ones(1, dtype=dtype) * other).dtype


def test_limits():
    for dtype in [*FLOATS, np.dtype("float16")]:
        for field in ("bits", "eps", "max", "min", "smallest_normal"):
            assert getattr(pl.finfo(given_to(pl, dtype)), field) == getattr(np.finfo(dtype), field)
    for dtype, field in itertools.product(INTEGERS, ("bits", "max", "min")):
        found = getattr(pl.iinfo(pl.zeros(1, dtype=given_to(pl, dtype))), field)
        assert (
            found == getattr(np.iinfo(dtype), field) == getattr(strict.iinfo(given_to(strict, dtype)), field)
        )


def test_kinds_and_inspection():
    mine, theirs = pl.__array_namespace_info__(), strict.__array_namespace_info__()
    assert mine.capabilities().keys() == theirs.capabilities().keys()
    assert mine.default_device() == mine.devices()[0] == pl.zeros(1).device
    assert mine.default_dtypes()["real floating"] == pl.asarray(0.5).dtype
    kinds = ["bool", "signed integer", "unsigned integer", "integral", "real floating", "numeric"]
    for kind in [*kinds, ("bool", "integral"), "complex floating"]:
        assert set(mine.dtypes(kind=kind)) == set(theirs.dtypes(kind=kind))
        for dtype in ALL:
            compare(named("isdtype"), [dtype, kind], {})


def test_constants_and_members():
    assert (pl.e, pl.inf, pl.pi, pl.newaxis) == (strict.e, strict.inf, strict.pi, strict.newaxis)
    assert np.isnan(pl.nan)
    assert pl.zeros(1).__array_namespace__(api_version=strict.__array_api_version__) is pl
    x = np.arange(6.0).reshape(2, 3)
    compare(lambda xp, x: (x.T, x.mT, x.ndim, x.size, x.shape, x.to_device(x.device), *x[0, :]), [x], {})
    compare(lambda xp, x: (bool(x), int(x), float(x), complex(x)), [np.array(-2.5)], {})
    compare(lambda xp, x: (int(x), x.__index__()), [np.array(7, np.uint8)], {})


@st.composite
def keys(draw, shape):
    basic = hnp.basic_indices(shape, allow_newaxis=True)
    masks = st.integers(0, len(shape)).flatmap(lambda rank: arrays(BOOL, shape[:rank]))
    if not shape or 0 in shape:
        return draw(basic | masks)
    chosen = draw(shapes(1, 2))
    return draw(basic | masks | st.tuples(*[positions(extent, chosen) | st.just(0) for extent in shape]))


def references_for(x, key, value=None):
    """array-api-strict takes only those of NumPy's keys that the standard requires."""
    try:
        target = given_to(strict, x)
        target[given_to(strict, key)]
        if value is not None:
            target[given_to(strict, key)] = given_to(strict, value)
    except IndexError:
        return [np]
    return [strict, np]


@given(data=st.data(), x=arrays())
def test_indexing(data, x):
    for key in data.draw(st.lists(keys(x.shape), min_size=4, max_size=4)):
        compare(lambda xp, x, key: x[key], [x, key], {}, references_for(x, key))


@given(data=st.data(), x=arrays())
def test_assignment(data, x):
    def assigned(xp, target, key, value):
        target[key] = value
        return target

    for key in data.draw(st.lists(keys(x.shape), min_size=4, max_size=4)):
        value = data.draw(any_elements(x.dtype) | arrays([x.dtype], x[key].shape))
        compare(assigned, [x, key, value], {}, references_for(x, key, value))
