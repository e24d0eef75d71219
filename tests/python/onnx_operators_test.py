"""Operators with drawn attributes and free sizes, against ONNX Runtime. The node cases have fixed ones."""

from pathlib import Path

import numpy as np
import pytest
from onnx_models import Free, assert_agrees, one_node

import plait as pl

SEEDS = range(12)


class Draws:
    def __init__(self, seed, folder):
        self.random, self.folder = np.random.default_rng(seed), folder

    def floats(self, *shape):
        return self.random.standard_normal(shape, np.float32)

    def ints(self, low, high, count=None):
        """Both ends are included."""
        return np.asarray(self.random.integers(low, high + 1, count)).tolist()

    def codes(self, dtype, *shape):
        return self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)

    def weights(self, *shape):
        """They have 7 bits, since ONNX Runtime's products saturate on a CPU without VNNI."""
        return self.codes(np.int8, *shape) // 2

    def scales(self, *shape):
        return self.random.uniform(0.01, 0.03, shape).astype(np.float32)

    def one_of(self, *choices):
        return choices[self.random.integers(len(choices))]

    def check(self, operator, inputs, outputs=1, tolerance=2e-5, **attributes):
        model, arrays = one_node(operator, inputs, outputs, **attributes)
        assert_agrees(model, self.folder, arrays, tolerance=tolerance)

    def image(self, rank, channels):
        x = self.floats(2, channels, *self.ints(7, 12, rank))
        return Free(x, 0, *self.one_of([], range(2, 2 + rank)))

    def padding(self, kernel):
        rule = self.one_of("NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
        return (
            {"pads": [self.ints(0, each - 1) for each in kernel * 2]}
            if rule == "NOTSET"
            else {"auto_pad": rule}
        )


@pytest.fixture(params=SEEDS)
def draw(request, tmp_path):
    return Draws(request.param, tmp_path)


@pytest.fixture(params=SEEDS[:4])
def few(request, tmp_path):
    return Draws(request.param, tmp_path)


def test_convolutions(draw):
    rank, groups = draw.ints(1, 3), draw.ints(1, 2)
    kernel = draw.ints(1, 3, rank)
    options = {"strides": draw.ints(1, 3, rank), "group": groups, **draw.padding(kernel)}
    if "pads" in options:
        options["dilations"] = draw.ints(1, 2, rank)
    x = draw.image(rank, 2 * groups)
    draw.check("Conv", [x, draw.floats(3 * groups, 2, *kernel), draw.floats(3 * groups)], **options)
    if options.get("auto_pad", "").startswith("SAME"):
        options["strides"] = np.minimum(options["strides"], kernel).tolist()
    options["output_padding"] = [draw.ints(0, each - 1) for each in options["strides"]]
    draw.check("ConvTranspose", [x, draw.floats(2 * groups, 3, *kernel), draw.floats(3 * groups)], **options)


def test_pools(draw):
    rank = draw.ints(1, 3)
    kernel = draw.ints(2, 4, rank)
    options = {"kernel_shape": kernel, "strides": draw.ints(1, 2, rank), **draw.padding(kernel)}
    options["ceil_mode"] = draw.ints(0, 1) if "pads" in options else 0
    x = draw.image(rank, 2)
    draw.check("MaxPool", [x], 2, storage_order=draw.ints(0, 1), **options)
    draw.check("AveragePool", [x], count_include_pad=draw.ints(0, 1), **options)
    draw.check("LpPool", [x], p=draw.ints(1, 3), **options)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize(draw, mode):
    mapping = draw.one_of(
        "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "half_pixel_symmetric"
    )
    options = {"mode": mode, "coordinate_transformation_mode": mapping}
    options["nearest_mode"] = draw.one_of("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    scales = np.float32([1, 1, *(draw.one_of(0.5, 0.6, 1.5, 2, 3) for _ in "hw")])
    draw.check("Resize", [draw.image(2, 2), None, scales], **options)
    x = Free(draw.image(2, 2).array, 2, 3)
    draw.check("Resize", [x, None, None, np.int64([2, 2, *draw.ints(2, 20, 2)])], **options)


@pytest.mark.parametrize(("operator", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(few, operator, gates):
    direction = few.one_of("forward", "reverse", "bidirectional")
    ways, hidden = 1 + (direction == "bidirectional"), 5
    inputs = [
        Free(few.floats(6, 3, 4), 0, 1),
        *(few.floats(ways, gates * hidden, each) / 2 for each in (4, hidden)),
    ]
    inputs += [few.floats(ways, 2 * gates * hidden), few.one_of(None, Free(np.int32([6, 2, 4]), 0))]
    inputs += [Free(few.floats(ways, 3, hidden), 1)]
    options = {"direction": direction, "hidden_size": hidden, **few.one_of({}, {"clip": 0.8})}
    if operator == "GRU":
        options["linear_before_reset"] = few.ints(0, 1)
    if operator == "LSTM":
        inputs += [Free(few.floats(ways, 3, hidden), 1), few.floats(ways, 3 * hidden)]
        options["input_forget"] = few.ints(0, 1)
    few.check(operator, inputs, 3 if operator == "LSTM" else 2, **options)


def test_slices_and_pads_whose_bounds_are_inputs(draw):
    x = Free(draw.floats(5, 7), 0, 1)
    bounds = [np.int64([draw.one_of(*range(-9, 10), 2**63 - 1, -(2**63) + 1) for _ in "ab"]) for _ in "se"]
    steps = np.int64([draw.one_of(1, 2, -1, -3) for _ in "ab"])
    bounds[1][(steps < 0) & (bounds[1] > 99)] = 9  # ONNX Runtime takes that for the start of the axis.
    draw.check("Slice", [x, *bounds, np.int64([1, 0]), steps])
    draw.check("Slice", [x, *map(Free, bounds), np.int64([1, 0]), steps])
    mode = draw.one_of("constant", "edge", "reflect", "wrap")
    draw.check("Pad", [x, np.int64(draw.ints(-1, 2, 4))], mode=mode)
    draw.check("Pad", [x, Free(np.int64(draw.ints(0, 3, 4)))], mode=mode)


def test_integer_division(few):
    a, b = (
        Free(np.int64(few.ints(-20, 20, 50)), 0),
        Free(np.int64([few.one_of(-7, -2, 1, 3) for _ in range(50)]), 0),
    )
    few.check("Div", [a, b])
    few.check("Mod", [a, b], fmod=few.ints(0, 1))


def test_detection(few):
    corners = few.random.uniform(0, 10, (2, 40, 4)).astype(np.float32)
    limits = [np.int64([few.ints(1, 12)]), np.float32([0.3]), np.float32([-0.5])]
    inputs = [Free(corners, 0, 1), Free(few.floats(2, 3, 40), 0, 2), *limits]
    few.check("NonMaxSuppression", inputs, center_point_box=few.ints(0, 1))
    regions = np.sort(corners[0, :5].reshape(5, 2, 2), 1).reshape(5, 4)
    inputs = [few.image(2, 3), Free(regions, 0), Free(np.int64(few.ints(0, 1, 5)), 0)]
    few.check("RoiAlign", inputs, output_height=2, output_width=3, sampling_ratio=few.ints(0, 2), version=16)


def test_quantized_products(few):
    a, b = Free(few.codes(np.uint8, 2, 19, 40), 0, 1), few.weights(40, 24)
    a_zero, b_zero, b_scale = Free(np.uint8(few.ints(0, 255))), np.int8(few.ints(-9, 9, 24)), few.scales(24)
    few.check("MatMulInteger", [a, b, a_zero, b_zero])
    few.check(
        "com.microsoft.MatMulIntegerToFloat", [a, b, few.scales(), b_scale, a_zero, b_zero, few.floats(24)]
    )
    few.check(
        "com.microsoft.DynamicQuantizeMatMul",
        [Free(few.floats(19, 40), 0), b, b_scale, b_zero, few.floats(24)],
    )
    inputs = [
        Free(a.array[0], 0),
        few.scales(),
        np.uint8(120),
        b.T,
        b_scale,
        b_zero,
        np.int32(few.ints(-999, 999, 24)),
    ]
    few.check("com.microsoft.QGemm", inputs, transB=1, alpha=0.5)
    few.check("com.microsoft.QGemm", [*inputs, np.float32(0.3), np.uint8(99)], transB=1, tolerance=1)
    weight = [few.weights(6, 2, 3, 3), few.scales(6), np.zeros(6, np.int8)]
    inputs = [
        Free(few.codes(np.uint8, 2, 4, 9, 8), 0),
        few.scales(),
        np.uint8(120),
        *weight,
        np.float32(0.3),
        np.uint8(99),
    ]
    few.check(
        "QLinearConv", [*inputs, np.int32(few.ints(-999, 999, 6))], group=2, pads=[1, 0, 2, 1], tolerance=1
    )


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_weights_in_blocks(few, bits):
    depth, blocks = few.one_of((96, 3), (80, 3))
    zeros = few.one_of(None, few.codes(np.uint8, 24, -(-blocks * bits // 8)))
    codes, scales = few.codes(np.uint8, 24, blocks, 4 * bits), few.scales(24, blocks)
    inputs = [Free(few.floats(2, 5, depth), 0, 1), codes, scales, zeros, None, few.floats(24)]
    few.check("com.microsoft.MatMulNBits", inputs, K=depth, N=24, bits=bits, block_size=32)
    inputs = [codes.reshape(24, -1), Free(np.int64([[3, -1, 23]]), 1), scales, zeros]
    few.check("com.microsoft.GatherBlockQuantized", inputs, bits=bits, block_size=32)


def test_operators_between_codes(few):
    dtype = few.one_of(np.uint8, np.int8)
    per_row = [few.scales(4), dtype(few.ints(0, 100, 4))]
    few.check("com.microsoft.QuantizeLinear", [Free(few.floats(3, 4), 0), *per_row], axis=1)
    few.check("com.microsoft.DequantizeLinear", [Free(few.codes(dtype, 3, 4), 0), *per_row], axis=1)

    def operand():
        return [Free(few.codes(dtype, 2, 4, 6, 6), 0), few.scales(), dtype(few.ints(0, 100))]

    def check(name, inputs, **attributes):
        few.check(f"com.microsoft.QLinear{name}", inputs, tolerance=1, **attributes)

    result = [np.float32(0.03), dtype(40)]
    for name in ["Add", "Mul"]:
        check(name, operand() + operand() + result)
    check("Sigmoid", operand() + result)
    check("LeakyRelu", operand() + result, alpha=0.2)
    check("Softmax", [*operand(), np.float32(1 / 256), dtype(np.iinfo(dtype).min)], axis=1, opset=13)
    check("GlobalAveragePool", operand() + result, channels_last=few.ints(0, 1))
    check("AveragePool", operand() + result, kernel_shape=[2, 3], pads=[1, 1, 1, 1])
    check("Concat", result + operand() + operand(), axis=1)
    check("Where", [Free(few.floats(2, 4, 6, 6) > 0, 0), *operand(), *operand(), *result])


def test_fused_operators(few):
    x, bias = Free(few.floats(2, 5, 8), 0, 1), few.floats(8)
    for name, inputs in [("Gelu", [x]), ("BiasGelu", [x, bias]), ("FastGelu", [x, bias]), ("QuickGelu", [x])]:
        few.check(f"com.microsoft.{name}", inputs)
    few.check(
        "com.microsoft.FusedMatMul", [x, Free(few.floats(3, 2, 8), 1)], transB=1, transBatchB=1, alpha=0.5
    )
    inputs = [Free(few.floats(5, 8), 0), few.floats(8, 8), bias]
    few.check("com.microsoft.FusedGemm", inputs, activation="LeakyRelu", activation_alpha=0.3)
    inputs = [Free(few.floats(2, 3, 6, 6), 0), few.floats(8, 3, 3, 3), bias, Free(few.floats(2, 8, 4, 4), 0)]
    few.check("com.microsoft.FusedConv", inputs, activation="Clip", activation_params=[-1.0, 2.0])
    skip = few.one_of(Free(few.floats(2, 5, 8), 0, 1), Free(few.floats(1, 5, 8), 0, 1))
    few.check(
        "com.microsoft.SkipLayerNormalization", [x, skip, few.floats(8), few.floats(8), bias], [1, 0, 0, 1]
    )
    few.check("com.microsoft.SkipSimplifiedLayerNormalization", [x, skip, few.floats(8), bias], [1, 0, 0, 1])
    few.check("SimplifiedLayerNormalization", [x, few.floats(8)], epsilon=0.1)
    ids = [Free(np.int32(few.ints(0, most, (2, 5))), 0, 1) for most in (9, 1)]
    tables = [few.floats(rows, 8) for rows in (10, 7, 2)]
    mask = Free(np.int32([[1, 1, 1, 0, 0], [1] * 5]), 0, 1)
    few.check("com.microsoft.EmbedLayerNormalization", [*ids, *tables, bias, few.floats(8), mask], 3)


def padding_mask(draw, queries, keys):
    flags = np.int32(draw.floats(2, queries, keys) > -1) | np.int32(np.arange(keys) == 0)
    return draw.one_of(None, Free(np.int32([keys, 2]), 0), Free(flags[:, 0], 0, 1), Free(flags, 0, 1, 2))


def test_attention_with_its_projection(draw):
    x, past = Free(draw.floats(2, 5, 12), 0, 1), draw.one_of(None, Free(draw.floats(2, 2, 3, 4, 4), 1, 3))
    mask, outputs = padding_mask(draw, 5, 9 if past else 5), 2 if past else 1
    options = {"num_heads": 3, "unidirectional": draw.ints(0, 1), **draw.one_of({}, {"scale": 0.2})}
    bias = None if past else Free(draw.floats(1, 3, 5, 5), 2, 3)
    inputs = [x, draw.floats(12, 36), draw.floats(36), mask, past, bias]
    draw.check("com.microsoft.Attention", inputs, outputs, **options)
    inputs = [Free(draw.codes(np.uint8, 2, 5, 12), 0, 1), draw.weights(12, 36), draw.floats(36)]
    inputs += [Free(draw.scales()), draw.scales() / 4, mask, Free(np.uint8(128)), np.int8(3), past]
    draw.check("com.microsoft.QAttention", inputs, outputs, **options)


def test_multi_head_attention(draw):
    q, k, v = (Free(draw.floats(2, 5, 12), 0, 1) for _ in "qkv")
    past = draw.one_of([], [Free(draw.floats(2, 3, 4, 4), 0, 2) for _ in "kv"])
    keys = 9 if past else 5
    inputs = [
        q,
        k,
        v,
        draw.floats(36),
        padding_mask(draw, 5, keys),
        Free(draw.floats(2, 1, 5, keys), 0, 2, 3),
        *past,
    ]
    draw.check(
        "com.microsoft.MultiHeadAttention",
        inputs,
        3 if past else 1,
        num_heads=3,
        unidirectional=draw.ints(0, 1),
    )
    cached = [Free(draw.floats(2, 3, 7, 4), 0, 2) for _ in "kv"]
    draw.check("com.microsoft.MultiHeadAttention", [q, *cached, draw.floats(36)], num_heads=3)


def test_grouped_query_attention(draw):
    count, past, lengths = draw.one_of((5, 0, [5, 5]), (1, 6, [7, 7]), (1, 6, [7, 4]), (3, 4, [7]))
    batch = len(lengths)
    q, k, v = (Free(draw.floats(batch, count, heads * 16), 0, 1) for heads in (4, 2, 2))
    if draw.ints(0, 1):
        q, k, v = Free(np.concatenate([each.array for each in (q, k, v)], 2), 0, 1), None, None
    cache = [Free(draw.floats(batch, 2, past, 16), 0, 2) for _ in "kv"]
    rotary = draw.one_of([], [draw.floats(16, 8), draw.floats(16, 8)])
    inputs = [q, k, v, *cache, Free(np.int32(lengths) - 1, 0), Free(np.int32(max(lengths))), *rotary]
    options = {"do_rotary": int(bool(rotary)), "rotary_interleaved": draw.ints(0, 1)}
    options |= draw.one_of({}, {"local_window_size": 2}, {"softcap": 2.0})
    draw.check("com.microsoft.GroupQueryAttention", inputs, 3, num_heads=4, kv_num_heads=2, **options)


def test_rotary_embedding(few):
    x = few.one_of(Free(few.floats(2, 5, 24), 0, 1), Free(few.floats(2, 3, 5, 8), 0, 2))
    positions = few.one_of(Free(np.int64([4])), Free(np.int64(few.ints(0, 11, (2, 5))), 0, 1))
    width, options = few.one_of((4, {}), (2, {"rotary_embedding_dim": 4, "num_heads": 3}))
    inputs = [x, positions, few.floats(12, width), few.floats(12, width)]
    few.check("com.microsoft.RotaryEmbedding", inputs, interleaved=few.ints(0, 1), **options)


def test_each_of_microsofts_operators_is_tested_here():
    own = Path(__file__).read_text()
    for name in pl.onnx_operators():
        short = name.removeprefix("com.microsoft.")
        assert short == name or name in own or f'"{short.removeprefix("QLinear")}"' in own, name
