"""Weights and models on their way out: PyTorch modules, ONNX, and reports on files."""
