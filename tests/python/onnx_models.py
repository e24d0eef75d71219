"""Writing small ONNX models, and holding load_onnx against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import plait as pl

onnxruntime.set_default_logger_severity(4)


def from_text(text, opset=21, **constants):
    """The text is in ONNX's own syntax: a graph, and then any functions."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1, "com.microsoft": 1]>'
    model = onnx.parser.parse_model(header + text)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items()
    )
    return model


class Free:
    """An input of the model, whose listed axes each have a name of their own. Other arrays are constants."""

    def __init__(self, array, *axes):
        self.array, self.axes = np.asarray(array), axes


def one_node(operator, inputs, outputs=1, version=21, **attributes):
    """Returns the model and its arguments. An input that is None is left out."""
    names = ["" if x is None else f"x{k}" for k, x in enumerate(inputs)]
    free = {name: x for name, x in zip(names, inputs, strict=True) if isinstance(x, Free)}
    domain, _, kind = operator.rpartition(".")
    results = [
        f"y{k}" if is_wanted else ""
        for k, is_wanted in enumerate([1] * outputs if type(outputs) is int else outputs)
    ]
    graph = helper.make_graph(
        [helper.make_node(kind, names, results, domain=domain, **attributes)],
        "graph",
        [
            helper.make_tensor_value_info(
                name,
                helper.np_dtype_to_tensor_dtype(x.array.dtype),
                [f"{name}_{axis}" if axis in x.axes else extent for axis, extent in enumerate(x.array.shape)],
            )
            for name, x in free.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results if name],
        [
            numpy_helper.from_array(np.asarray(x), name)
            for name, x in zip(names, inputs, strict=True)
            if name and name not in free
        ],
    )
    opsets = [helper.make_opsetid("", version), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), [x.array for x in free.values()]


def saved(model, folder):
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def called(function, arrays):
    results = function(*map(pl.asarray, arrays))
    return [np.asarray(each) for each in (results if isinstance(results, tuple) else [results])]


def by_onnx_runtime(path, arrays):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return session.run(
        None, {each.name: np.asarray(x) for each, x in zip(session.get_inputs(), arrays, strict=True)}
    )


def assert_agrees(model, folder, *calls, tolerance=2e-5, **options):
    """Loads it once, for all the lists of arguments. The tolerance is relative to the largest element of a
    float result. Integers may differ by its whole part."""
    path = saved(model, folder)
    function = pl.load_onnx(path, **options)
    for arrays in calls:
        for result, expected in zip(called(function, arrays), by_onnx_runtime(path, arrays), strict=True):
            assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
            largest = (
                np.abs(expected[np.isfinite(expected)]).max(initial=1) if expected.dtype.kind == "f" else 1
            )
            np.testing.assert_allclose(
                result.astype(float), expected.astype(float), 0, tolerance * float(largest)
            )
    return function
