"""The plait command on ONNX files, and the example that makes a C program of one."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx_models import by_onnx_runtime, from_text, saved

PLAIT = os.environ.get("PLAIT_COMMAND")
BUILD = Path(__file__).parents[2] / "examples/sentence_embedder/build"
pytestmark = pytest.mark.skipif(PLAIT is None, reason="PLAIT_COMMAND does not name the command")

VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "cafe", "un", "##aff", "##able", "##a", ",", "好", "ß"]
ENCODER = """g (int64[batch, length] input_ids, int64[batch, length] attention_mask,
        int64[batch, length] token_type_ids)
        => (float[batch, length, 6] last_hidden_state) {
    ids = Add(input_ids, token_type_ids)
    [look_up] words = Gather(table, ids)
    flags = Cast <to = 1> (attention_mask)  mask = Unsqueeze(flags, last)  seen = Mul(words, mask)
    [gather_context] context = ReduceSum(seen, middle)
    mixed = Mul(words, context)  last_hidden_state = Tanh(mixed)
}"""


@pytest.fixture
def model(tmp_path):
    table = np.random.default_rng(0).standard_normal((len(VOCABULARY), 6), np.float32) / 3
    return saved(from_text(ENCODER, table=table, last=[2], middle=[1]), tmp_path)


def run(*words, status=0, **options):
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def arguments_for(ids):
    return [np.int64([ids]), np.ones((1, len(ids)), np.int64), np.zeros((1, len(ids)), np.int64)]


def test_run_explain_and_view(model, tmp_path):
    arrays = arguments_for([2, 4, 3])
    for name, array in zip("abc", arrays, strict=True):
        np.save(tmp_path / name, array)
    run(PLAIT, "run", model, "token_type_ids=c.npy", "a.npy", "b.npy", "-o", "y.npy", cwd=tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), by_onnx_runtime(model, arrays)[0], atol=1e-6)
    assert "result 0 (last_hidden_state): f32[1, 3, 6]" in run(
        PLAIT, "run", model, "a.npy", "b.npy", "c.npy", cwd=tmp_path
    )
    explanation = run(PLAIT, "explain", model, "--size", "length=9")
    assert "length = 9" in explanation and "gather_context" in explanation
    assert '"look_up"' in Path(run(PLAIT, "view", model).strip()).read_text()
    np.save(tmp_path / "a", arrays[0] + 10)
    assert "look_up: index: the index" in run(
        PLAIT, "run", model, "a.npy", "b.npy", "c.npy", cwd=tmp_path, status=1
    )


def test_the_sentence_embedder(model, tmp_path):
    (tmp_path / "words.txt").write_text("\r\n".join(VOCABULARY))
    folder = tmp_path / "an embedder"
    run(BUILD, model, tmp_path / "words.txt", folder, env=os.environ | {"PLAIT": PLAIT})
    sentences = {
        "CAFÉ,\tunaffable": [4, 9, 5, 6, 7],
        "": [],
        "unable unaffx ß好好": [5, 7, 1, 11, 10, 10],
        "un" + "a" * 98: [5] + [8] * 98,
        "un" + "a" * 99: [1],
    }
    lines = list(sentences) * 4  # more than a batch
    printed = run(folder / "embed", input="\n".join(lines) + "\n").splitlines()
    for line, numbers in zip(lines, printed, strict=True):
        mean = by_onnx_runtime(model, arguments_for([2, *sentences[line], 3]))[0][0].mean(0)
        np.testing.assert_allclose(np.float32(numbers.split()), mean / np.linalg.norm(mean), atol=1e-5)
    assert "line 2 has 602 tokens" in run(folder / "embed", input="un\n" + "un " * 600, status=1)
    assert "line 1 is not UTF-8" in run(folder / "embed", input="café", encoding="latin-1", status=1)
