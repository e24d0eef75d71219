"""What the module has beyond the standard."""

import copy
import ctypes
import inspect
import pickle
import platform
import subprocess
import sys
import threading
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import scipy.special

import plait as pl


def line_above():
    return f"module_test.py:{inspect.currentframe().f_back.f_lineno - 1}"


def cost_of(action):
    before = pl.counters()
    action()
    return {name: total - before[name] for name, total in pl.counters().items()}


def normal(*shape):
    return np.random.default_rng(len(shape)).normal(size=shape)


def test_ops_fuse_and_inspection_names_python_lines():
    x = pl.asarray(normal(4, 50))
    e = pl.exp(x - x.max(-1, keepdims=True))
    place = line_above()
    p = e / e.sum(-1, keepdims=True)
    assert place in pl.explain(p)
    assert "exp" in pl.dump([p, e], stage="kernels")
    assert not p.is_evaluated
    assert cost_of(p.eval)["kernels_launched"] == 1
    np.testing.assert_allclose(p, scipy.special.softmax(normal(4, 50), axis=-1))


def test_an_error_names_the_line_outside_the_package():
    with pytest.raises(TypeError) as raised:
        pl.grad(pl.sum)(pl.arange(3))
    assert str(raised.value).startswith(line_above())


@pytest.mark.parametrize(
    "error, text, action",
    [
        (ValueError, "broadcast", lambda x: x + pl.ones(4)),
        (ValueError, "axis 2", lambda x: pl.sum(x, axis=2)),
        (ValueError, "stage is one of", lambda x: pl.dump(x, stage="nothing")),
        (ValueError, "differ in length", lambda x: pl.asarray([[1], [2, 3]])),
        (ValueError, "differ in length", lambda x: pl.asarray([[], 1])),
        (ValueError, "no device", lambda x: pl.Device("tpu")),
        (ValueError, "broadcast", lambda x: x.__ipow__(pl.ones((2, 3)))),
        (ValueError, "shape", lambda x: x.__imatmul__(pl.ones((3, 2)))),
        (TypeError, "axis must be", lambda x: x.sum(True)),
        (ValueError, "NaN", lambda x: int(x[0] * pl.nan)),
        (ValueError, "use any", lambda x: bool(x)),
        (TypeError, "float32|f32", lambda x: x & x),
        (TypeError, "cannot put a float", lambda x: pl.arange(3).__ipow__(0.5)),
        (TypeError, "from a str", lambda x: pl.asarray(["a"])),
        (TypeError, "unsupported operand", lambda x: x + "a"),
        (TypeError, "no length", lambda x: list(x[0])),
        (TypeError, "unhashable", hash),
        (TypeError, "plait.asarray", lambda x: x == [1, 1, 1]),
        (TypeError, "dtype must be", lambda x: pl.zeros(2, dtype=3)),
        (TypeError, "no gradient", lambda x: pl.layer_norm(x, eps=x[0])),
        (TypeError, "datetime64", lambda x: pl.asarray(np.datetime64("2020"))),
        (TypeError, "takes 0 tensors", lambda x: pl.trace(lambda: x, [])(x)),
        (ValueError, "step", lambda x: x[::0]),
        (OverflowError, "300", lambda x: pl.asarray([300], dtype=pl.uint8)),
        (IndexError, "out of range", lambda x: x[3]),
        (IndexError, "out of range", lambda x: x[pl.asarray([3])].tolist()),
        (IndexError, "out of range", lambda x: pl.expand_dims(x, 2)),
        (IndexError, "no index", lambda x: x[0.5]),
        (MemoryError, "cannot allocate", lambda x: pl.ones(2**58).eval()),
        (FileNotFoundError, "missing", lambda x: pl.load_npy("missing.npy")),
        (OSError, "module_test.py", lambda x: pl.load_safetensors(__file__)),
        (RuntimeError, "not available", lambda x: x.to_device("cuda:99")),
    ],
)
def test_errors_are_the_usual_exceptions(error, text, action):
    with pytest.raises(error, match=text) as raised:
        action(pl.ones(3))
    assert raised.type is error


def test_python_values_become_tensors():
    cases = [
        ([True, 2], pl.int64),
        ([1, 0.5], pl.float32),
        ([np.float64(0.1), 1], pl.float64),
        ([np.ones(2, np.int8), np.zeros(2, np.uint8)], pl.int16),
        ([pl.asarray(1.5), 2], pl.float32),
        (np.uint16(3), pl.uint16),
        (range(3), pl.int64),
        ([[], []], pl.float32),
    ]
    for given, dtype in cases:
        x = pl.asarray(given)
        assert (x.dtype, x.tolist()) == (dtype, np.asarray(given).tolist())
    assert (np.float32(2) * pl.ones(1, dtype=pl.float16) + np.int64(1)).dtype == pl.float16
    assert pl.arange(5)[[4, 0]].tolist() == pl.arange(5)[np.array([4, 0])].tolist() == [4, 0]
    assert pl.arange(5)[-(10**30) : 10**30].tolist() == [0, 1, 2, 3, 4]


def test_an_update_changes_no_copy():
    x = pl.zeros((2, 2), dtype=pl.float64)
    same, others = x, [+x, copy.copy(x), copy.deepcopy(x), pl.astype(x, x.dtype)]
    x[0] = [0.1, 2]
    assert same.tolist() == [[0.1, 2], [0, 0]]
    assert all(not pl.any(other) for other in others)


def test_printing():
    x = pl.arange(4).reshape(2, 2)
    assert repr(x) == "Tensor([[0 1]\n        [2 3]], shape=(2, 2), dtype=int64)"
    assert (str(x), f"{x.mean():.2f}", 3 in x, 4 in x) == ("[[0 1]\n [2 3]]", "1.50", True, False)


def test_a_notebook_shows_the_graph_of_a_pending_tensor():
    x = pl.tanh(pl.asarray([1.0] * 100))
    assert "tanh" in x._repr_html_()
    assert cost_of(lambda: pl.show(x))["kernels_launched"] == 0
    assert "<iframe" in pl.show(x)._repr_html_() and "pl.tanh(pl.asarray" in pl.show(x).html
    assert x.eval()._repr_html_() is None


@pytest.mark.parametrize("step", ["x = pl.sin(x) * 0.5 + 1", "x += 1", "x[i % 7] = x[0] + i"])
def test_a_loop_that_reads_nothing_stops_compiling(step):
    state = {"pl": pl, "x": pl.ones(100)}
    loop = compile(f"for i in range(10_000): {step}", "loop.py", "exec")
    exec(loop, state)
    exec(loop, state)
    cost = cost_of(lambda: exec(loop, state))
    assert cost["kernels_launched"] > 0
    assert cost["kernels_compiled"] == 0


@pytest.mark.parametrize("read", [pl.eval, float, np.asarray, str, pl.unique_values, lambda x: x[x > 0]])
def test_evaluation_lets_other_threads_run(read):
    def work():
        is_reading.append(True)
        read(total)
        is_reading.clear()

    # With so long an interval, a thread gives up the GIL only by its own choice.
    total, is_reading, interval = pl.sin(pl.arange(2e7)).sum(), [], sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=work)
        thread.start()
        was_seen = bool(is_reading)
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert was_seen


@pytest.mark.parametrize(
    "work",
    [
        "pl.asarray(np.ones(100_000))",
        "(pl.asarray(bytearray(100_000), copy=False) * 2).eval()",
        "float(functools.reduce(lambda x, _: pl.sin(x), range(step), pl.rand(99)).sum())",
    ],
)
def test_a_process_exits_cleanly_with_tensors_alive_and_a_daemon_at_work(work):
    program = f"""
import functools, itertools, threading, numpy as np, plait as pl
kept = [np.asarray(pl.ones(3)), pl.from_dlpack(np.ones(3)) + 1, pl.asarray(bytearray(3), copy=False)]
def spin():
    for step in itertools.count(): {work}
threading.Thread(target=spin, daemon=True).start()
float(kept[1][0])
"""
    for _ in range(3):
        result = subprocess.run([sys.executable, "-c", program], capture_output=True)
        assert (result.returncode, result.stderr) == (0, b"")


def test_threads_keep_each_others_updates():
    x, places, one = pl.zeros(600), pl.arange(600), pl.ones(1)

    def through_masks():
        for place in range(300):
            x[places == place] = one

    thread = threading.Thread(target=through_masks)
    thread.start()
    for place in range(300, 600):
        x[place] = 1
        float(one[0])  # which lets the other thread run
    thread.join()
    assert float(x.sum()) == 600


def test_a_list_is_assigned_in_the_dtype_of_its_target():
    x = pl.zeros(2, dtype=pl.uint64)
    x[:] = [1, 2**63]
    x[x > 2**63] = []
    assert (x.tolist(), x[1].__index__()) == ([1, 2**63], 2**63)
    with pytest.raises(OverflowError):
        x[:] = [-1, 0]
    with pytest.raises(TypeError, match="cannot put a float"):
        x[:] = [0.5, 0]


def test_numpys_functions_and_habits():
    x = pl.arange(4, dtype=pl.uint8)
    assert (np.sum(x), np.std(x, ddof=2), np.concatenate([x, x]).size) == (6, 2.5**0.5, 8)
    assert pl.clip(x, -1, 300).tolist() == x[np.True_][0].tolist() == [0, 1, 2, 3]
    assert pl.sum(x, axis=range(1)).tolist() == 6
    assert pl.asarray([x, [4, 5, 6, 7]]).tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_functions_are_copied_and_pickled():
    weight = pl.asarray([2.0, 3.0])
    model = {
        "activation": pl.relu,
        "traced": pl.trace(lambda x: (x * weight,), [pl.Spec(pl.float32, ("n", 2))]),
    }
    for again in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert again["activation"] is pl.relu
        assert again["traced"](pl.ones((1, 2)))[0].tolist() == [[2, 3]]


def test_a_pickled_function_keeps_a_tied_weight_narrow_and_has_it_once():
    values = pl.asarray(np.full((512, 256), 3, np.int8))
    weight = values * pl.asarray(np.full((512, 1), 0.5, np.float32))
    tied = pl.trace(lambda ids: weight[ids] @ weight.T, [pl.Spec(pl.int32, ("n",))])
    pickled = pickle.dumps(tied)
    assert len(pickled) < 1.4 * values.size  # base64 adds a third
    assert pickle.loads(pickled)(pl.asarray([7], dtype=pl.int32)).tolist() == [[1.5 * 1.5 * 256] * 512]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it sets MXCSR")
def test_numbers_convert_alike_when_subnormals_are_flushed():
    libm, usual, flushing = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(usual)
    libm.fegetenv(flushing)
    flushing[7] = 0xDFC0  # it also rounds up
    scalar = np.float32(1e-40)
    libm.fesetenv(flushing)
    try:
        tiny = pl.asarray([1e-40])
        seen = [tiny.tolist()[0], float(tiny[0]), (pl.ones(()) * 1e-40).item(), str(tiny[0])]
        from_numpy = [(pl.ones(()) * scalar).item(), pl.asarray([scalar]).item()]
        truths = [bool(pl.asarray(1e-320, dtype=pl.float64)), pl.asarray([1e-320], dtype=pl.bool).item()]
        limits = pl.finfo(pl.float64)
    finally:
        libm.fesetenv(usual)
    assert seen == [float(np.float32(1e-40))] * 3 + ["1e-40"]
    assert from_numpy == [float(scalar)] * 2
    assert truths == [True, True]
    assert limits == pl.finfo(pl.float64)


def test_a_gradient_passes_on_auxiliary_values():
    def loss(model):
        assert isinstance(model, OrderedDict)
        return model["w"] ** 2, {"twice": model["w"] * 2}

    gradients, aux = pl.grad(loss, has_aux=True)(OrderedDict(w=pl.asarray(3.0), bias=None))
    pl.eval(gradients, aux)
    assert aux["twice"].is_evaluated
    assert (float(gradients["w"]), gradients["bias"], float(aux["twice"])) == (pytest.approx(6), None, 6)


def test_a_traced_function_serves_any_size():
    def centred(x):
        rows = x.shape[0]
        assert (repr(rows + 1), x.size) == ("rows + 1", 3 * rows)
        return pl.reshape(x[1:] - x.sum(0) / rows, (rows - 1, 3, 1))

    function = pl.trace(centred, [pl.Spec(pl.float64, ("rows", 3))])
    assert function.size_names == ["rows"]
    for each in (function, pl.Function.parse(function.dump())):
        for rows in (2, 9):
            x = normal(rows, 3)
            np.testing.assert_allclose(each(pl.asarray(x)), (x[1:] - x.mean(0))[..., None])
    assert "module_test.py" in function.explain()


def test_a_trace_keeps_tuples_and_passes_on_exceptions():
    spec = [pl.Spec(pl.float32, ["n"])]
    (first,) = pl.trace(lambda x: (x[: pl.Extent("k")],), spec)(pl.ones(5), k=2)
    assert first.shape == (2,)
    with pytest.raises(ZeroDivisionError):
        pl.trace(lambda x: 1 / 0, spec)
    with pytest.raises(RuntimeError, match="is traced"):
        pl.trace(lambda x: x if x.sum() > 0 else -x, spec)
    with pytest.raises(TypeError, match="returned None"):
        pl.trace(lambda x: None, spec)


def test_an_export_is_called_through_ctypes(tmp_path):
    pl.trace(lambda x: x * 2, [pl.Spec(pl.float32, (4,))]).export_to(tmp_path, "twice")
    x, y = np.arange(4, dtype=np.float32), np.zeros(4, np.float32)
    pointers = [ctypes.c_void_p(each.ctypes.data) for each in (x, y)]
    assert ctypes.CDLL(tmp_path / "libtwice.so").twice(*pointers, None, None) == 0
    assert y.tolist() == [0, 2, 4, 6]


def test_exported_functions_share_a_weights_file(tmp_path):
    w, spec = pl.asarray([1.0, 2, 3, 4], dtype=pl.float32), [pl.Spec(pl.float32, (4,))]
    functions = {"plus": pl.trace(lambda x: x + w, spec), "times": pl.trace(lambda x: x * w, spec)}
    pl.export_functions(functions, tmp_path, "both", weights_file=True)
    functions["plus"].export_to(tmp_path, "one", shared_library=False, weights_file=True)
    library = ctypes.CDLL(tmp_path / "libboth.so")
    assert library.both_open_weights(bytes(tmp_path / "one.weights.safetensors"), 1) == 0
    x, y = np.full(4, 10, np.float32), np.zeros(4, np.float32)
    assert library.both_times(*(ctypes.c_void_p(each.ctypes.data) for each in (x, y)), None, None) == 0
    assert y.tolist() == [10, 20, 30, 40]


def test_gradients_follow_the_structure_of_their_arguments():
    def loss(model, x, power=1):
        return (model["w"] * x**power + model["rest"][0] * pl.stop_gradient(x)).sum()

    model, x = {"w": pl.asarray(2.0), "rest": (pl.asarray(1.0),)}, pl.asarray([1.0, 3.0])
    value, (of_model, of_x) = pl.value_and_grad(loss, (0, 1))(model, x, power=2)
    assert (float(value), float(of_model["w"]), float(of_model["rest"][0])) == (24, 10, 4)
    assert of_x.tolist() == [4, 12]
    assert float(pl.grad(pl.grad(lambda y: y**3))(pl.asarray(2.0))) == pytest.approx(12)
    with pytest.raises(ValueError):
        pl.grad(pl.sin)(x)


def test_files(tmp_path):
    x = pl.arange(6).reshape(2, 3)
    pl.save_npy(tmp_path / "x.npy", x)
    pl.save_npz(tmp_path / "x.npz", {"x": x, "y": -x}, compressed=True)
    pl.save_safetensors(tmp_path / "x.safetensors", {"x": x}, metadata={"step": "3"})
    found = [
        np.load(tmp_path / "x.npy"),
        np.load(tmp_path / "x.npz")["x"],
        pl.load_npy(tmp_path / "x.npy"),
        *pl.load_npz(tmp_path / "x.npz", ["x"]).values(),
        pl.load_safetensors(str(tmp_path / "x.safetensors"))["x"],
    ]
    assert [each.tolist() for each in found] == [x.tolist()] * 5
    assert pl.load_safetensors_metadata(tmp_path / "x.safetensors") == {"step": "3"}


def test_layers_match_their_formulas():
    a, w = normal(4, 6), normal(6)
    x, weight, softmax = pl.asarray(a), pl.asarray(w), scipy.special.softmax
    image, windows = x.reshape(1, 4, 6), a.reshape(2, 2, 3, 2)
    cases = [
        (pl.gelu(x), a * scipy.special.ndtr(a)),
        (pl.log_softmax(x, 0), np.log(softmax(a, 0))),
        (pl.logsumexp(x, 1), scipy.special.logsumexp(a, 1)),
        (pl.layer_norm(x, weight, weight, eps=0), (a - a.mean(1)[:, None]) / a.std(1)[:, None] * w + w),
        (pl.rms_norm(x, weight, eps=1), a / np.sqrt((a * a).mean(1)[:, None] + 1) * w),
        (pl.linear(x, x, weight[:4]), a @ a.T + w[:4]),
        (pl.einsum("ij,j->i", x, weight), a @ w),
        (pl.attention(image, image, image, scale=0.5)[0], softmax(a @ a.T / 2, 1) @ a),
        (
            pl.attention(image, image, image, scale=1, softcap=2, window=2)[0],
            softmax(np.where(np.tri(4, k=1) * np.tri(4, k=1).T, 2 * np.tanh(a @ a.T / 2), -np.inf), 1) @ a,
        ),
        (
            pl.conv2d(image, image[None, :, :2, :2], stride=2)[0],
            scipy.signal.correlate2d(a, a[:2, :2], "valid")[::2, ::2],
        ),
        (pl.conv1d(x[:1], weight.reshape(1, 1, 6), padding=5)[0], np.correlate(a[0], w, "full")),
        (pl.max_pool2d(x, 2), windows.max((1, 3))),
        (pl.avg_pool2d(x, (2, 2)), windows.mean((1, 3))),
        (pl.cross_entropy(x, pl.arange(4)), -np.log(softmax(a, 1).diagonal()).mean()),
        (pl.pad(x, [(1, 0), (0, 2)], mode="reflect"), np.pad(a, [(1, 0), (0, 2)], "reflect")),
        (pl.topk(x, 2)[1], np.argsort(-a)[:, :2]),
        (pl.scatter_add(weight, pl.asarray([1, 1]), 2), w + 4 * np.eye(6)[1]),
        (pl.one_hot(pl.asarray([2]), 3), [[0, 0, 1]]),
        (pl.fma(x, 2, x), 3 * a),
    ]
    for number, (found, wanted) in enumerate(cases):
        np.testing.assert_allclose(found, wanted, atol=1e-12, err_msg=f"case {number}")


def test_draws_repeat_with_their_seed_or_key():
    def draws(**key):
        made = pl.rand(9, **key), pl.randn(9, **key), pl.randint(0, 99, 9, **key), pl.randperm(9, **key)
        return [each.tolist() for each in made]

    pl.manual_seed(1)
    first, second = draws(), draws()
    pl.manual_seed(1)
    assert draws() == first != second
    one, other = pl.split_key(pl.random_key(1))
    assert draws(key=one) == draws(key=one) != draws(key=other)


def test_the_stub_is_that_of_the_bindings():
    package = Path(pl.__file__).parent
    generated = package.parent / "_core.pyi"
    assert (package / "_core.pyi").read_text() == generated.read_text(), f"copy {generated} to python/plait"


def test_the_stubs_type_a_program(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(
        "import plait as pl\n"
        "x = pl.asarray([1.0], dtype=pl.float32, device='cpu')\n"
        "x += 2 * pl.exp(x)[0].sum(keepdims=True)\n"
        "rows: int = pl.zeros(x.shape, device='cpu').shape[0]\n"
        "mask: pl.Tensor = pl.unique_counts(x == 1).counts\n"
        "pl.exp('text')\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", tmp_path, program]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(pl.__file__).parents[1])
    errors = [line for line in result.stdout.splitlines() if ": error:" in line]
    assert len(errors) == 1 and "program.py:6" in errors[0], result.stdout
