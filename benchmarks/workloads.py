"""Time large VGG batches on both engines, a JPEG database, the patch lines, start-up and a GPU."""

from __future__ import annotations

import argparse
import os
import tempfile
from pathlib import Path

import harness
import psutil
import steps
from harness import OURS, Contestant
from torch_nets import NETS

_VGG_BYTES_PER_IMAGE = 400e6  # in Caffe or on the native engine, with room to spare


def caffes(options: argparse.Namespace) -> list[Contestant]:
    return [harness.caffe(options.caffe, threads) for threads in {1, os.cpu_count() or 1}]


def vgg(folder: Path, options: argparse.Namespace) -> None:
    """One step each. With a `--caffe` that does not exist, only the engines are compared."""
    steps.write_images(folder, 256, (3, 224, 224))
    contestants = [Contestant(e, OURS, ("--engine", e)) for e in ("onednn", "native")]
    if Path(options.caffe).exists():
        steps.write_net(folder, "vgg16")
        contestants.append(steps.faster(caffes(options), folder, 2))
    headings = " | ".join(f"{each.name} (images/s)" for each in contestants)
    print(f"| Net | Batch x iter_size | {headings} |\n{'|---' * (2 + len(contestants))}|")
    for name in ("vgg16", "vgg19"):
        for total in options.batches:
            parts = 1
            while total // parts * _VGG_BYTES_PER_IMAGE > psutil.virtual_memory().available - 3e9:
                parts *= 2
            steps.write_net(folder, name, total // parts)
            times = [steps.first_step_seconds(each, folder, parts) for each in contestants]
            rates = " | ".join(f"{total / seconds:.2f}" for seconds in times)
            print(f"| {name} | {total // parts} x {parts} | {rates} |", flush=True)


def jpeg(folder: Path, options: argparse.Namespace) -> None:
    steps.write_images(folder, 256, (3, 256, 256), jpeg=True)
    steps.write_net(folder, "alexnet", transform="crop_size: 227 mirror: true")
    peer = steps.faster(caffes(options), folder, 2)
    caffe, ours = steps.race([peer, steps.TRAIN], folder, 6, options.rounds).values()
    print(
        f"AlexNet from JPEGs: {caffe.milliseconds:.0f} ms in Caffe, {ours.milliseconds:.0f} here: "
        f"{caffe.milliseconds / ours.milliseconds:.2f}x."
    )


def lines(folder: Path, options: argparse.Namespace) -> None:
    contestants = [Contestant(c, OURS, ("--diagnostics", c)) for c in ("none", "all")]
    for name in ("lenet", "alexnet", "resnet50"):
        own, (_, batch, count) = folder / name, NETS[name]
        own.mkdir()
        steps.write_images(own, 3 * batch[0], batch[1:])
        steps.write_net(own, name)
        none, every = steps.race(contestants, own, count, options.rounds, display=1).values()
        print(f"The patch lines, {name}: {every.milliseconds / none.milliseconds - 1:+.0%}.")


def start(folder: Path, options: argparse.Namespace) -> None:
    steps.write_images(folder, 64, (1, 28, 28))
    steps.write_net(folder, "lenet")
    (folder / "solver.prototxt").write_text(
        'net: "net.prototxt" base_lr: 0.01 lr_policy: "fixed" max_iter: 1 solver_mode: CPU '
        "snapshot_after_train: false"
    )
    contestants = [harness.caffe(options.caffe, 1), steps.TRAIN]
    caffe, ours = harness.race(contestants, "solver.prototxt", folder, options.rounds).values()
    print(f"One iteration of LeNet: {caffe.seconds:.2f} s in Caffe, {ours.seconds:.2f} s here.")


def gpu(folder: Path, options: argparse.Namespace) -> None:
    """So many steps that the work still queued on the device does not count."""
    print("| Net, batch | PyTorch (ms) | `train --gpu 0` (ms) | Speed |\n|---|---|---|---|")
    for name, (_, batch, count) in NETS.items():
        (own := folder / name).mkdir()
        steps.write_images(own, 3 * batch[0], batch[1:])
        steps.write_net(own, name)
        contestants = [steps.by_hand(name, "gpu"), Contestant("train", OURS, ("--gpu", "0"))]
        found = steps.race(contestants, own, max(5 * count, 100), options.rounds).values()
        peer, ours = (run.milliseconds for run in found)
        print(f"| {name}, {batch[0]} | {peer:.1f} | {ours:.1f} | {peer / ours:.2f}x |", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (vgg, jpeg, lines, start, gpu)}
    parser = argparse.ArgumentParser(description=__doc__)
    harness.add_flags(parser, rounds=3)
    parser.add_argument("parts", nargs="*", default=list(parts)[:-1], metavar="|".join(parts))
    parser.add_argument("--batches", type=int, nargs="+", default=[64, 128, 256])
    options = parser.parse_args()
    for name in options.parts:
        with tempfile.TemporaryDirectory(prefix=f"{name}-") as folder:
            parts[name](Path(folder), options)


if __name__ == "__main__":
    main()
