"""vmap, jvp, jacobian, hessian and remat on Python's nested arguments, and over loops and branches."""

import numpy as np
import pytest

import plait as pl


def normal(*shape, seed=0):
    return pl.asarray(np.random.default_rng(seed).standard_normal(shape))


def assert_close(found, wanted):
    if isinstance(wanted, dict):
        assert found.keys() == wanted.keys()
        found, wanted = [found[key] for key in wanted], list(wanted.values())
    if isinstance(wanted, tuple | list) and isinstance(found, tuple | list):
        for one, other in zip(found, wanted, strict=True):
            assert_close(one, other)
    else:
        assert found.shape == np.shape(wanted)
        np.testing.assert_allclose(
            np.asarray(found), np.asarray(wanted), rtol=1e-9, atol=1e-9, equal_nan=False
        )


def test_axes_may_be_nested_as_the_tensors_are():
    w, b, x = normal(3, 4), normal(5, 4, seed=1), normal(3, 5, seed=2)

    def layer(model, x, mode, *, scale):
        assert mode == "plain"
        return {"y": (x @ model["w"] + model["b"]) * scale, "rest": (model["w"], None, 7)}

    mapped = pl.vmap(layer, ({"b": 0, "w": None}, -1, None), {"y": 1, "rest": (None, None, 0)})
    found = mapped({"w": w, "b": b}, x, "plain", scale=np.arange(5.0))
    assert_close(found["y"], (x.T @ w + b).T * pl.arange(5))
    assert_close(found["rest"][0], w)
    assert found["rest"][1] is None
    assert found["rest"][2].tolist() == [7] * 5


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"in_axes": (0,)}, TypeError, "in_axes must be an integer, None, or a list or tuple of 2"),
        ({"in_axes": (0, "x")}, TypeError, r"in_axes\[1\] must be an integer or None"),
        ({"in_axes": (0, (0,))}, TypeError, r"in_axes\[1\] must be an integer or None"),
        ({"in_axes": 2**70}, IndexError, "no tensor has such an axis"),
        ({"in_axes": 2}, (IndexError, ValueError), r"transforms_test.py:\d+: vmap: .*axis"),
        ({"in_axes": (0, 1)}, ValueError, "must have one extent"),
        ({"in_axes": None}, RuntimeError, "no argument is mapped"),
        ({"out_axes": None}, RuntimeError, "depends on a mapped argument"),
        ({"out_axes": (0, 0)}, TypeError, "out_axes must be an integer or None"),
    ],
)
def test_bad_axes_are_refused(options, error, text):
    with pytest.raises(error, match=text):
        pl.vmap(pl.add, **options)(pl.ones((2, 3)), pl.ones((2, 3)))


def test_a_mapped_function_owns_its_arguments():
    def zeroed(row):
        row[0] = 0
        return row

    x = pl.ones((2, 2))
    assert pl.vmap(zeroed)(x).tolist() == [[0, 1], [0, 1]]
    assert x.tolist() == [[1, 1], [1, 1]]


def test_each_example_has_its_own_gradient():
    def loss(model, x, label):
        return pl.cross_entropy(pl.layer_norm(x @ model["w"]) + model["b"], label)

    model, x, labels = {"w": normal(4, 3), "b": normal(3)}, normal(5, 4), pl.asarray([0, 2, 1, 1, 0])
    found = pl.vmap(pl.grad(loss), (None, 0, 0))(model, x, labels)
    each = [pl.grad(loss)(model, x[k], labels[k]) for k in range(5)]
    assert_close(found, {name: pl.stack([one[name] for one in each]) for name in model})


def test_each_key_draws_its_own_numbers():
    keys = pl.split_key(pl.random_key(1), 3)
    found = pl.vmap(lambda key: pl.randn(4, key=key))(keys)
    assert found.tolist() == [pl.randn(4, key=keys[k]).tolist() for k in range(3)]


def test_jvp_takes_trees_and_none():
    x, y, t = normal(3), normal(3, seed=1), normal(3, seed=2)
    value, slope = pl.jvp(lambda p, y: {"z": p["x"] * y}, ({"x": x}, y), ({"x": t}, None))
    assert_close((value["z"], slope["z"]), (x * y, t * y))
    assert pl.jvp(pl.square, (3.0,), (2.0,))[1].item() == 12
    with pytest.raises(TypeError, match="primals must be a tuple"):
        pl.jvp(pl.sin, x, t)


def test_derivatives_have_the_results_structure_and_then_the_arguments():
    x, s = normal(3), pl.asarray(np.float64(2))
    found, aux = pl.jacobian(lambda x, p: ({"y": x * p["s"]}, "aux"), (0, 1), has_aux=True)(x, {"s": s})
    assert aux == "aux"
    assert_close(found, {"y": (2 * np.eye(3), {"s": x})})
    second = pl.hessian(lambda x, s: (x * x).sum() * s, (0, 1))(x, s)
    assert_close(second, ((4 * np.eye(3), 2 * x), (2 * x, 0.0)))


def test_a_differentiated_function_may_read_values():
    def f(x):
        return x * x if x.sum().item() > 0 else -x

    assert pl.jacobian(f)(pl.asarray([1.0, 2.0])).tolist() == [[2, 0], [0, 4]]


def test_remat_passes_on_what_is_no_tensor():
    def block(p, x, power, *, name):
        return {name: pl.tanh(x @ p["w"]) ** power}

    def loss(f):
        return pl.grad(lambda p, x: f(p, x, 3, name="y")["y"].sum(), (0, 1))(
            {"w": normal(3, 3)}, normal(2, 3)
        )

    assert_close(loss(pl.remat(block)), loss(block))


@pytest.mark.parametrize("transform", [pl.vmap, pl.remat])
def test_default_floats_meet_doubles_as_they_do_eagerly(transform):
    def f(x, k):
        return (x + 0.2) * one, x.astype(pl.float32) * one, x.astype(pl.float32), k / 3

    one, arguments = pl.ones((), dtype=pl.float64), (pl.asarray([0.1]), pl.asarray([1]))
    assert [(y * one).tolist() for y in transform(f)(*arguments)] == [
        (y * one).tolist() for y in f(*arguments)
    ]


def test_a_rematerialized_body_slices_by_its_counter():
    def gradient(transform):
        return pl.grad(lambda x: pl.fori_loop(0, 3, transform(lambda i, a: a * x[: i + 1].sum()), x[0]))(
            normal(3)
        )

    assert_close(gradient(pl.remat), gradient(lambda body: body))


def test_a_rule_may_update_its_tensors_under_a_map():
    def rule(inputs, output, cotangent):
        gradient = cotangent * inputs[0]
        gradient[0] = 0
        return gradient

    f = pl.vmap(pl.custom_gradient(pl.round, rule))
    x = pl.asarray([[1.0, 2.0], [3.0, 4.0]])
    assert pl.grad(lambda x: f(x).sum())(x).tolist() == [[0, 2], [0, 4]]
    assert pl.jvp(f, (x,), (pl.ones((2, 2)),))[1].tolist() == [[0, 2], [0, 4]]


def test_a_jacobian_has_named_extents_in_a_trace():
    f = pl.trace(pl.jacobian(lambda x: pl.cumsum(x * x, axis=0)), [pl.Spec(pl.float64, ("n",))])
    for x in (normal(1), normal(4)):
        assert_close(f(x), np.tril(np.ones((len(x), 1)) * 2 * np.asarray(x)))


def test_the_gradient_of_a_loop_calls_its_body_and_its_rule_once():
    calls = []
    doubled = pl.custom_gradient(lambda x: x + 0, lambda x, y, g: calls.append("rule") or (2 * g,))

    def body(i, x):
        calls.append("body")
        return doubled(x)

    assert pl.grad(lambda x: pl.fori_loop(0, 5, body, x))(pl.asarray(1.0)).item() == 32
    assert calls == ["body", "rule"]


def square_root(a):
    return pl.while_loop(lambda x: abs(x * x - a) > 1e-13 * a, lambda x: (x + a / x) / 2, a)


def test_a_while_loop_has_derivatives_in_forward_mode_only():
    a = pl.asarray(np.array([4.0, 9.0, 1e6]))
    assert_close(pl.jvp(pl.vmap(square_root), (a,), (pl.ones_like(a),))[1], 0.5 / pl.sqrt(a))
    assert_close(pl.jacobian(lambda a: pl.vmap(square_root)(a).sum())(a), 0.5 / pl.sqrt(a))
    assert_close(pl.vmap(pl.hessian(square_root))(a), -0.25 * a**-1.5)
    with pytest.raises(RuntimeError, match=r"transforms_test.py:\d+: while_loop: .*reverse mode.*scan.*jvp"):
        pl.grad(square_root)(a[0])


def test_a_custom_gradient_takes_a_while_loop_into_reverse_mode():
    root = pl.custom_gradient(square_root, lambda a, x, g: (g / (2 * x),))
    a = pl.asarray(np.array([4.0, 9.0]))
    assert_close(pl.grad(lambda a: pl.vmap(root)(a).sum())(a), [1 / 4, 1 / 6])


def test_the_gradient_of_a_scan_is_saved_for_any_length():
    def loss(a, x):
        return (pl.scan(lambda s, v: (pl.tanh(a * s + v),) * 2, x[0] * 0, x)[1] ** 2).sum()

    both = pl.grad(loss, (0, 1))
    f = pl.Function.parse(pl.trace(both, [pl.Spec(pl.float64, ()), pl.Spec(pl.float64, ("n", 2))]).dump())
    for x in (normal(1, 2), normal(37, 2)):
        assert_close(f(normal(), x), both(normal(), x))


clipped = pl.custom_gradient(lambda z: z * 1, lambda z, y, g: (pl.clip(g, -1, 1),))


def twice(w):
    return pl.fori_loop(0, 2, lambda i, s: s + clipped(w) / 2, 0.0)


@pytest.mark.parametrize("use", [clipped, twice, pl.remat(clipped)])
@pytest.mark.parametrize("is_traced", [False, True])
def test_a_rule_gets_each_cotangent_of_a_shared_weight_and_not_their_sum(use, is_traced):
    x = pl.asarray([1.0, 2.0, 3.0])
    expected = pl.grad(lambda w: sum(use(w) * e for e in x))(pl.asarray(1.0)).item()
    assert expected == (5 if use is twice else 3)
    for loss in (
        lambda w: pl.scan(lambda s, e: (s + use(w) * e, None), 0.0, x)[0],
        lambda w: pl.vmap(lambda e: use(w) * e)(x).sum(),
    ):
        slope = pl.trace(pl.grad(loss), [pl.Spec(pl.float32, ())]) if is_traced else pl.grad(loss)
        assert slope(pl.asarray(1.0)).item() == expected


def test_an_untaken_branch_puts_no_nan_into_the_gradient_of_a_tangent():
    def f(w):
        return pl.vmap(lambda z: pl.cond(z > 0, pl.sqrt, lambda z: z, z))(pl.asarray([4.0, -1.0]) * w).sum()

    one = pl.asarray(1.0)
    assert_close(pl.grad(lambda w: pl.jvp(f, (w,), (one,))[1])(one), -0.5)


@pytest.mark.parametrize("op", [pl.sigmoid, pl.relu, pl.mean, pl.var, pl.softmax])
def test_a_mapped_default_float_keeps_its_recipe(op):
    x, one = pl.arange(1, 5) * 0.11, pl.ones((), dtype=pl.float64)
    np.testing.assert_allclose(pl.vmap(op)(x[None])[0] * one, op(x * one), rtol=1e-14)
