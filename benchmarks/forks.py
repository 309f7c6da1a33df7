"""What share of a training step the forks' layers and their data take: MobileNet-SSD and SegNet.

It counts CPU time on one thread, and reads nothing ahead, so that none of the data's cost is hidden
and a busy machine changes little. It exits with 1 if a share is above a fifth.
"""

from __future__ import annotations

import argparse
import contextlib
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import torch

from pycaffe_lite import glog, layers, params
from pycaffe_lite.core.context import Context
from pycaffe_lite.data.sources.db import databases
from pycaffe_lite.formats import caffe_pb2, prototxt
from pycaffe_lite.formats.fork_table import BVLC
from pycaffe_lite.pycaffe.net_spec import to_proto
from pycaffe_lite.rng import RandomStream
from pycaffe_lite.runtime import heap
from pycaffe_lite.solver.solver import Solver

LIMIT, RECORDS, VOC_CLASSES, ROAD_CLASSES = 0.2, 32, 21, 11
FILLER = {"weight_filler": {"type": "msra"}}


def photo(random: np.random.RandomState, height: int, width: int) -> np.ndarray:
    """Detail at several scales, so that its JPEG is about as large as a photograph's."""
    scales = (random.normal(0, 25, (height // n, width // n, 3)) for n in (2, 8, 64))
    return (128 + sum(cv2.resize(x, (width, height)) for x in scales)).clip(0, 255).astype(np.uint8)


def write_boxes(random: np.random.RandomState) -> None:
    """Of the size of VOC's images, with 1 to 4 objects each."""
    entries = []
    for number in range(RECORDS):
        content = cv2.imencode(".jpg", photo(random, 375, 500))[1].tobytes()
        record = caffe_pb2.AnnotatedDatum(type="BBOX", datum={"data": content, "encoded": True})
        for _ in range(1 + number % 4):
            sides = random.uniform(0.1, 0.8, 2)
            corner = random.uniform(0, 1 - sides)
            box = zip(("xmin", "ymin", "xmax", "ymax"), [*corner, *(corner + sides)], strict=True)
            group = record.annotation_group.add(group_label=random.randint(1, VOC_CLASSES))
            group.annotation.add(bbox=dict(box))
        entries.append((b"%08d" % number, record.SerializeToString()))
    databases.write("boxes", "lmdb", entries)


def augmented_boxes(batch: int) -> tuple:
    """With the settings of the SSD paper."""
    sizes = {"min_scale": 0.3, "min_aspect_ratio": 0.5, "max_aspect_ratio": 2}
    limits = [{"min_jaccard_overlap": x} for x in (0.1, 0.3, 0.5, 0.7, 0.9)]
    samplers = [{"max_sample": 1, "max_trials": 1}] + [
        {"sampler": sizes, "sample_constraint": limit, "max_sample": 1, "max_trials": 50}
        for limit in [*limits, {"max_jaccard_overlap": 1}]
    ]
    distortion = {"brightness_delta": 32, "hue_delta": 18}
    distortion |= {f"{x}_prob": 0.5 for x in ("brightness", "contrast", "hue", "saturation")}
    for name in ("contrast", "saturation"):
        distortion |= {f"{name}_lower": 0.5, f"{name}_upper": 1.5}
    return layers.AnnotatedData(
        ntop=2,
        data_param={
            "source": "boxes",
            "backend": params.Data.LMDB,
            "batch_size": batch,
            "prefetch": 0,
        },
        annotated_data_param={"batch_sampler": samplers},
        transform_param={
            "scale": 1 / 127.5,
            "mean_value": 127.5,
            "mirror": True,
            "resize_param": {"height": 300, "width": 300, "interp_mode": [1, 2, 3, 4, 5]},
            "emit_constraint": {"emit_type": 0},
            "distort_param": distortion,
            "expand_param": {"prob": 0.5, "max_expand_ratio": 4},
        },
    )


def unit(x, channels: int, size: int, stride: int = 1, group: int = 1):
    sizes = {"kernel_size": size, "pad": size // 2, "stride": stride, "group": group}
    x = layers.Convolution(x, num_output=channels, bias_term=False, **sizes, **FILLER)
    x = layers.Scale(layers.BatchNorm(x, in_place=True), bias_term=True, in_place=True)
    return layers.ReLU(x, in_place=True)


def mobilenet_ssd(batch: int):
    write_boxes(np.random.RandomState(0))
    image, labels = augmented_boxes(batch)
    x, width, maps = unit(image, 32, 3, 2), 32, []
    for index, channels in enumerate([64, 128, 128, 256, 256, *[512] * 6, 1024, 1024]):
        stride = 2 if index and channels > width else 1
        x, width = unit(unit(x, width, 3, stride, width), channels, 1), channels
        maps += [x] * (index in (10, 12))
    for channels in (256, 128, 128, 64):
        maps.append(x := unit(unit(x, channels, 1), 2 * channels, 3, 2))
    offsets, scores, priors = [], [], []
    for index, x in enumerate(maps):
        for found, length in ((offsets, 4), (scores, VOC_CLASSES)):
            head = layers.Convolution(
                x, num_output=length * (6 if index else 3), kernel_size=1, **FILLER
            )
            found.append(layers.Flatten(layers.Permute(head, order=[0, 2, 3, 1])))
        larger = {"max_size": 105 + 45 * index, "aspect_ratio": [2, 3]}
        sizes = {"min_size": 60 + 45 * index, **(larger if index else {"aspect_ratio": 2})}
        priors.append(layers.PriorBox(x, image, variance=[0.1, 0.1, 0.2, 0.2], **sizes))
    return layers.MultiBoxLoss(
        *(layers.Concat(*offsets), layers.Concat(*scores), layers.Concat(*priors, axis=2), labels),
        propagate_down=[True, True, False, False],
        multibox_loss_param={"num_classes": VOC_CLASSES, "code_type": params.PriorBox.CENTER_SIZE},
    )


def segnet_basic(batch: int):
    """On images of CamVid's size."""
    random = np.random.RandomState(0)
    cv2.imwrite("image.png", photo(random, 360, 480))
    cv2.imwrite("map.png", photo(random, 360, 480)[..., 0] // 22)
    Path("pairs").write_text("image.png map.png\n" * RECORDS)
    source = {"source": "pairs", "batch_size": batch}
    x, labels = layers.DenseImageData(
        ntop=2, dense_image_data_param=source, data_param={"prefetch": 0}
    )

    def normalized(x):
        x = layers.Convolution(x, num_output=64, kernel_size=7, pad=3, **FILLER)
        return layers.BN(x, bn_param={"scale_filler": {"value": 1}}, in_place=True)

    x, masks = layers.LRN(x), []
    for _ in range(4):
        x, mask = layers.Pooling(
            layers.ReLU(normalized(x), in_place=True), kernel_size=2, stride=2, ntop=2
        )
        masks.append(mask)
    for mask in reversed(masks):
        odd = {"pad_out_h": mask is masks[-1]}
        x = normalized(layers.Upsample(x, mask, upsample_param={"scale": 2, **odd}))
    x = layers.Convolution(x, num_output=ROAD_CLASSES, kernel_size=1, **FILLER)
    weights = {"weight_by_label_freqs": True, "class_weighting": random.rand(ROAD_CLASSES).tolist()}
    return layers.SoftmaxWithLoss(x, labels, loss_param={"ignore_label": ROAD_CLASSES, **weights})


NETS = {"mobilenet_ssd": (mobilenet_ssd, 8), "segnet_basic": (segnet_basic, 2)}


def measure(name: str, steps: int) -> tuple[float, Counter[str]]:
    """Seconds for a step: in all, and by the type of the forks' layers."""
    build, batch = NETS[name]
    settings = 'base_lr: 1e-5 momentum: 0.9 lr_policy: "fixed" snapshot_after_train: false'
    text = f"{settings} net_param {{ {to_proto(build(batch))} }}"
    definition, spent = prototxt.parse(text, caffe_pb2.SolverParameter()), Counter[str]()
    with glog.diverted(), Solver(definition, Context(RandomStream(1)), []) as solver:
        solver.step(2)
        net = solver.net

        def count(index: int, sign: int) -> None:
            if (layer := net.layers[index]).fork != BVLC or layer.is_loss:
                spent[layer.kind] += sign * time.process_time() / steps

        for hooks in (net.before_forward, net.before_backward):
            hooks.append(lambda index: count(index, -1))
        for hooks in (net.after_forward, net.after_backward):
            hooks.append(lambda index: count(index, 1))
        start = time.process_time()
        solver.step(steps)
        return (time.process_time() - start) / steps, spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nets", nargs="*", default=list(NETS), metavar="NET")
    parser.add_argument("--steps", type=int, default=8, help="after two for warming up")
    options, shares = parser.parse_args(), []
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    heap.keep_freed_memory()
    print("| Net, batch | Step (CPU ms) | The forks' layers and the data | Of which |")
    print("|---|---|---|---|")
    for name in options.nets:
        with tempfile.TemporaryDirectory(prefix=f"{name}-") as folder, contextlib.chdir(folder):
            step, spent = measure(name, options.steps)
        shares.append(spent.total() / step)
        parts = ", ".join(f"{kind} {seconds / step:.1%}" for kind, seconds in spent.most_common())
        print(
            f"| {name}, {NETS[name][1]} | {1000 * step:,.0f} | {shares[-1]:.1%} | {parts} |",
            flush=True,
        )
    sys.exit(max(shares) > LIMIT)


if __name__ == "__main__":
    main()
