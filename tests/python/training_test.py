"""Optimizers and checkpoints, on nested containers of Python's tensors."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plait as pl

RANDOM = np.random.default_rng(0)
DATA, LABELS = pl.asarray(RANDOM.normal(size=(32, 64))), pl.asarray(RANDOM.integers(64, size=32))
START = {"a": RANDOM.normal(size=(64, 64)), "b": RANDOM.normal(size=(64, 64)), "bias": np.zeros(64)}


def new_model():
    return {name: pl.asarray(value) for name, value in START.items()}


def loss(model, labels=LABELS):
    return pl.cross_entropy(pl.tanh(DATA @ model["a"]) @ model["b"] + model["bias"], labels)


def backwards(tree):
    return dict(reversed(tree.items()))


def train(model, state, steps):
    for _ in range(steps):
        gradients = pl.grad(loss)(model)
        pl.clip_grad_norm(gradients, 1.0)
        pl.adamw_step(model, state, gradients, 0.01)


def assert_same(model, other):
    assert all(pl.array_equal(model[name], other[name]) for name in START)


def test_adamw_follows_its_formula_whatever_the_order_of_keys():
    model, wanted = new_model(), copy.deepcopy(START)
    state, first, second = pl.adamw_state(model), dict.fromkeys(START, 0), dict.fromkeys(START, 0)
    decays = {"bias": False, "b": False, "a": True}
    for step in (1, 2, 3):
        gradients = pl.grad(loss)(model)
        for name in START:
            g = np.asarray(gradients[name])
            first[name], second[name] = 0.8 * first[name] + 0.2 * g, 0.9 * second[name] + 0.1 * g * g
            change = first[name] / (1 - 0.8**step) / (np.sqrt(second[name] / (1 - 0.9**step)) + 1e-3)
            wanted[name] = wanted[name] * (1 - 0.1 * 0.5 * decays[name]) - 0.1 * change
        model = backwards(model)
        pl.adamw_step(
            model, state, gradients, 0.1, beta1=0.8, beta2=0.9, eps=1e-3, weight_decay=0.5, decays=decays
        )
    assert state["steps"].item() == 3
    for name in START:
        assert_allclose(model[name], wanted[name], rtol=1e-10)


def test_sgd_writes_through_every_name_and_view():
    flat = pl.ones(4)
    part, lone, before = flat[1:3], pl.zeros(()), flat + 0
    state = pl.sgd_state([part, lone])
    for _ in range(2):
        pl.sgd_step([part, lone], state, (pl.ones(2), pl.ones(())), pl.asarray(0.5), momentum=0.5)
    assert (flat.tolist(), lone.item(), state[1].item()) == ([1, -0.25, -0.25, 1], -1.25, 1.5)
    assert before.sum() == 4
    pl.sgd_step(lone, None, pl.ones(()), 1)
    assert lone.item() == -2.25


def test_clipping_scales_in_place():
    gradients = {"a": pl.asarray([3.0]), "b": [pl.asarray(4.0)]}
    assert pl.clip_grad_norm(gradients, 1).item() == 5
    assert_allclose([gradients["a"].item(), gradients["b"][0].item()], [0.6, 0.8], rtol=1e-6)


def test_a_loop_stops_compiling_and_updates_in_place():
    model = new_model()
    state = pl.adamw_state(model)
    train(model, state, 4)

    def places():  # a result may take over the memory of any old value of its size
        trees = model, state["first_moment"], state["second_moment"]
        return {np.asarray(tree[name]).ctypes.data for tree in trees for name in "ab"}

    before, plans = places(), pl.counters()["plans_built"]
    for _ in range(3):
        train(model, state, 1)
        assert (places(), pl.counters()["plans_built"]) == (before, plans)


def test_a_refused_step_changes_nothing():
    model = new_model()
    state, gradients = pl.adamw_state(model), pl.grad(loss)(model)
    for error, message, parameters, given in [
        (IndexError, "out of range|label", model, pl.grad(loss)(model, LABELS + 64 - LABELS[0])),
        (TypeError, "gradients must be a dict with the keys", model, {"a": gradients["a"]}),
        (
            ValueError,
            r"That tensor is parameters\['bias'\]",
            model,
            gradients | {"bias": pl.zeros(3, dtype=float)},
        ),
        (ValueError, "are the same", model | {"b": model["a"]}, gradients),
        (ValueError, "views of one", model | {"b": model["a"].T}, gradients),
        (ValueError, "read-only", model | {"bias": pl.broadcast_to(pl.zeros(1, dtype=float), 64)}, gradients),
    ]:
        with pytest.raises(error, match=message):
            pl.adamw_step(parameters, state, given, 0.1)
    assert_same(model, new_model())
    assert state["steps"].item() == 0


def test_a_whole_step_is_traced():
    def step(model, state):
        train(model, state, 1)
        return model, state

    model, eager = new_model(), new_model()
    state = pl.adamw_state(model)
    function = pl.trace(step, [model, state])
    for _ in range(3):
        model, state = function(model, state)
    train(eager, pl.adamw_state(eager), 3)
    assert state["steps"].item() == 3
    assert all(pl.allclose(model[name], eager[name], 1e-9, 1e-9) for name in START)
    with pytest.raises(RuntimeError, match="from outside the trace"):
        pl.trace(lambda model: step(model, state), [model])


def test_a_traced_step_must_return_its_state():
    def step(weight, velocity):
        pl.sgd_step(weight, velocity, pl.ones(1), 1, momentum=0.9)
        return weight

    with pytest.raises(RuntimeError, match=r"parameter 1 .* is not returned"):
        pl.trace(step, [pl.zeros(1), pl.zeros(1)])


def test_a_resumed_run_is_the_unbroken_one(tmp_path):
    model, path = new_model(), tmp_path / "run.safetensors"
    state = pl.adamw_state(model)
    train(model, state, 2)
    pl.save_checkpoint(path, model, state, {"note": "größer"})
    train(model, state, 2)

    resumed = backwards(new_model())
    resumed_state = pl.adamw_state(resumed)
    assert pl.load_checkpoint(path, resumed, resumed_state) == {"note": "größer"}
    train(backwards(resumed), resumed_state, 2)
    assert_same(resumed, model)
    for_inference = new_model()
    pl.load_checkpoint(path, for_inference)
    pl.load_checkpoint(path, resumed, resumed_state)
    assert_same(for_inference, resumed)
    # C++ numbers its lists in the same way.
    assert list(pl.load_safetensors(path)) == [
        *(f"parameters.{k}" for k in range(3)),
        *(f"state.{k}" for k in range(7)),
    ]


def test_a_checkpoint_with_no_names_loads_by_position(tmp_path):
    path = tmp_path / "run.safetensors"
    pl.save_safetensors(path, {"parameters.0": pl.ones(2), "parameters.1": pl.full(2, 5.0)})
    model = {"z": pl.zeros(2), "a": pl.zeros(2)}
    assert pl.load_checkpoint(path, model) == {}
    assert (model["z"].tolist(), model["a"].tolist()) == ([1, 1], [5, 5])


def test_a_checkpoint_that_does_not_fit_changes_nothing(tmp_path):
    path, x = tmp_path / "run.safetensors", pl.zeros(2)
    pl.save_checkpoint(path, {np.str_("a"): pl.ones(2), "b": pl.ones(2)})
    for message, model in [
        (r"it has no parameters\['c'\]", {"a": x, "c": pl.zeros(2)}),
        (r"no place for its parameters\['b'\]", {"a": x}),
        (r"it has no parameters\[0\]", [x, pl.zeros(2)]),
        (r"is f32\[2\], not f32\[3\]\nThat tensor is parameters\['b'\]", {"a": x, "b": pl.zeros(3)}),
    ]:
        with pytest.raises(OSError, match=message):
            pl.load_checkpoint(path, model)
    pl.save_safetensors(path, {"parameters.0": x}, metadata={"plait.places": "[1"})
    with pytest.raises(OSError, match="damaged"):
        pl.load_checkpoint(path, {"a": x})
    with pytest.raises(FileNotFoundError):
        pl.load_checkpoint(tmp_path / "absent", x)
    assert x.sum() == 0
