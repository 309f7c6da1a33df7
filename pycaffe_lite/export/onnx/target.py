"""Write an ONNX file, and run it in onnxruntime."""

from __future__ import annotations

from pathlib import Path

import torch

from pycaffe_lite.errors import import_extra
from pycaffe_lite.export.onnx import model
from pycaffe_lite.export.target import Target
from pycaffe_lite.export.verifier import Run


class OnnxTarget(Target):
    serves_opencv = True

    @staticmethod
    def companion(path: Path) -> Path:
        return model.data_file(path)

    def write(self, path: Path) -> None:
        model.write(path, self.plan, self.free, self.results(self.plan))

    def reader(self, path: Path) -> Run:
        runtime = import_extra("onnxruntime", "export", "verifying an ONNX export")
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # Its errors come as exceptions too.
        options.intra_op_num_threads = torch.get_num_threads()
        file = model.path_or_content(path)
        session = runtime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        return lambda inputs: session.run(None, dict(inputs))
