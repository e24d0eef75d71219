"""ONNX's node cases, prepared for an importer that wants to know shapes before it has any data."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

# The inputs that say what shape a result has, or along which axes it is computed.
SHAPE_LIKE = {
    "AffineGrid": [1], "BlackmanWindow": [0], "CenterCropPad": [1], "Col2Im": [1, 2], "ConstantOfShape": [0],
    "CumProd": [1], "CumSum": [1], "DFT": [1, 2], "Dropout": [1, 2], "Expand": [1], "HammingWindow": [0],
    "HannWindow": [0], "MaxUnpool": [2], "OneHot": [1], "Pad": [1, 3], "Range": [0, 1, 2], "Reshape": [1],
    "Resize": [1, 2, 3], "STFT": [1, 3], "Slice": [1, 2, 3, 4], "Split": [1], "Squeeze": [1], "Tile": [1],
    "TopK": [1], "Unsqueeze": [1], "Upsample": [1],
    **{f"Reduce{kind}": [1] for kind in ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod"]},
    **{f"Reduce{kind}": [1] for kind in ["Sum", "SumSquare"]},
}  # fmt: skip


@dataclass(frozen=True)
class Case:
    name: str
    model: Any
    inputs: list[Any]
    outputs: list[Any]
    rtol: float
    atol: float

    @property
    def operator(self) -> str:
        """A case that is written out as the primitives of its operator's definition counts for none."""
        nodes = [
            node for node in self.model.graph.node if node.op_type != "Constant"
        ] or self.model.graph.node
        return "" if "_expanded" in self.name or len(nodes) != 1 else nodes[0].op_type


def as_array(value: Any) -> Any:
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def numeric_cases() -> Iterator[Case]:
    """Those whose inputs and outputs are all tensors, and not of strings."""
    np.random.seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        collected = collect_testcases(None)
    for case in collected:
        types = [value.type for value in [*case.model.graph.input, *case.model.graph.output]]
        if all(
            each.HasField("tensor_type") and each.tensor_type.elem_type != onnx.TensorProto.STRING
            for each in types
        ):
            inputs, outputs = ([as_array(value) for value in side] for side in case.data_sets[0])
            yield Case(case.name, case.model, inputs, outputs, case.rtol, case.atol)


def shape_like_names(graph: Any) -> set[str]:
    """The values that reach a shape-like input."""
    names: set[str] = set()
    for node in reversed(graph.node):
        names.update(node.input[k] for k in SHAPE_LIKE.get(node.op_type, []) if k < len(node.input))
        if node.op_type not in ("Shape", "Size") and names & set(node.output):
            names.update(node.input[:1] if node.op_type == "CastLike" else node.input)
    return names


def prepared(case: Case, constants: bool, free_sizes: bool) -> tuple[Any, list[Any]]:
    """The model, and the inputs that it still takes. With free sizes, each dimension has its own name."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    fixed = shape_like_names(model.graph) if constants else set()
    arguments = []
    for value, array in zip(model.graph.input, case.inputs, strict=True):
        if value.name in fixed:
            model.graph.initializer.append(numpy_helper.from_array(array, value.name))
            continue
        arguments.append(array)
        for axis, dimension in enumerate(value.type.tensor_type.shape.dim if free_sizes else []):
            dimension.dim_param = f"{value.name}_{axis}"
    return model, arguments
