"""Build one net outside a solver, on a device and with its weights."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch

from pycaffe_lite import glog
from pycaffe_lite.core.context import Context
from pycaffe_lite.formats import definitions
from pycaffe_lite.formats.caffe_pb2 import TEST, Phase
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.place import LocatedNet
from pycaffe_lite.net import implied_inputs
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.weights import WeightLoader
from pycaffe_lite.rng import RandomStream
from pycaffe_lite.runtime import machine
from pycaffe_lite.runtime.arguments import File, Files, file_list
from pycaffe_lite.runtime.machine import Tuning


@dataclass(frozen=True, kw_only=True)
class NetChoice:
    """A net file, and the flags that say in which state and where it runs."""

    model: File
    weights: Files = ()
    phase: Phase = TEST
    stages: Sequence[str] = ()
    level: int = 0
    gpu: int | str | None = None
    seed: int | None = None
    dialect: str | None = None
    tuning: Tuning = field(default_factory=Tuning)

    def read(self) -> LocatedNet:
        definition = definitions.read_net(os.fspath(self.model))
        implied_inputs.complete(definition)
        state = definition.message.state
        state.phase, state.level = self.phase, self.level
        state.stage.extend(self.stages)
        return definition

    def device(self) -> torch.device:
        return machine.choose_device("" if self.gpu is None else str(self.gpu), "--gpu")

    def build(self, definition: LocatedNet, device: torch.device) -> Net:
        random = RandomStream(machine.choose_seed(-1 if self.seed is None else self.seed))
        dialect, product_type = (
            Dialect(self.dialect, file_list(self.weights)),
            self.tuning.product_type,
        )
        return Net(definition, Context(random, device, dialect=dialect, product_type=product_type))

    def load_weights(self, net: Net) -> None:
        if paths := file_list(self.weights):
            loader = WeightLoader([net])
            for path in paths:
                loader.load(path)
            loader.report_the_rest()

    @contextmanager
    def running(self, cpu_line: int = 284, gpu_line: int = 275) -> Iterator[Net]:
        """The lines are those on which Caffe's command names the device."""
        device = self.device()
        if device.type == "cpu":
            glog.caffe(f"caffe.cpp:{cpu_line}", "Use CPU.")
        else:
            glog.caffe(f"caffe.cpp:{gpu_line}", f"Use GPU with device ID {device.index}")
            glog.caffe("caffe.cpp:279", f"GPU device name: {torch.cuda.get_device_name(device)}")
        with machine.tuned_for(device, self.tuning), self.build(self.read(), device) as net:
            self.load_weights(net)
            yield net
