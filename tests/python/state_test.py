"""Bad indices, gradients, traces, other libraries and forks cost a program none of its state."""

import math
import pickle
import subprocess
import sys

import numpy as np
import pytest

import plait as pl


def run_python(code):
    return subprocess.check_output([sys.executable, "-c", f"import plait as pl\n{code}"], text=True)


@pytest.mark.parametrize("index", [lambda: [0, 7], lambda: pl.arange(2) * 7, lambda: pl.arange(100_000) - 3])
def test_a_write_at_a_bad_index_raises_and_changes_nothing(index):
    x = pl.asarray([1, 2, 3])
    with pytest.raises(IndexError, match="out of range"):
        x[index()] = 0
    with pytest.raises(IndexError, match="out of range"):
        x[index()] += 1
    assert x.tolist() == [1, 2, 3]


def test_an_update_from_a_bad_index_leaves_the_last_good_value():
    x, table = pl.asarray([1, 2]), pl.arange(5)
    with pytest.raises(IndexError):
        x += table[[0, 7]]
    x += table[pl.arange(2) + 3]
    x.eval()
    x += table[pl.arange(2) + 4]
    x *= 2
    with pytest.raises(IndexError):
        x.tolist()
    assert pl.last_good(x).tolist() == [4, 6]


def test_a_call_with_a_bad_index_raises():
    look_up = pl.trace(lambda x, i: x[i], [pl.Spec(pl.int64, (3,)), pl.Spec(pl.int64, (1,))])
    with pytest.raises(IndexError, match="the index 3"):
        look_up(pl.arange(3), pl.asarray([3]))


@pytest.mark.parametrize(
    "leave",
    [
        np.asarray,
        np.from_dlpack,
        np.linalg.norm,
        np.sin,
        float,
        complex,
        math.exp,
        pl.Tensor.tolist,
        pickle.dumps,
    ],
)
def test_a_tensor_that_is_being_differentiated_does_not_leave(leave):
    def loss(x, prepare):
        leave(prepare(x[0] * 2))
        return x.sum() * x[0].item() / np.size(x)

    with pytest.raises(RuntimeError, match=r"stop_gradient.*item"):
        pl.grad(loss)(pl.asarray([3.0]), lambda x: x)
    assert pl.grad(loss)(pl.asarray([3.0]), pl.stop_gradient).tolist() == [3]


def test_a_loss_may_not_use_a_captured_tensor_in_place_of_its_argument():
    model = {"w": pl.asarray([1.0, 2.0]), "b": pl.asarray(1.0)}
    w = model["w"]
    for loss in (lambda p: (w[1:] * 2).sum(), lambda p: p["b"] * model["w"].sum()):
        with pytest.raises(RuntimeError, match="ignores its argument"):
            pl.grad(loss)(model)
    assert pl.grad(lambda x: (x * w).sum())(w).tolist() == [1, 2]
    assert pl.grad(lambda x: pl.stop_gradient(w).sum())(w).tolist() == [0, 0]
    assert pl.grad(lambda x, y: y.sum())(w, y=w).tolist() == [0, 0]


@pytest.mark.parametrize(
    "write",
    [
        lambda state, x: state.__iadd__(x),
        lambda state, x: state.__iadd__(1),
        lambda state, x: state.__setitem__(0, x[0]),
        lambda state, x: state[1:].__imul__(x[1:]),
        lambda state, x: state.__setitem__(x > 0, 0),
        lambda state, x: state.__setitem__(pl.argmax(x), 0),
    ],
)
def test_a_trace_updates_no_outside_tensor(write):
    state = pl.ones(2)

    def body(x, make_target):
        target = make_target()
        write(target, x)
        return target

    with pytest.raises(RuntimeError, match="outside the trace"):
        pl.trace(lambda x: body(x, lambda: state), [pl.Spec(pl.float32, (2,))])
    assert state.tolist() == [1, 1]
    x = pl.asarray([2.0, -3.0])
    traced = pl.trace(lambda x: body(x, lambda: state * 1), [pl.Spec(pl.float32, (2,))])
    assert traced(x).tolist() == body(x, lambda: state * 1).tolist()


def test_a_traced_value_that_was_kept_is_not_assigned_later():
    state, kept = pl.ones(2), []
    pl.trace(lambda x: kept.append(x) or x, [pl.Spec(pl.float32, (2,))])
    for write in (state.__iadd__, lambda x: state.__setitem__(..., x)):
        with pytest.raises(RuntimeError, match="outside its trace"):
            write(kept[0])
    assert state.tolist() == [1, 1]


def test_an_update_of_a_parameter_must_reach_a_result():
    def body(cache, x, gives_cache):
        cache[0][1] = x
        return (x * 2, cache) if gives_cache else x * 2

    parameters = [pl.Spec(pl.float32, (1, 2)), pl.Spec(pl.float32, ())]
    with pytest.raises(RuntimeError, match="parameter 0 .* is updated"):
        pl.trace(lambda cache, x: body(cache, x, False), parameters)
    step = pl.trace(lambda cache, x: body(cache, x, True), parameters)
    assert step(pl.zeros((1, 2)), pl.asarray(5.0))[1].tolist() == [[0, 5]]


@pytest.mark.parametrize("take", [pl.from_dlpack, pl.asarray])
def test_a_buffer_may_be_refilled_unless_it_was_lent(take):
    buffer = np.ones(3)
    copied, borrowed = take(buffer).sum(), take(buffer, copy=False).sum()
    buffer[:] = 2
    assert (float(copied), float(borrowed)) == (3, 6)


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_receiver_may_write_what_it_was_given(is_stored):
    x = pl.arange(100_000) + 1
    doubled = (x.eval() if is_stored else x) * 2
    before = pl.counters()["bytes_allocated"]
    given = np.from_dlpack(x)
    assert pl.counters()["bytes_allocated"] - before < 1.1 * given.nbytes
    given[:] = 0
    assert (int(x[0]), int(doubled[0])) == (1, 2)
    assert np.shares_memory(np.asarray(x), np.from_dlpack(x, copy=False))


DRAWS = """
import os
{}
print(pl.randint(0, 2**62, ()), flush=True)
for worker in range(2):
    if os.fork() == 0:
        print(pl.randint(0, 2**62, ()), flush=True)
        os._exit(0)
    os.wait()
print(pl.randint(0, 2**62, ()))
"""


def test_draws_differ_between_runs_and_workers_unless_seeded():
    assert len({draw for _ in range(2) for draw in run_python(DRAWS.format("")).split()}) == 8
    assert len({run_python(DRAWS.format("pl.manual_seed(3)")) for _ in range(2)}) == 1


PEAK = """
import numpy as np
{}
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) >> 10)
"""


@pytest.mark.parametrize(
    "result",
    [
        "x[0] * 2",
        "pl.topk(x, 2)[0]",
        "x[[1, 2]]",
        "x[pl.argmax(x[:, 0])]",
        "x[3, 4]",
        "pl.softmax(x)[0]",
        "x[:, -1]",
        "x[0].astype(x.dtype)",
        "x.mean()",
    ],
)
def test_small_results_let_go_of_a_gigabyte_of_batches(result):
    batches = "(pl.asarray(np.ones((256, 1024), np.float32)) for _ in range(1000))"
    assert int(run_python(PEAK.format(f"kept = [{result} for x in {batches}]"))) < 400


@pytest.mark.parametrize("side", [256, 1024])
def test_a_history_of_maxima_does_not_keep_its_states(side):
    loop = f"""
x, history = pl.ones(({side}, {side})).eval(), []
for _ in range({2**21 // side}):
    x = x + 0.1 * (pl.roll(x, 1, axis=0) - x)
    history.append(x.max())
assert set(map(float, history)) == {{1}}
"""
    assert int(run_python(PEAK.format(loop))) < 450
