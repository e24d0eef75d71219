"""Models that are refused, and data that lies beside a model."""

import os

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_models import called, from_text, saved

import plait as pl

PLAIN = "g (float[n] x) => (float[n] y) { y = Add(x, w) }"
WEIGHT = np.arange(3, dtype=np.float32)


def refusal(path, kind=OSError):
    with pytest.raises(kind) as caught:
        pl.load_onnx(path)
    assert f"load_onnx: {path}: " in str(caught.value)
    return str(caught.value)


def test_one_message_lists_all_that_is_missing(tmp_path):
    text = """g (float[n] x, string[2] words) => (float[n] y) {
        [first] a = Frobnicate(x)
        [second] b = Relu <glow = 1> (a)
        [third] c = Frobnicate(b)
        [fourth] d = Pad <mode = "mirror"> (x, pads)
        [fifth] e = Relu(x, x)
        [sixth] f = ReduceSum <noop_with_empty_axes = 0.5> (x)
        y = If(yes) <then_branch = t () => (float[n] r) { [inner] r = com.microsoft.BeamSearch(c) },
                     else_branch = u () => (float[n] s) { s = Identity(d) }>
    }"""
    assert refusal(saved(from_text(text, pads=[1, 1], yes=True), tmp_path), RuntimeError).splitlines()[
        1:
    ] == [
        "  the operator Frobnicate is not supported: first, third",
        "  the attribute glow of Relu is not supported: second",
        "  the operator com.microsoft.BeamSearch is not supported: inner",
        "  the element type STRING is not supported: the input words",
        "  Pad: mode = 'mirror' is not supported: fourth",
        "  Relu: input 1 is not supported: fifth",
        "  ReduceSum: the attribute noop_with_empty_axes must have the type INT: sixth",
    ]


def test_an_attribute_of_another_opset_is_not_ignored(tmp_path):
    model = from_text("g (float[n] x) => (float[n] y) { y = Clip <min = 0.0> (x) }")
    assert "the attribute min is not supported here" in refusal(saved(model, tmp_path), RuntimeError)
    model.opset_import[0].version = 6
    assert pl.load_onnx(saved(model, tmp_path))(pl.asarray([-1.0, 2])).tolist() == [0, 2]


def test_the_newest_opset_is_that_of_the_schema(tmp_path):
    newest = onnx.defs.onnx_opset_version()
    pl.load_onnx(saved(from_text(PLAIN, newest, w=WEIGHT), tmp_path))
    assert f"opset {newest + 1} is newer" in refusal(
        saved(from_text(PLAIN, newest + 1, w=WEIGHT), tmp_path), RuntimeError
    )


def test_every_truncation_is_refused(tmp_path):
    model = from_text(PLAIN, w=WEIGHT)
    del model.opset_import[1:]
    whole, path = model.SerializeToString(), tmp_path / "cut.onnx"
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        assert "cut short" in refusal(path) or length == 0


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"PK\x03\x04" + bytes(40), "archive"),
    ],
)
def test_what_stands_in_a_models_place_is_named(tmp_path, contents, cause):
    (tmp_path / "m.onnx").write_bytes(contents)
    assert cause in refusal(tmp_path / "m.onnx")


def test_what_is_no_file_or_is_too_large_is_not_read(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.onnx")
    assert "is a folder" in refusal(tmp_path)
    os.mkfifo(tmp_path / "pipe.onnx")
    assert "no regular file" in refusal(tmp_path / "pipe.onnx")
    with open(tmp_path / "large.onnx", "wb") as file:
        file.truncate(3 << 30)
    assert "over 2 GiB" in refusal(tmp_path / "large.onnx")


def field(number, contents):
    length, rest = b"", len(contents)
    while rest > 127:
        length, rest = length + bytes([rest & 127 | 128]), rest >> 7
    return bytes([number << 3 | 2]) + length + bytes([rest]) + contents


def test_deep_nesting_and_endless_expansion_are_refused(tmp_path):
    graph = b""
    for _ in range(2000):
        graph = field(1, field(5, field(6, graph)))
    (tmp_path / "deep.onnx").write_bytes(field(7, graph))
    assert "nested too deeply" in refusal(tmp_path / "deep.onnx")

    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    start = "g (float[n] x) => (float[n] y) { y = local.F0(x) }"
    assert "nested more than 64 deep" in refusal(
        saved(from_text(f"{start} {header} F0 (x) => (y) {{ y = local.F0(x) }}"), tmp_path)
    )
    doubling = "".join(
        f"{header} F{k} (x) => (y) {{ t = local.F{k + 1}(x)  y = local.F{k + 1}(t) }}" for k in range(40)
    )
    model = from_text(f"{start} {doubling} {header} F40 (x) => (y) {{ y = Identity(x) }}")
    assert "written out, it has more than" in refusal(saved(model, tmp_path))


def test_a_tensor_must_hold_what_its_shape_says(tmp_path):
    for dims, cause in [
        ([1 << 40], "has 12 bytes, and its shape takes"),
        ([1 << 40] * 2, "impossible"),
        ([-3], "impossible"),
    ]:
        model = from_text(PLAIN, w=WEIGHT)
        model.graph.initializer[0].dims[:] = dims
        assert cause in refusal(saved(model, tmp_path))
    assert "'w' is used, and no input" in refusal(saved(from_text(PLAIN), tmp_path))


def test_a_sparse_initializer(tmp_path):
    model = from_text(PLAIN)
    values, indices = numpy_helper.from_array(np.float32([5]), "w"), numpy_helper.from_array(np.int64([2]))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [3]))
    assert pl.load_onnx(saved(model, tmp_path))(pl.ones(3)).tolist() == [1, 1, 6]


def with_external_data(folder, location, **entries):
    model = from_text(PLAIN, w=WEIGHT)
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    return saved(model, folder)


def test_external_data_is_read_from_the_models_folder(tmp_path, monkeypatch):
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/w.bin").write_bytes(b"..." + WEIGHT.tobytes())
    with_external_data(tmp_path, "./weights/w.bin", offset=3, length=12)
    monkeypatch.chdir(tmp_path)
    assert called(pl.load_onnx("model.onnx"), [WEIGHT])[0].tolist() == [0, 2, 4]
    for entries, cause in [
        ({"offset": 4}, "cut short"),
        ({"offset": -1}, "bad number"),
        ({"length": 8}, "length of 8"),
    ]:
        assert cause in refusal(with_external_data(tmp_path, "weights/w.bin", **entries))
    assert "cannot open the external data of 'w', 'gone.bin'" in refusal(
        with_external_data(tmp_path, "gone.bin")
    )


def test_external_data_may_not_leave_the_folder(tmp_path):
    outside, folder = tmp_path / "model-secret.bin", tmp_path / "model"
    outside.write_bytes(WEIGHT.tobytes())
    for location in [outside, "../model-secret.bin", "a/../../model-secret.bin", ""]:
        assert "not inside the model's folder" in refusal(with_external_data(folder, location))
    (folder / "link.bin").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    for location in ["link.bin", "up/model-secret.bin"]:
        assert "leads out of the model's folder" in refusal(with_external_data(folder, location))


def test_a_hubs_cache_links_both_files_to_one_folder(tmp_path):
    blob = with_external_data(tmp_path / "blobs", "model.data")
    (tmp_path / "blobs/0123").write_bytes(WEIGHT.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/m.onnx").symlink_to(blob)
    (tmp_path / "snapshot/model.data").symlink_to("../blobs/0123")
    assert pl.load_onnx(tmp_path / "snapshot/m.onnx")(pl.ones(3)).tolist() == [1, 2, 3]
