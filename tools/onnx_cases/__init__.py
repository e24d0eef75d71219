"""Runs the node cases of the onnx package through load_onnx."""
