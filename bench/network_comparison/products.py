"""Matrix products in bf16, and of int8 with int32 sums.

In a `product`, the weight is a constant, which each contender may pack ahead of time. In a `matmul` and a
`linear`, it is an argument, of shape [K, N] and [N, K].
"""

from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from comparison.peer import Call
from network_comparison.report import BESIDE_PEERS, speedups, verdict
from network_comparison.runtimes import in_onnx_runtime, plait_tensors, torch_tensors, traced
from network_comparison.workload import Group, Measurement, Prepare, Workload, save_case

SIZES = {1024: 1024, 8: 4096, 64: 4096}  # the weight's side, by the rows of the other operand
DTYPES = {"bf16": "bfloat16", "int8": "int8"}
TARGET = 0.9

# oneDNN and ONNX Runtime are fastest with unsigned activations. They get x + 128, with this zero point.
ZERO_POINT = 128


def write(kind: str, rows: int, folder: Path) -> None:
    """bf16 operands are stored as the f32 of the same value. Sums of int8 products are exact in f64."""
    rng, side = np.random.default_rng(0), SIZES[rows]
    shapes = ((rows, side), (side, side))
    if kind == "int8":
        x, w = (rng.integers(-128, 128, shape, np.int8) for shape in shapes)
    else:
        x, w = (
            (rng.standard_normal(s, np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32) for s in shapes
        )
    save_case(folder, (x, w), [x.astype(float) @ w.astype(float)])


def unsigned(x: np.ndarray) -> np.ndarray:
    return (x.astype(np.int16) + ZERO_POINT).astype(np.uint8)


def in_plait(form: str, kind: str, x: np.ndarray, w: np.ndarray) -> Call:
    import plait as pl

    def multiply(a: Any, b: Any) -> Any:
        if kind == "int8":
            a, b = a.astype(pl.int32), b.astype(pl.int32)
        return pl.linear(a, b) if form == "linear" else a @ b

    rows, weight = plait_tensors((x, w.T.copy() if form == "linear" else w), DTYPES[kind])
    return (
        traced(lambda a: multiply(a, weight), rows) if form == "product" else traced(multiply, rows, weight)
    )


def in_torch(form: str, kind: str, x: np.ndarray, w: np.ndarray) -> Call:
    import torch

    rows, weight = torch_tensors((x, w.T if form == "linear" else w), DTYPES[kind])
    return partial(
        torch._int_mm if kind == "int8" else torch.mm, rows, weight.T if form == "linear" else weight
    )


def in_torch_packed(kind: str, x: np.ndarray, w: np.ndarray) -> Call:
    """The oneDNN calls that torch.compile makes for frozen weights. That of int8 returns its sums as f32."""
    import torch

    if kind == "bf16":
        rows, weight = torch_tensors((x, w.T), "bfloat16")
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, len(x))
        return partial(torch.ops.mkldnn._linear_pointwise.default, rows, packed, None, "none", [], "")
    rows, weight = torch_tensors((unsigned(x), w.T))
    packed = torch.ops.onednn.qlinear_prepack(weight, x.shape)
    operands = (
        rows,
        1.0,
        ZERO_POINT,
        packed,
        torch.ones(len(weight)),
        torch.zeros(len(weight), dtype=torch.int32),
    )
    return partial(
        torch.ops.onednn.qlinear_pointwise.default, *operands, None, 1.0, 0, torch.float32, "none", [], ""
    )


def in_onnx(kind: str, x: np.ndarray, w: np.ndarray) -> Call:
    """ONNX Runtime has no bf16 product on the CPU, so it does that one in f32."""
    from onnx import TensorProto, helper, numpy_helper

    if kind == "int8":
        x, op, result_type = unsigned(x), "MatMulInteger", TensorProto.INT32
        constants = {"w": w, "zero_point": np.array(ZERO_POINT, np.uint8)}
    else:
        op, result_type, constants = "MatMul", TensorProto.FLOAT, {"w": w}
    graph = helper.make_graph(
        [helper.make_node(op, ["x", *constants], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_tensor_value_info("y", result_type, (len(x), w.shape[1]))],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    return in_onnx_runtime(model.SerializeToString(), x)


def workload(form: str, kind: str, rows: int) -> Workload:
    contenders: dict[str, Prepare] = {"plait": partial(in_plait, form, kind)}
    contenders["PyTorch"] = partial(in_torch, "matmul" if form == "matmul" else "linear", kind)
    if form == "product":
        contenders["PyTorch packed"] = partial(in_torch_packed, kind)
        contenders["ONNX Runtime" if kind == "int8" else "ONNX Runtime f32"] = partial(in_onnx, kind)
    tolerance = 0 if kind == "int8" else 2**-8  # one rounding
    return Workload(f"{form}_{kind}_{rows}", partial(write, kind, rows), contenders, tolerance)


def verdicts(some: Sequence[Measurement]) -> list[str]:
    return verdict(
        f"{TARGET} times the best peer on each", speedups(some), lambda ratio: ratio >= TARGET, ".2f"
    )


GROUP = Group(
    "Products: 1024³, and 8 and 64 rows by 4096²",
    [workload(*each) for each in product(("product", "matmul", "linear"), DTYPES, SIZES)],
    BESIDE_PEERS,
    verdicts,
)
