"""The nets of models/classics as a PyTorch user would write them, and a loop that times them.

Usage: torch_nets.py NET plain|tuned|gpu train --solver FILE, of which only max_iter counts. The
tuned form has channels last and fused SGD. The batch is already on the device.
"""

from __future__ import annotations

import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn


def conv(inputs: int, outputs: int, size: int, stride: int = 1, **more: object) -> nn.Module:
    return nn.Conv2d(inputs, outputs, size, stride, **{"padding": size // 2} | more)


def normed(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    bare = conv(inputs, outputs, size, stride, groups=groups, bias=False)
    return nn.Sequential(bare, nn.BatchNorm2d(outputs))


def relu() -> nn.Module:
    return nn.ReLU(inplace=True)


def pool() -> nn.Module:
    return nn.MaxPool2d(3, 2, ceil_mode=True)


def head(inputs: int) -> list[nn.Module]:
    hidden = [(nn.Linear(n, 4096), relu(), nn.Dropout()) for n in (inputs, 4096)]
    return [nn.Flatten(), *hidden[0], *hidden[1], nn.Linear(4096, 1000)]


class Residual(nn.Module):
    def __init__(self, shortcut: nn.Module, *branch: nn.Module) -> None:
        super().__init__()
        self.shortcut, self.branch = shortcut, nn.Sequential(*branch)

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x) + self.shortcut(x)


def lenet() -> list[nn.Module]:
    layers = [nn.Conv2d(1, 20, 5), nn.MaxPool2d(2), nn.Conv2d(20, 50, 5), nn.MaxPool2d(2)]
    return [*layers, nn.Flatten(), nn.Linear(800, 500), relu(), nn.Linear(500, 10)]


def cifar10_quick() -> list[nn.Module]:
    layers = [conv(3, 32, 5), pool(), relu()]
    for width in (32, 64):
        layers += [conv(32, width, 5), relu(), nn.AvgPool2d(3, 2, ceil_mode=True)]
    return [*layers, nn.Flatten(), nn.Linear(1024, 64), nn.Linear(64, 10)]


def alexnet() -> list[nn.Module]:
    layers = [nn.Conv2d(3, 96, 11, 4), relu(), nn.LocalResponseNorm(5), pool()]
    layers += [conv(96, 256, 5, groups=2), relu(), nn.LocalResponseNorm(5), pool()]
    for inputs, outputs, groups in ((256, 384, 1), (384, 384, 2), (384, 256, 2)):
        layers += [conv(inputs, outputs, 3, groups=groups), relu()]
    return [*layers, pool(), *head(9216)]


def vgg16() -> list[nn.Module]:
    layers, inputs = [], 3
    for width, count in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(count):
            layers += [conv(inputs, width, 3), relu()]
            inputs = width
        layers.append(nn.MaxPool2d(2))
    return [*layers, *head(25088)]


def resnet50() -> list[nn.Module]:
    layers, inputs = [normed(3, 64, 7, 2), relu(), pool()], 64
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for index in range(count):
            stride = 2 if index == 0 and width > 64 else 1
            shortcut = nn.Identity() if index else normed(inputs, 4 * width, 1, stride)
            branch = [normed(inputs, width, 1, stride), relu(), normed(width, width, 3), relu()]
            layers += [Residual(shortcut, *branch, normed(width, 4 * width, 1)), relu()]
            inputs = 4 * width
    return [*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(2048, 1000)]


def mobilenet() -> list[nn.Module]:
    layers, inputs = [normed(3, 32, 3, 2), relu()], 32
    for width in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        stride = 2 if width > inputs > 32 else 1
        layers += [normed(inputs, inputs, 3, stride, inputs), relu()]
        layers += [normed(inputs, width, 1), relu()]
        inputs = width
    return [*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(1024, 1000)]


def face20() -> list[nn.Module]:
    layers, inputs = [], 3
    for width, count in ((64, 1), (128, 2), (256, 4), (512, 1)):
        layers += [conv(inputs, width, 3, 2), nn.PReLU(width)]
        for _ in range(count):
            pairs = [(conv(width, width, 3), nn.PReLU(width)) for _ in range(2)]
            layers.append(Residual(nn.Identity(), *pairs[0], *pairs[1]))
        inputs = width
    return [*layers, nn.Flatten(), nn.Linear(512 * 7 * 6, 512), nn.Linear(512, 10572)]


class Classic(NamedTuple):
    layers: Callable[[], list[nn.Module]]
    batch: tuple[int, int, int, int]
    iterations: int  # that are timed


NETS = {
    "lenet": Classic(lenet, (64, 1, 28, 28), 200),
    "cifar10_quick": Classic(cifar10_quick, (100, 3, 32, 32), 30),
    "alexnet": Classic(alexnet, (32, 3, 227, 227), 4),
    "vgg16": Classic(vgg16, (4, 3, 224, 224), 3),
    "resnet50": Classic(resnet50, (8, 3, 224, 224), 3),
    "mobilenet": Classic(mobilenet, (16, 3, 224, 224), 3),
    "face20": Classic(face20, (16, 3, 112, 96), 4),
}


def main(name: str, form: str, *flags: str) -> None:
    (iterations,) = re.findall(r"max_iter: (\d+)", Path(flags[-1]).read_text())
    tuned, net = form == "tuned", NETS[name]
    layout = torch.channels_last if tuned else torch.contiguous_format
    torch.set_default_device("cuda" if form == "gpu" else "cpu")
    torch.backends.cudnn.allow_tf32 = False
    model = nn.Sequential(*net.layers()).to(memory_format=layout)
    optimizer = torch.optim.SGD(model.parameters(), 1e-4, 0.9, weight_decay=5e-4, fused=tuned)
    x, labels = torch.randn(net.batch).to(memory_format=layout), torch.randint(10, net.batch[:1])
    for _ in range(int(iterations)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()
        print(f"Step ended at {time.perf_counter()}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
