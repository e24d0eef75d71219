"""Quantization, GGUF files and the 8-bit floats. C++'s tests have the details."""

import pickle
import struct

import numpy as np
import pytest

import plait as pl

FLOAT8 = [pl.float8_e4m3fn, pl.float8_e5m2]


def text(content):
    return struct.pack("<Q", len(content)) + content


def test_load_gguf(tmp_path):
    header = b"GGUF" + struct.pack("<IQQ", 3, 1, 3)
    header += text(b"tokens") + struct.pack("<IIQ", 9, 8, 2) + text("é".encode()) + text(b"\xff")
    header += text(b"flag") + struct.pack("<I?", 7, True) + text(b"huge") + struct.pack("<IQ", 10, 2**64 - 1)
    header += text(b"w") + struct.pack("<IQQIQ", 2, 32, 1, 8, 0)
    path = tmp_path / "x.gguf"
    path.write_bytes(header + bytes(-len(header) % 32) + struct.pack("<e32b", 0.5, *range(-16, 16)))
    metadata = pl.load_gguf_metadata(path)
    assert metadata == {"tokens": ["é", "\udcff"], "flag": True, "huge": 2**64 - 1}
    assert metadata["flag"] is True
    for loaded in (pl.load_gguf(path), pl.load_gguf(str(path), ["w"], map=True, device="cpu")):
        np.testing.assert_array_equal(
            loaded["w"], np.arange(-16, 16, dtype=np.float32)[None] / 2, strict=True
        )
    with pytest.raises(FileNotFoundError):
        pl.load_gguf(tmp_path / "absent.gguf")
    with pytest.raises(OSError, match="it is not a GGUF file"):
        pl.load_gguf(__file__)


def test_quantize_takes_its_options_and_maps():
    x = pl.asarray([[-8.0, 4.0], [2.0, -1.0]])
    codes, scales = pl.quantize(x, 4, group=None, axis=0, scale_dtype=pl.float32)
    assert (codes.tolist(), scales.tolist(), scales.dtype) == ([[160, 160]], [[1, -0.5]], pl.float32)
    assert pl.dequantize(codes, scales, 4, group=None, axis=0).tolist() == x.tolist()
    columns = pl.vmap(lambda column: pl.fake_quantize(column + 0.25, bits=4, group=2), 1, 1)(x)
    assert columns.tolist() == [[-7.75, 4.25], [1.9375, -0.53125]]


def test_limits_of_float8():
    found = [(each.bits, each.eps, each.max, each.smallest_normal) for each in map(pl.finfo, FLOAT8)]
    assert found == [(8, 0.125, 448, 2**-6), (8, 0.25, 57344, 2**-14)]


@pytest.mark.parametrize("dtype", FLOAT8, ids=str)
def test_float8_is_exchanged(dtype, tmp_path):
    x = pl.asarray([0.5, -3], dtype=dtype.name)
    pl.save_npy(tmp_path / "x.npy", x)
    records = np.load(tmp_path / "x.npy")
    assert records[dtype.name].tobytes() == x.tobytes()
    np.save(tmp_path / "x.npy", records)
    for again in (pickle.loads(pickle.dumps(x)), pl.from_dlpack(x), pl.load_npy(tmp_path / "x.npy")):
        assert (again.dtype, again.tolist()) == (dtype, [0.5, -3])
    with pytest.raises(TypeError, match=f"NumPy has no {dtype}"):
        np.asarray(x)


def test_dtypes_keep_the_numbers_that_pickles_hold():
    assert [pl.DType(number) for number in (9, 11, 14, 15)] == [
        pl.float16,
        pl.float32,
        pl.complex128,
        FLOAT8[0],
    ]
