"""Times narrow products, whole networks and gradients beside PyTorch, ONNX Runtime and OpenVINO."""
