"""trace, vjp and custom_gradient on nested containers."""

import pickle
from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import plait as pl

Pair = namedtuple("Pair", "low high")
ROWS = pl.Spec(pl.float32, ("rows", 2))


def model_of(scale):
    return {"w": scale * pl.eye(2), "layers": [pl.ones(2), None], "b": pl.asarray([1.0, 2.0])}


def predict(model, x):
    y = x @ model["w"] * model["layers"][0] + model["b"]
    return {"y": y, "ends": Pair(y.min(), y.max()), "more": [x, None]}


def test_a_trace_takes_and_returns_containers():
    traced = pl.trace(predict, [model_of(0), ROWS])
    for function in [traced, pickle.loads(pickle.dumps(traced))]:
        found = function(dict(reversed(model_of(3).items())), pl.ones((4, 2)))
        assert found["y"].tolist() == [[4, 5]] * 4
        assert (found["ends"].low.item(), found["ends"].high.item(), found["more"][1]) == (4, 5, None)
    assert [spec.name for spec in traced.parameters] == ["in0_w", "in0_layers_0", "in0_b", ""]
    assert type(pl.trace(lambda x: [x, -x], [ROWS])(pl.ones((1, 2)))) is list
    # A graph file has the tensors alone, in order.
    assert len(pl.Function.parse(traced.dump())(pl.eye(2), pl.ones(2), pl.ones(2), pl.ones((1, 2)))) == 4


def test_a_call_names_the_part_that_does_not_fit():
    function, x = pl.trace(predict, [model_of(0), ROWS]), pl.ones((1, 2))
    for error, message, model in [
        (TypeError, r"arguments\[0\] must be a dict with the keys", {"w": x}),
        (
            TypeError,
            r"arguments\[0\]\['layers'\] must be a list or tuple of 2",
            model_of(1) | {"layers": [x]},
        ),
        (TypeError, r"\['layers'\]\[1\] must be None", model_of(1) | {"layers": [x, x]}),
        (TypeError, r"\['b'\] must be a Tensor, not a float", model_of(1) | {"b": 1.0}),
        (ValueError, "in0_b", model_of(1) | {"b": pl.ones(3)}),
    ]:
        with pytest.raises(error, match=message):
            function(model, x)
    with pytest.raises(TypeError, match="takes 2 arguments"):
        function(x)


def test_named_tuples_match_by_their_fields():
    function = pl.trace(lambda pair: pair.high - pair.low, [Pair(pl.zeros(()), pl.zeros(()))])
    assert function((pl.ones(()), pl.zeros(()))).item() == -1
    assert [spec.name for spec in function.parameters] == ["in0_low", "in0_high"]
    with pytest.raises(TypeError, match="with the fields"):
        function(namedtuple("Other", "high low")(pl.ones(()), pl.zeros(())))


def test_a_container_that_is_changed_and_not_returned_is_refused():
    def forgetful(state, x):
        state["count"] = state["count"] + 1
        return x * state["count"]

    with pytest.raises(RuntimeError, match="in0_count of the traced function is updated"):
        pl.trace(forgetful, [{"count": pl.zeros(())}, ROWS])


def test_a_pickled_function_of_the_first_release_opens():
    text = "plait 1\n%x: f32[2] = input\n%y = neg %x\noutput %y\n"
    head = b"\x80\x02cplait._core\nFunction\n)\x81X" + len(text).to_bytes(4, "little") + text.encode()
    assert pickle.loads(head + b"\x89\x86b.")(pl.ones(2)).tolist() == [-1, -1]
    assert type(pickle.loads(head + b"\x88\x86b.")(pl.ones(2))) is tuple


def test_a_pullback_serves_any_cotangents_of_one_call():
    x, calls = pl.arange(1, 65, dtype=float), []

    def function(inputs, scale):
        calls.append(1)
        return {
            "kept": pl.dropout(inputs["x"], 0.5) * scale,
            "total": inputs["x"].sum(),
            "best": inputs["x"].argmax(),
        }

    result, pullback = pl.vjp(function, {"x": x}, pl.asarray(3.0, dtype=float))
    kept = np.asarray(result["kept"])
    by_inputs, by_scale = pullback({"best": None, "total": None, "kept": pl.ones_like(x)})
    assert_allclose(by_inputs["x"], kept / np.asarray(x))
    assert_allclose(by_scale, kept.sum() / 3)
    assert pullback({"kept": None, "total": pl.asarray(2.0), "best": None})[0]["x"].tolist() == [2] * 64
    assert len(calls) == 1
    with pytest.raises(TypeError, match="cotangents must be a dict"):
        pullback(x)


def test_a_pullback_is_traced_and_differentiated():
    def row_of_jacobian(x):
        y, pullback = pl.vjp(lambda x: x**3, x)
        return pullback(pl.ones_like(y))[0]

    x = pl.asarray([[1.0, 2.0]])
    assert pl.trace(row_of_jacobian, [ROWS])(x).tolist() == [[3, 12]]
    assert pl.grad(lambda x: row_of_jacobian(x).sum())(x).tolist() == [[6, 12]]


def test_a_rule_takes_the_place_of_a_derivative():
    def function(pair, x, *, step):
        return {"y": pl.asarray(np.round(np.asarray(x) / step) * step) * pair[0]}  # NumPy has no gradient

    def rule(inputs, outputs, cotangents):
        (scale, _), _ = inputs
        return [(cotangents["y"] * outputs["y"]).sum() / scale, None], cotangents["y"] * scale

    quantize = pl.custom_gradient(function, rule)
    pair, x = [pl.asarray(3.0), pl.asarray(7.0)], pl.asarray([0.9, 4.2])
    assert quantize(pair, x, step=2)["y"].tolist() == [0, 12]
    by_pair, by_x = pl.grad(lambda pair, x: quantize(pair, x, step=2)["y"].sum(), (0, 1))(pair, x)
    assert ([each.item() for each in by_pair], by_x.tolist()) == ([4, 0], [3, 3])


def test_a_rule_is_traced_and_checked():
    straight = pl.custom_gradient(pl.round, lambda inputs, output, cotangent: cotangent)
    assert pl.trace(pl.grad(lambda x: (straight(x) ** 2).sum()), [ROWS])(
        pl.asarray([[0.9, 2.2]])
    ).tolist() == [[2, 4]]
    for error, rule in [
        (TypeError, lambda i, o, c: None),
        (TypeError, lambda i, o, c: (c, c)),
        (ValueError, lambda i, o, c: c[:1]),
    ]:
        with pytest.raises(error):
            pl.grad(lambda x, rule=rule: pl.custom_gradient(pl.round, rule)(x).sum())(pl.ones(2))
