"""DLPack and buffers, with NumPy and with the upstream header."""

import array
import copy
import gc
import importlib.metadata
import os
import pickle
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from drawing import ALL
from memory import growth_over_exchanges

import plait as pl

ROOT = Path(__file__).parents[2]


class Legacy:
    """A library from before DLPack 1.0."""

    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, stream=None):
        lends = {"copy": False} if isinstance(self.inner, pl.Tensor) else {}
        return self.inner.__dlpack__(stream=stream, **lends)

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()


@pytest.mark.parametrize("dtype", [*ALL, np.dtype("float16")])
@pytest.mark.parametrize("through", [lambda x: x, Legacy])
def test_a_round_trip_shares_memory_on_request(dtype, through):
    whole = np.arange(24).reshape(4, 6).astype(dtype)
    for view in (whole, whole.T, whole[::-1, 1::2], whole[1, 2, ...]):
        np.testing.assert_array_equal(np.from_dlpack(pl.from_dlpack(through(view))), view, strict=True)
        x = pl.from_dlpack(through(view), copy=False)
        back = np.from_dlpack(Legacy(x)) if through is Legacy else np.from_dlpack(x, copy=False)
        assert (back.ctypes.data, back.strides, back.dtype) == (view.ctypes.data, view.strides, dtype)


def test_an_export_is_read_only_unless_it_is_a_copy():
    x = pl.ones(3)
    assert not np.asarray(x).flags.writeable
    for own in (np.from_dlpack(x), np.array(x)):
        own[0] = 5
    assert x.tolist() == [1, 1, 1]


def test_an_export_keeps_its_value():
    x = pl.ones(5000).eval()
    seen = np.asarray(x)
    x += 1
    x.eval()
    assert (seen[0], float(x[0])) == (1, 2)


def test_asarray_copies_unless_told_not_to():
    for source in (np.ones(3), array.array("d", [1, 1, 1])):
        shared = pl.asarray(source, copy=False)
        copies = [
            pl.asarray(source),
            pl.asarray(shared, copy=True),
            pl.from_dlpack(np.asarray(source)),
        ]
        copies += [pl.astype(shared, shared.dtype).eval(), copy.copy(shared).eval()]
        source[0] = 9
        assert [x.tolist()[0] for x in (shared, *copies)] == [9, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    "source, keywords",
    [([1], {}), (np.ones(1), {"dtype": pl.int8}), (np.ones(1, ">f4"), {}), (np.ones(2, "i4,i1")["f0"], {})],
)
def test_what_needs_a_copy_is_refused_without_one(source, keywords):
    assert pl.asarray(source, **keywords).tolist()[0] == 1
    with pytest.raises(ValueError, match="copy is False"):
        pl.asarray(source, copy=False, **keywords)


def test_buffers_keep_their_layout():
    grid = np.arange(12, dtype=np.int16).reshape(3, 4)[::-1, ::2]
    assert pl.asarray(memoryview(grid), copy=False).tolist() == grid.tolist()
    assert pl.asarray(b"ab").tolist() == [97, 98]


def test_borrowed_memory_is_never_written_and_is_held_only_while_needed():
    source = np.ones(5000)
    alive = weakref.ref(source)
    x = pl.from_dlpack(source, copy=False)
    x[0] = 7
    pending = x * 2
    assert (float(pending[0]), source[0]) == (14, 1)
    del source, x
    pending.eval()
    assert alive() is None


def test_an_unused_capsule_frees_its_tensor():
    source = np.ones(3)
    alive = weakref.ref(source)
    x = pl.from_dlpack(source, copy=False)
    capsules = [x.__dlpack__(max_version=version, copy=False) for version in (None, (0, 8), (1, 3))]
    assert ["versioned" in repr(capsule) for capsule in capsules] == [False, False, True]
    del source, x
    assert alive() is not None
    del capsules
    assert alive() is None


def test_memory_may_be_released_on_a_thread_without_the_gil():
    source = bytearray(8)
    thread = threading.Thread(target=(pl.asarray(source, copy=False) + 1).eval)
    thread.start()
    thread.join()
    del thread
    gc.collect()
    source.append(1)  # which an exported buffer would forbid
    assert len(source) == 9


def test_refusals():
    x = pl.ones(2)
    with pytest.raises(TypeError, match="no dtype holds"):
        pl.asarray(np.ones(2, np.clongdouble))
    with pytest.raises(BufferError, match="takes a copy"):
        x.__dlpack__(dl_device=(2, 0), copy=False)
    with pytest.raises(BufferError, match="only to"):
        x.__dlpack__(dl_device=(4, 0))
    with pytest.raises(ValueError, match="no stream"):
        x.__dlpack__(stream=1)
    with pytest.raises(TypeError, match="no bfloat16"):
        np.asarray(x.astype(pl.bfloat16))
    for mixed in (
        lambda: x + np.ones(2),
        lambda: np.ones(2) + x,
        lambda: np.ones(2) @ x,
        lambda: x == np.ones(2),
    ):
        with pytest.raises(TypeError, match="plait.asarray"):
            mixed()


def test_exchanges_leak_nothing():
    source = np.ones(16)
    references = sys.getrefcount(source)

    def exchange():
        np.from_dlpack(pl.from_dlpack(source))
        np.asarray(pl.from_dlpack(source, copy=False))
        np.from_dlpack(Legacy(pl.asarray(source)))
        pl.asarray(memoryview(source), copy=False).__dlpack__()

    assert growth_over_exchanges(exchange) < 100_000
    assert sys.getrefcount(source) == references


def test_pickles_hold_every_dtype_and_old_ones_load():
    for dtype in pl.DType:
        back = pickle.loads(pickle.dumps(pl.eye(2, 3, dtype=dtype).T))
        assert (back.dtype, back.tolist()) == (dtype, [[1, 0], [0, 1], [0, 0]])
    first_release = b"cplait._pickling\nrestore\n(C\x04\x01\x00\x02\x00(I2\ntVint16\nVcpu\ntR."
    assert pickle.loads(first_release).tolist() == [1, 2]


def test_the_structs_are_those_of_the_upstream_header(tmp_path):
    header = next(file for file in importlib.metadata.files("apache-tvm-ffi") if file.name == "dlpack.h")
    library = Path(os.environ["PLAIT_LIBRARY"])
    includes = [f"-I{folder}" for folder in (header.locate().parents[1], ROOT, ROOT / "frontend/include")]
    source, program = Path(__file__).with_name("upstream_dlpack.cpp"), tmp_path / "program"
    compiler = os.environ.get("CXX", "c++")
    subprocess.run([compiler, "-std=c++20", *includes, source, library, "-o", program], check=True)
    printed = subprocess.check_output([program], env=os.environ | {"LD_LIBRARY_PATH": str(library.parent)})
    assert printed == b"[[0 2]\n [1 3]]"
