"""Write a model as a Python file with its weights, and run that without this package."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from pycaffe_lite.export import axes
from pycaffe_lite.export.pytorch import model_file
from pycaffe_lite.export.pytorch.code import Code
from pycaffe_lite.export.pytorch.fresh_process import FreshProcess
from pycaffe_lite.export.target import Target
from pycaffe_lite.export.verifier import Run


class SourceTarget(Target):
    keeps_dropout = takes_any_size = True

    @staticmethod
    def companion(path: Path) -> Path:
        return path.with_suffix(".safetensors")

    @classmethod
    def check_companion(cls, path: Path) -> None:
        model_file.refuse_to_replace(cls.companion(path))

    def write(self, path: Path) -> None:
        plan, about, code = self.plan, list(self._about()), Code(self.plan.net)
        results = self.results(plan)
        keys = [*map(str, range(len(results)))] if self.every_value else [*plan.outputs]
        forward = code.method(plan, plan.steps, [*plan.inputs.values()], results)
        methods = [model_file.method_text("forward", forward, keys if keys[1:] else None)]
        name = model_file.class_name(plan.net.name)
        path.write_bytes(model_file.text(name, code, methods, about).encode())
        model_file.write_weights(self.companion(path), code)

    def _about(self) -> Iterator[str]:
        plan, dims = self.plan, axes.dims_of_values(self.plan, self.free)
        yield f"{plan.net.name or 'A net'} in PyTorch, exported from Caffe by pycaffe_lite."
        yield "\n".join(
            f"{role} {name}: {axes.in_words(axes.stated(dims[value]))}"
            for role, values in (("Input", plan.inputs), ("Output", plan.outputs))
            for name, value in values.items()
        )
        yield from self.preparation

    def reader(self, path: Path) -> Run:
        process = FreshProcess()
        return lambda inputs: process.call(
            "outputs", str(path), [inputs[x] for x in self.plan.inputs]
        )
