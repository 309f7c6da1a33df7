"""The README and the requirements of a project."""

from __future__ import annotations

import re
from collections.abc import Iterable

from pycaffe_lite.export.pytorch.code import Code
from pycaffe_lite.export.pytorch.project.verification import STEPS

_PACKAGES = {"cv2": "opencv-python-headless", "h5py": "h5py", "lmdb": "lmdb", "plyvel": "plyvel"}
_TEXT = """# {name}

A Caffe recipe in plain PyTorch, exported by pycaffe_lite. It needs neither of the two.

    pip install -r requirements.txt
    python train.py

| File | Holds |
|---|---|
| `model.py` | The net. `forward` gives its predictions, and `train_outputs` its losses |
| `model.safetensors` | The weights at iteration {start} |
| `dataset.py` | The data layers. It reads your data where it was at the export |
| `solver.py` | The settings, the schedule, the parameter groups and Caffe's update rule |
| `train.py` | The loop. See `python train.py --help` |

Training writes into `checkpoints/`: at each snapshot, at the end and on Ctrl-C. The next run
goes on from the latest one. To use the weights of one:

    from model import load
    model = load("checkpoints/iter_{end:08}.safetensors")

## What differs from Caffe

{verdict}

- The random draws are PyTorch's: crops, mirrors, shuffles and Dropout. So a run follows Caffe's
  only as closely as another seed would. `rand_skip` is left out.
- Gradients are the true ones, except in the losses and margins that say otherwise. Caffe's are
  false after some in-place layers.
- A softmax loss has no cap at 87.3, and a loss that is not finite stops the run.
- The displayed loss is that of one step, whatever `average_loss` says.
- After a checkpoint or a snapshot the data goes on. Caffe starts it afresh.
- A list of images is a copy in this folder, with full paths. The same holds for a mean file.
{more}"""


def text(name: str, code: Code, start: int, end: int, difference: float | None) -> str:
    verdict = (
        "This export was not verified."
        if difference is None
        else f"On the same batches and without Dropout, {STEPS} steps gave the weights of "
        f"pycaffe_lite's solver to {difference:.2g}."
    )
    more = "".join(f"- {remark}\n" for remark in dict.fromkeys(code.differing.values()))
    return _TEXT.format(name=name, start=start, end=end, verdict=verdict, more=more)


def requirements(sources: Iterable[str]) -> str:
    imported = {name for text in sources for name in re.findall(r"(?m)^import (\w+)", text)}
    more = [package for name, package in _PACKAGES.items() if name in imported]
    return "".join(f"{package}\n" for package in sorted(["numpy", "safetensors", "torch", *more]))
