"""Wrong arguments are named, and dtypes may be spelled as NumPy's users spell them."""

import inspect
import pickle
import re

import numpy as np
import pytest

import plait as pl

X = pl.ones((2, 2))
F = pl.trace(abs, [X])
# A right value for each required parameter that is not a tensor.
VALUES = {
    **dict.fromkeys(
        ["axis", "axis1", "axis2", "start", "stop", "length", "size", "count", "seed", "low", "high"], 1
    ),
    **dict.fromkeys(
        ["k", "groups", "classes", "num", "n_rows", "shift", "repeats", "padding", "probability"], 1
    ),
    **dict.fromkeys(
        ["shape", "window", "repetitions", "axes", "source", "destination", "indices_or_sections"], 1
    ),
    **dict.fromkeys(["path", "directory", "name", "equation", "text"], "absent"),
    **{"dtype": pl.float32, "device": "cpu", "is_on": False, "stream": 0, "arrays": [X]},
    **{"tensors": {}, "functions": {}, "message": "", "names": []},
}
OF_EXTENTS = {
    "min_extent",
    "max_extent",
    "extent_if_all",
    "is_always_at_least",
    "require_at_least",
    "require_equal",
}
# They take any object, and have messages of their own.
UNTYPED = {"asarray.obj", "from_dlpack.x", "to_device.stream", "copy_to.destination"}


def compiled_functions():
    for owner in [pl, X, F]:
        for name in dir(owner):
            if not name.startswith("_") and hasattr(
                getattr(type(owner), name, None) or getattr(owner, name), "__nb_signature__"
            ):
                yield pytest.param(owner, name, id=f"{type(owner).__name__}.{name}")


@pytest.mark.parametrize("owner, name", list(compiled_functions()))
def test_every_parameter_is_named_when_it_is_wrong(owner, name):
    signature = inspect.signature(getattr(type(owner), name, None) or getattr(owner, name))
    parameters = [
        p for p in signature.parameters.values() if p.name != "self" and p.kind is not p.VAR_POSITIONAL
    ]
    for wrong in parameters:
        if f"{name}.{wrong.name}" in UNTYPED:
            continue
        given = {
            p: X if name == "attention" else VALUES.get(p.name, 1 if name in OF_EXTENTS else X)
            for p in parameters
            if p.default is p.empty
        } | {wrong: object()}
        positional = [value for p, value in given.items() if p.kind is p.POSITIONAL_ONLY]
        keywords = {p.name: value for p, value in given.items() if p.kind is not p.POSITIONAL_ONLY}
        with pytest.raises(TypeError, match=rf"{name}\(\): {wrong.name} must be .*, not an? object$"):
            getattr(owner, name)(*positional, **keywords)


@pytest.mark.parametrize(
    "message, call",
    [
        ("sum(): axis must be an integer, a sequence of integers or None, not 1.5", lambda: pl.sum(X, 1.5)),
        ("Tensor.sum(): axis[1] must be an integer, not True", lambda: X.sum((0, True))),
        ("got an unexpected keyword argument 'dim'. It takes (axis=None, *,", lambda: X.mean(dim=0)),
        ("tile(): missing a required argument: 'repetitions'", lambda: pl.tile(X)),
        (
            "zeros(): too many positional arguments. It takes (shape, dtype=None, *",
            lambda: pl.zeros(2, int, 3),
        ),
        (
            "x must be a tensor, not a numpy.ndarray: convert it with plait.asarray",
            lambda: pl.exp(np.ones(2)),
        ),
        ("concat(): arrays[1] must be a tensor, not a list", lambda: pl.concat([X, [1]])),
        ("operands[1] must be a tensor, not a int", lambda: pl.einsum("ij,", X, 1)),
        (
            "eps must be a number, not a tensor: no gradient would reach it",
            lambda: pl.layer_norm(X, eps=X[0, 0]),
        ),
        (
            "dtype must be a dtype such as plait.float32 or 'int64' or None, not 'i8'",
            lambda: pl.ones(2, dtype="i8"),
        ),
        ("device must be 'cpu', 'cuda', 'cuda:N' or None, not 'gpu'", lambda: pl.ones(2, device="gpu")),
        ("manual_seed(): out of range or not valid: seed=-1", lambda: pl.manual_seed(-1)),
        ("tensors['b'] must be a tensor, not 2", lambda: pl.save_npz("absent", {"a": X, "b": 2})),
        ("Spec(): dtype must be a dtype", lambda: pl.Spec((2, 2), pl.float32)),
        ("tensors[0]['a'][1] must be a tensor", lambda: pl.eval({"a": [X, 1]})),
        ("argument 0['b'] must be a tensor", lambda: pl.grad(sum)({"a": X, "b": 1.0})),
        ("sgd_step(): momentum must be a number", lambda: pl.sgd_step(X, None, X, 0.1, momentum="high")),
        (
            "metadata['step'] must be a string, not 3",
            lambda: pl.save_checkpoint("absent", X, metadata={"step": 3}),
        ),
        (
            "stride must be an integer or a sequence of integers, not 'same'",
            lambda: pl.conv1d(X, X, stride="same"),
        ),
        ("pass has_aux=True", lambda: pl.grad(lambda x: (x.sum(), x))(X)),
        ("parameters must be a list", lambda: pl.trace(abs, pl.Spec(float, 3))),
    ],
)
def test_messages(message, call):
    with pytest.raises(TypeError, match=re.escape(message)):
        call()


def test_an_error_of_the_users_own_function_is_left_alone():
    def body(x):
        raise TypeError("mine")

    with pytest.raises(TypeError, match=r"^mine$"):
        pl.trace(body, [X])
    with pytest.raises(TypeError, match=r"^exp\(\): x must be"):
        pl.trace(lambda x: pl.exp("x"), [X])


@pytest.mark.parametrize(
    "dtype", [each for each in pl.DType if not each.name.startswith(("bfloat", "float8"))]
)
def test_a_dtype_is_numpys_or_its_name(dtype):
    theirs = np.dtype(dtype.name)
    for spelling in [theirs, theirs.type, theirs.name, theirs.newbyteorder()]:
        assert (
            pl.zeros(1, dtype=spelling).dtype is X.astype(spelling).dtype is pl.result_type(spelling) is dtype
        )
        assert pl.Spec(spelling, 1).dtype is dtype
    for spelling in [theirs, theirs.type, theirs.name]:
        assert dtype == spelling and spelling == dtype
        assert not (dtype != spelling or spelling != dtype)
        assert [each for each in pl.DType if each == spelling] == [dtype]
    assert np.zeros(1, dtype).dtype == theirs
    assert {dtype: 1}[pickle.loads(pickle.dumps(dtype))] == 1


def test_pythons_types_are_dtypes():
    assert [X.astype(kind).dtype for kind in (bool, int, float)] == [pl.bool, pl.int64, pl.float64]
    assert pl.asarray([0.1], dtype=float).item() == 0.1
    assert pl.finfo(float).eps == pl.finfo("float64").eps == 2**-52
    assert pl.isdtype(np.longlong, "signed integer") and pl.can_cast("int8", int)
    assert X.dtype == "f4"
    assert pl.zeros(1, dtype="bfloat16").dtype is pl.bfloat16


@pytest.mark.parametrize(
    "other", [None, 11, "i8", "text", np.clongdouble, np.floating, np.dtype("M8[s]"), np.float32(1)]
)
def test_nothing_else_is_a_dtype(other):
    assert not any(dtype == other for dtype in pl.DType if not isinstance(other, np.generic))
    with pytest.raises(TypeError, match="dtype must be"):
        X.astype(other)
