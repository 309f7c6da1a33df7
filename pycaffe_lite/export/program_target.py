"""Write torch.export's archive, which PyTorch loads without this package, and run it."""

from __future__ import annotations

import functools
import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from torch.fx.experimental import _config

from pycaffe_lite.core.blob import to_array
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.errors import DefinitionError, OutputError
from pycaffe_lite.export import axes
from pycaffe_lite.export.module import CaffeModule
from pycaffe_lite.export.plan import Plan
from pycaffe_lite.export.target import Target
from pycaffe_lite.export.trial_inputs import samples
from pycaffe_lite.export.verifier import Inputs, Run
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.net.param_names import module_names


def _refuse_fixing(module: CaffeModule, plan: Plan, spatial: Sequence[axes.FreeAxis]) -> None:
    """Make the trace stop at the first layer that turns one of these sizes into a number."""
    # It brings in SymPy, which takes long.
    from torch.fx.experimental.symbolic_shapes import is_concrete_int

    inputs: dict[str, torch.Tensor] = {}

    def check(layer: Layer, *_: object) -> None:
        for group in spatial:
            if any(is_concrete_int(inputs[blob].shape[axis]) for blob, axis in group.members):
                raise DefinitionError(
                    f"--dynamic_size cannot be had: {layer.description}: in .pt2 it fixes the "
                    f"{group.name}. Export to .onnx or .py."
                )

    module.register_forward_pre_hook(lambda _, x: inputs.update(zip(plan.inputs, x, strict=True)))
    for layer, name in module_names(step.layer for step in plan.steps).items():
        getattr(module, name).register_forward_hook(functools.partial(check, layer))


class ProgramTarget(Target):
    def write(self, path: Path) -> None:

        if torch.__version__ < "2.7":
            raise OutputError(f"writing .pt2 needs PyTorch 2.7 or later, not {torch.__version__}.")
        module = CaffeModule(self.draft, self.plan.net, self.every_value)
        # A loop over time is unrolled, which fixes the number of steps.
        self.free = [group for group in self.free if not group.name.startswith("steps")]
        example = samples(self.plan, axes.trial_shapes(self.plan, self.free)[0], {})
        members = [axis for group in self.free for axis in group.members]
        dynamic = tuple(
            {axis: torch.export.Dim.AUTO for blob, axis in members if blob == name}
            for name in example
        )
        arguments = tuple(map(torch.from_numpy, example.values()))
        spatial = [group for group in self.free if group.is_spatial]
        _refuse_fixing(module, self.plan, spatial)
        # Or a map that is larger than 1 x 1 in the example would always have to be.
        settings = {"backed_size_oblivious": True} if spatial else {}
        with warnings.catch_warnings(action="ignore"), _config.patch(settings):  # type: ignore[attr-defined]
            program = torch.export.export(
                module, arguments, dynamic_shapes=dynamic if members else None, strict=False
            )
            program.example_inputs = None
            content = io.BytesIO()  # Its own writer would hide the cause of a failed write.
            torch.export.save(program, content)
        path.write_bytes(content.getbuffer())
        nodes = {node.name: node for node in program.graph.nodes}
        inputs = zip(example, program.graph_signature.user_inputs, strict=True)
        traced = {blob: nodes[str(name)].meta["val"].shape for blob, name in inputs}
        fixed = {(blob, axis) for blob, axis in members if isinstance(traced[blob][axis], int)}
        self.free = [group for group in self.free if fixed.isdisjoint(group.members)]

    def reader(self, path: Path) -> Run:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            module = torch.export.load(file).module()

        def run(inputs: Inputs) -> list[Floats]:
            with torch.no_grad():
                found = module(*(torch.from_numpy(inputs[name]) for name in self.plan.inputs))
            outputs = found.values() if isinstance(found, dict) else [found]
            return [to_array(y.detach()) for y in outputs]

        return run
