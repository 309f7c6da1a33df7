"""Each built-in layer class, set up from its small definitions and ready to run."""

from pathlib import Path

import numpy as np
import pytest
import torch

from pycaffe_lite import DefinitionError
from pycaffe_lite.core.context import Context
from pycaffe_lite.formats import prototxt
from pycaffe_lite.formats.caffe_pb2 import NetParameter
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.fork_table import DIALECTS
from pycaffe_lite.layer_types import REGISTRY
from pycaffe_lite.net.net import Net
from pycaffe_lite.rng import RandomStream

from support import input_layer, sources
from support.layer_cases import CASES, TRAINING_CASES, X

BUILT_IN = REGISTRY.built_in()
# A Python layer does what its user's code does, so it has no definition of its own.
every_layer = pytest.mark.parametrize(
    ("kind", "fork"), [key for key, each in BUILT_IN.items() if not each.is_foreign]
)


def _if_told(case):
    """None if it needs a dialect."""
    try:
        return Subject(*case)
    except DefinitionError as error:
        if "Choose with --dialect" not in str(error):
            raise


def subjects(kind, fork="bvlc"):
    """Those whose definition shows the fork. If none does, the fork is chosen as the dialect."""
    cases = [case for case in CASES + TRAINING_CASES if case[0] == kind]
    made = [it for it in map(_if_told, cases) if it and type(it.layer) is BUILT_IN[kind, fork]]
    made = made or [Subject(*case, fork=fork) for case in cases if fork in DIALECTS]
    assert made, f"{kind} of {fork} needs a definition in tests/support/layer_cases.py"
    return made


class Subject:
    """One layer on random bottoms, which are valid where it reads labels or indices."""

    def __init__(self, kind, options, shapes=(X,), tops=1, in_place=False, fork=None):
        self.case, self.fork = (kind, options, shapes, tops), fork
        others = ["windows", "maps", "frames", "clips", "faces", "boxes", "video"]
        for source in [*sources.KINDS, *others]:
            if f'"{source}/' in options and not Path(source).exists():
                sources.write_source(source, source, [0, 1, 2, 0, 1], shade=1)
        bottoms = dict(zip("abcde", shapes, strict=False))
        names = ["a"] if in_place else ["data", "label", "third"][:tops]
        wiring = [f'bottom: "{x}"' for x in bottoms] + [f'top: "{x}"' for x in names]
        layer = f'layer {{ name: "it" type: "{kind}" {" ".join(wiring)} {options} }}'
        inputs = input_layer(**bottoms) if bottoms else ""
        text = f"force_backward: true state {{ phase: TRAIN }} {inputs} {layer}"
        context = Context(RandomStream(1), dialect=Dialect(fork))
        self.net = Net(prototxt.parse(text, NetParameter()), context)
        self.node = self.net.nodes[-1]
        self.layer, self.bottom, self.top = self.node.layer, self.node.bottom, self.node.top
        self.random = torch.Generator().manual_seed(0)
        self.weights = [self.noise(blob.shape).abs() + 0.1 for blob in self.layer.params]
        self.inputs = [self._valid(index) for index in range(len(shapes))]
        self.plain = [i for i in range(len(shapes)) if not self._is_special(i)]

    def noise(self, shape):
        return torch.randn(tuple(shape), generator=self.random)

    def _is_special(self, index):
        return index == self.layer.coded_bottom or 0 < index in self.layer.label_bottoms

    def _valid(self, index):
        shapes = [blob.shape for blob in self.bottom]
        if not self._is_special(index) or self.layer.detects:
            values = self.noise(shapes[index])
            return values.abs() if self.layer.limited_domain else values
        values = self.layer.sample_values(shapes[index], shapes, np.random.default_rng(0))
        return torch.tensor(np.asarray(values, np.float32))

    def changed(self, change, indices=None):
        """The inputs, with a function applied to the plain ones."""
        indices = self.plain if indices is None else indices
        return [change(x) if i in indices else x for i, x in enumerate(self.inputs)]

    def again(self, **options):
        return Subject(*self.case, fork=self.fork, **options)

    def forward(self, inputs=None):
        """The tops. Weights and random numbers are the same each time."""
        self.net.context.random = RandomStream(1)
        values = [*(inputs or self.inputs), *self.weights]
        for blob, tensor in zip(self.bottom + self.layer.params, values, strict=True):
            blob.data = tensor.clone()
        self.node.forward()
        return [blob.data.clone() for blob in self.top]

    def backward(self):
        """The diffs of the bottoms and the parameters, for the same top diffs each time."""
        for blob in self.bottom + self.layer.params:
            blob.clear_diff()
        for blob in self.top:
            blob.diff = torch.arange(1.0, blob.count + 1).sin()
        self.node.backward()
        return [blob.diff.clone() for blob in self.bottom + self.layer.params]

    def gradients(self, inputs=None, overwritten=(), change=None):
        """As if an in-place layer had changed some blobs between the passes."""
        fresh = self.again()
        fresh.forward(inputs)
        for blob in overwritten(fresh) if overwritten else ():
            blob.data = change(blob.data)
        return fresh.backward()
