"""Times imported models: under torch.compile beside Inductor, and from ONNX files beside ONNX Runtime."""
