"""Prepares calls in each library. A library is imported only by the process that times it."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from comparison.machine import THREADS
from comparison.peer import Call


def plait_tensors(arrays: Sequence[np.ndarray], dtype: str | None = None) -> list[Any]:
    import plait as pl

    return [pl.asarray(each).astype(getattr(pl, dtype or each.dtype.name)).eval() for each in arrays]


def traced(body: Callable[..., Any], *arguments: Any) -> Call:
    import plait as pl

    function = pl.trace(body, arguments)
    return lambda: function(*arguments)


def eager(body: Callable[..., Any], *arguments: Any) -> Call:
    return lambda: body(*arguments).eval()


def torch_tensors(arrays: Sequence[np.ndarray], dtype: str | None = None) -> list[Any]:
    """They are contiguous, and have PyTorch's own alignment."""
    import torch

    return [
        torch.tensor(each, dtype=getattr(torch, dtype or each.dtype.name)).contiguous() for each in arrays
    ]


def in_onnx_runtime(model: str | bytes, *inputs: np.ndarray) -> Call:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feeds = {parameter.name: each for parameter, each in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feeds)


def in_openvino(model: str, precision: str, *inputs: np.ndarray) -> Call:
    """Its calls copy neither inputs nor results."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # so that it reports no usage
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": THREADS,
        "ENABLE_HYPER_THREADING": True,  # or else it may take fewer threads than the others
    }
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    for index, each in enumerate(inputs):
        request.set_input_tensor(index, openvino.Tensor(each))
    return lambda: request.infer(share_outputs=True).to_tuple()
