"""Writes a model's ONNX file, with dynamic axes.

usage: python -m import_comparison.write_onnx MODEL dynamo|torchscript FOLDER
"""

import sys

import torch

from import_comparison.models import MODELS


def main(name: str, exporter: str, folder: str) -> None:
    model = MODELS[name]
    axes = {each.name: each.dynamic_axes for each in model.inputs}
    with torch.no_grad():
        torch.onnx.export(
            model.module(),
            model.tensors(model.other_sizes),
            f"{folder}/model.onnx",
            input_names=list(axes),
            output_names=["logits"],
            dynamo=exporter == "dynamo",
            **{"dynamic_shapes": (tuple(axes.values()),)} if exporter == "dynamo" else {"dynamic_axes": axes},
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
