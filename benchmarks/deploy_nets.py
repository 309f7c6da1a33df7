"""Deploy nets with the published layouts of seven well-known models, and random weights."""

from __future__ import annotations

from pathlib import Path

import numpy as np

import pycaffe_lite as caffe


class Builder:
    def __init__(self, *shape: int) -> None:
        self.count = 0
        self.text = 'layer { name: "data" type: "Input" top: "data"'
        self.text += f" input_param {{ shape {{ {' '.join(f'dim: {n}' for n in shape)} }} }} }}\n"

    def add(self, kind: str, *bottoms: str, options: str = "", in_place: bool = False) -> str:
        self.count += 1
        name = f"{kind.lower()}{self.count}"
        top = bottoms[0] if in_place else name
        wiring = "".join(f'bottom: "{each}" ' for each in bottoms)
        self.text += f'layer {{ name: "{name}" type: "{kind}" {wiring}top: "{top}" {options} }}\n'
        return top

    def conv(self, x: str, outputs: int, kernel: int, more: str = "", then: str = "ReLU") -> str:
        """`then` lists the layers that follow in place."""
        bias = "bias_term: false" * ("Scale" in then)
        options = f"num_output: {outputs} kernel_size: {kernel} {more} {bias}"
        x = self.add("Convolution", x, options=f"convolution_param {{ {options} }}")
        for kind in then.split():
            options = "scale_param { bias_term: true }" * (kind == "Scale")
            self.add(kind, x, options=options, in_place=True)
        return x

    def pool(self, x: str, kernel: int, stride: int = 2, more: str = "pool: MAX") -> str:
        options = f"kernel_size: {kernel} stride: {stride} {more}"
        return self.add("Pooling", x, options=f"pooling_param {{ {options} }}")

    def mean(self, x: str) -> str:
        return self.add("Pooling", x, options="pooling_param { pool: AVE global_pooling: true }")

    def dense(self, x: str, outputs: int) -> str:
        options = f"inner_product_param {{ num_output: {outputs} }}"
        return self.add("InnerProduct", x, options=options)


def det1() -> Builder:
    net = Builder(1, 3, 240, 320)
    x = net.pool(net.conv("data", 10, 3, then="PReLU"), 2)
    x = net.conv(net.conv(x, 16, 3, then="PReLU"), 32, 3, then="PReLU")
    net.conv(x, 4, 1, then="")
    net.add("Softmax", net.conv(x, 2, 1, then=""))
    return net


def _refiner(size: int, stages: list[tuple[int, int, int]], width: int, ends: list[int]) -> Builder:
    net, x = Builder(1, 3, size, size), "data"
    for outputs, kernel, pooling in stages:
        x = net.conv(x, outputs, kernel, then="PReLU")
        x = net.pool(x, pooling) if pooling else x
    x = net.add("PReLU", net.dense(x, width), in_place=True)
    for outputs in ends:
        net.dense(x, outputs)
    net.add("Softmax", net.dense(x, 2))
    return net


def det2() -> Builder:
    return _refiner(24, [(28, 3, 3), (48, 3, 3), (64, 2, 0)], 128, [4])


def det3() -> Builder:
    return _refiner(48, [(32, 3, 3), (64, 3, 3), (64, 3, 2), (128, 2, 0)], 256, [4, 10])


def squeezenet() -> Builder:
    net = Builder(1, 3, 227, 227)
    x = net.conv("data", 64, 3, "stride: 2")
    for index, width in enumerate([16, 16, 32, 32, 48, 48, 64, 64]):
        x = net.conv(net.pool(x, 3) if index in (0, 2, 4) else x, width, 1)
        x = net.add("Concat", net.conv(x, 4 * width, 1), net.conv(x, 4 * width, 3, "pad: 1"))
    net.add("Softmax", net.mean(net.conv(net.add("Dropout", x, in_place=True), 1000, 1)))
    return net


def mobilenet() -> Builder:
    net, then, width = Builder(1, 3, 224, 224), "BatchNorm Scale ReLU", 32
    x = net.conv("data", width, 3, "stride: 2 pad: 1", then)
    for outputs in [64, 128, 128, 256, 256, *[512] * 6, 1024, 1024]:
        stride = 1 + (outputs > width > 32)
        x = net.conv(x, width, 3, f"group: {width} stride: {stride} pad: 1", then)
        x, width = net.conv(x, outputs, 1, then=then), outputs
    net.add("Softmax", net.conv(net.mean(x), 1000, 1, then=""))
    return net


def googlenet() -> Builder:
    net, lrn = Builder(1, 3, 224, 224), "lrn_param { local_size: 5 alpha: 0.0001 beta: 0.75 }"
    x = net.add("LRN", net.pool(net.conv("data", 64, 7, "stride: 2 pad: 3"), 3), options=lrn)
    x = net.add("LRN", net.conv(net.conv(x, 64, 1), 192, 3, "pad: 1"), options=lrn)
    blocks = [
        *((64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64), (192, 96, 208, 16, 48, 64)),
        *((160, 112, 224, 24, 64, 64), (128, 128, 256, 24, 64, 64), (112, 144, 288, 32, 64, 64)),
        *((256, 160, 320, 32, 128, 128),) * 2,
        (384, 192, 384, 48, 128, 128),
    ]
    for index, (one, before3, three, before5, five, pooled) in enumerate(blocks):
        x = net.pool(x, 3) if index in (0, 2, 7) else x
        branches = [
            net.conv(x, one, 1),
            net.conv(net.conv(x, before3, 1), three, 3, "pad: 1"),
            net.conv(net.conv(x, before5, 1), five, 5, "pad: 2"),
            net.conv(net.pool(x, 3, 1, "pad: 1 pool: MAX"), pooled, 1),
        ]
        x = net.add("Concat", *branches)
    x = net.add("Dropout", net.pool(x, 7, 1, "pool: AVE"), in_place=True)
    net.add("Softmax", net.dense(x, 1000))
    return net


def resnet50() -> Builder:
    net, then = Builder(1, 3, 224, 224), "BatchNorm Scale"
    x = net.pool(net.conv("data", 64, 7, "stride: 2 pad: 3", f"{then} ReLU"), 3)
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = f"stride: {1 + (block == 0 and width > 64)}"
            shortcut = x if block else net.conv(x, 4 * width, 1, stride, then)
            x = net.conv(x, width, 1, stride, f"{then} ReLU")
            x = net.conv(net.conv(x, width, 3, "pad: 1", f"{then} ReLU"), 4 * width, 1, then=then)
            x = net.add("ReLU", net.add("Eltwise", shortcut, x), in_place=True)
    net.add("Softmax", net.dense(net.pool(x, 7, 1, "pool: AVE"), 1000))
    return net


NETS = {f.__name__: f for f in (det1, squeezenet, mobilenet, googlenet, resnet50, det2, det3)}


def write(name: str, folder: Path) -> tuple[str, str]:
    """The prototxt and the caffemodel. The values stay near 1 from layer to layer."""
    model, weights = (str(folder / f"{name}.{end}") for end in ("prototxt", "caffemodel"))
    Path(model).write_text(NETS[name]().text)
    net, random = caffe.Net(model, caffe.TEST), np.random.default_rng(0)
    for blob in (blob for blobs in net.params.values() for blob in blobs):
        if len(blob.shape) > 1:
            blob.data[...] = random.normal(0, (blob.shape[0] / blob.count) ** 0.5, blob.shape)
        else:
            blob.data[...] = random.uniform(0.5, 1, blob.shape)
    net.save(weights)
    return model, weights
