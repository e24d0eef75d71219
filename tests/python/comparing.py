"""Runs one call in plait, in array-api-strict and in NumPy, and holds the results together."""

import array_api_strict as strict
import numpy as np

import plait as pl


def given_to(xp, value):
    """NumPy's arrays and dtypes, as the library's own."""
    if isinstance(value, np.ndarray):
        return xp.asarray(value, copy=True) if xp is not pl else borrowed_or_copied(value)
    if isinstance(value, np.dtype):
        return getattr(xp, value.name)
    if isinstance(value, list | tuple):
        return type(value)(given_to(xp, each) for each in value)
    if isinstance(value, dict):
        return {key: given_to(xp, each) for key, each in value.items()}
    return value


def borrowed_or_copied(array):
    return pl.asarray(array, copy=None if array.flags.c_contiguous else False)


def assert_same(found, wanted, epsilons=0, signed_zeros=True, slack=0.0):
    if isinstance(wanted, list | tuple):
        assert isinstance(found, tuple)
        assert getattr(found, "_fields", None) == getattr(wanted, "_fields", None)
        for one, other in zip(found, wanted, strict=True):
            assert_same(one, other, epsilons, signed_zeros, slack)
        return
    if not isinstance(found, pl.Tensor):
        assert found == wanted
        return
    found = np.from_dlpack(found)
    wanted = np.asarray(wanted) if isinstance(wanted, np.generic) else np.from_dlpack(wanted)
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    if found.dtype.kind == "c":
        found, wanted = (np.stack([each.real, each.imag]) for each in (found, wanted))
    if found.dtype.kind != "f":
        np.testing.assert_array_equal(found, wanted)
        return
    info = np.finfo(found.dtype)
    room = epsilons * (float(info.smallest_subnormal) + slack * float(info.eps))
    np.testing.assert_allclose(found, wanted, rtol=epsilons * float(info.eps), atol=room)
    if signed_zeros:
        zeros = (wanted == 0) & (found == 0)
        np.testing.assert_array_equal(np.signbit(found[zeros]), np.signbit(wanted[zeros]))


def compare(call, arguments, keywords, references=(strict, np), **tolerance):
    """`call` takes the library first."""
    found = call(pl, *given_to(pl, arguments), **given_to(pl, keywords))
    for xp in references:
        with np.errstate(all="ignore"):
            wanted = call(xp, *given_to(xp, arguments), **given_to(xp, keywords))
        assert_same(found, wanted, **tolerance)


def named(name):
    return lambda xp, *arguments, **keywords: getattr(xp, name)(*arguments, **keywords)
