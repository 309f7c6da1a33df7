"""What each format of an export does, and the formats that hold weights alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from pycaffe_lite import glog
from pycaffe_lite.core.blob import to_array
from pycaffe_lite.export.axes import FreeAxis
from pycaffe_lite.export.net_draft import NetDraft
from pycaffe_lite.export.plan import Plan, Value
from pycaffe_lite.export.verifier import Inputs, Run
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.net import weights


@dataclass
class Target:
    """A format. It writes a file, and runs what it reads back from that file."""

    draft: NetDraft
    plan: Plan
    free: list[FreeAxis]  # Writing leaves those that the file has.
    preparation: Sequence[str] = ()  # sentences on what the inputs must have been through
    every_value: bool = False  # To find a fault: the outputs are all that the steps write.

    keeps_dropout: ClassVar[bool] = False
    takes_any_size: ClassVar[bool] = False  # of an image, without being asked to
    serves_opencv: ClassVar[bool] = False  # Then it follows what OpenCV did with Caffe's files.

    @staticmethod
    def companion(path: Path) -> Path | None:
        """The second file that `write` may make."""
        return None

    @classmethod
    def check_companion(cls, path: Path) -> None:
        """Raise if that file must not be replaced."""

    def write(self, path: Path) -> None:
        raise NotImplementedError

    def reader(self, path: Path) -> Run:
        raise NotImplementedError

    def results(self, plan: Plan) -> list[Value]:
        return plan.written if self.every_value else list(plan.outputs.values())


class WeightsTarget(Target):
    """The weights are run in a new net of the same layers."""

    def write(self, path: Path) -> None:
        weights.save(str(path), self.plan.net)

    def reader(self, path: Path) -> Run:
        bare = replace(self.draft, arrays={})
        with glog.diverted():
            plan = Plan(bare.build(self.plan.net.context), bare.outputs)
            if plan.net.params.learnable:
                weights.WeightLoader([plan.net]).load(str(path))

        def run(inputs: Inputs) -> list[Floats]:
            passes = plan.forward(inputs)
            written = {v: to_array(v.blob.data) for _, v in passes if self.every_value}
            return [written.get(v, to_array(v.blob.data)) for v in self.results(plan)]

        return run
