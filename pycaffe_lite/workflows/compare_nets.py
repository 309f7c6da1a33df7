"""Run two engines, devices or definitions on the same weights and batch, and compare the blobs."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.blob import Blob
from pycaffe_lite.core.layer import Layer
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.run_state import State
from pycaffe_lite.layer_types.data.in_memory import Source
from pycaffe_lite.net.builder import AUTOMATIC_TOP
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.node import Node
from pycaffe_lite.runtime import machine
from pycaffe_lite.runtime.net_choice import NetChoice

# A gradient that should be zero, as that of a bias before BatchNorm, is all rounding. So a
# difference is divided by at least this share of the length of the layer's largest gradient.
_GRADIENT_FLOOR = 0.05


class Difference(NamedTuple):
    what: str  # "data", "diff" or "gradient"
    name: str
    largest: float  # of any one element; inf if the shapes differ
    relative: float  # the length of the difference over the greater of the two lengths
    is_finite: bool = True  # If not, both sides have NaN or Inf in one place.


class Comparison(NamedTuple):
    differences: list[Difference]  # in the order in which the passes come to them
    unmatched: list[str]  # what only one side has
    idle: list[str]  # the layers that multiplied nothing but zeros


@dataclass
class _Side:
    choice: NetChoice
    net: Net

    def run(self, batch: dict[str, Tensor], stream: State) -> None:
        """The first side puts its inputs and output diffs into `batch`; the second takes them."""
        net, generator = self.net, torch.Generator().manual_seed(0)

        def shared(name: str, blob: Blob, own: Tensor) -> Tensor:
            values = batch.setdefault(name, own.cpu())
            if values.shape != blob.shape:
                raise DefinitionError(
                    f'"{name}" has the shape {blob.shape} in {self.choice.model}, but '
                    f"{tuple(values.shape)} in the first net. Both must take one batch."
                )
            return values.to(blob.device)

        def feed(index: int) -> None:
            node = net.nodes[index]
            if not isinstance(node.layer, Source) or node.layer.params:
                return
            for name, blob in zip(node.top_names, node.top, strict=True):
                blank = node.layer.kind == "Input" and not _holds_labels(net, name)
                own = torch.randn(blob.shape, generator=generator) if blank else blob.data
                blob.data = shared(name, blob, own)
            net.context.random.load(stream)  # For the same Dropout masks.

        with machine.tuned_for(net.context.device, self.choice.tuning):
            net.after_forward.append(feed)
            net.forward()
            if not _has_loss(net):
                for name, blob, _ in net.outputs:
                    seed = torch.randn(blob.shape, generator=generator)
                    first = batch.setdefault(f"diff of {name}", seed)
                    blob.diff = (first if first.shape == blob.shape else seed).to(blob.device)
            net.backward()

    def values(self) -> dict[tuple[str, str], tuple[Tensor, float]]:
        """Each tensor to compare, and the least length by which its difference is divided."""
        net = self.net
        splits = {name for n in net.nodes if n.layer.kind == "Split" for name in n.top_names}
        blobs = {name: blob for name, blob in net.blobs.items() if name not in splits}
        found = {("data", name): (blob.data, 0.0) for name, blob in blobs.items()}
        names = _distinct_names(net.layers)
        for node in (node for node in net.nodes if AUTOMATIC_TOP in node.top_names):
            found["data", f"the loss of {names[node.layer]}"] = (node.top[0].data, 0.0)
        for node in (node for node in reversed(net.nodes) if node.needs_backward):
            layer = node.layer
            floor = _GRADIENT_FLOOR * max((_length(b.diff) for b in layer.params), default=0)
            for index, blob in enumerate(layer.params):
                if blob not in layer.statistics:
                    found["gradient", f"{names[layer]}[{index}]"] = (blob.diff, floor)
            for name, wanted in zip(layer.definition.bottom, node.propagate_down, strict=True):
                if wanted and name in blobs:
                    found["diff", name] = (blobs[name].diff, 0.0)
        return found


def compare(first: NetChoice, second: NetChoice, is_other_model: bool) -> Comparison:
    if _arithmetic(first, "--gpu") == _arithmetic(second, "--other_gpu") and not is_other_model:
        raise DefinitionError(
            "both sides would do the same arithmetic on the same net, so nothing would be "
            "compared. The engines differ only on the CPU, and tf32 only on a GPU."
        )
    seed = machine.choose_seed(-1 if first.seed is None else first.seed)
    with ExitStack() as stack:
        a, b = (_build(replace(choice, seed=seed), stack) for choice in (first, second))
        first.load_weights(a.net)
        _copy_weights(a.net, b.net)
        batch, stream = dict[str, Tensor](), a.net.context.random.save()
        a.run(batch, stream)
        b.run(batch, stream)
        ours, theirs = a.values(), b.values()
        differences = [_difference(*k, *ours[k], theirs[k][0]) for k in ours if k in theirs]
        idle = [node.layer.name for node in a.net.nodes if _multiplies_zeros(node)]
    if not any(each.name not in batch for each in differences):
        raise DefinitionError("the two nets have no blob in common beyond their inputs.")
    unmatched = (f"{what} of {name}" for what, name in sorted(ours.keys() ^ theirs.keys()))
    return Comparison(differences, list(unmatched), idle)


def _arithmetic(choice: NetChoice, flag: str) -> tuple[object, ...]:
    """The settings that decide a side's numbers. A GPU that is asked for must be there."""
    if choice.gpu not in (None, "") and not torch.cuda.is_available():
        raise DefinitionError(f"{flag} asks for a GPU, but PyTorch finds none. See device_query.")
    device, tuning = choice.device(), choice.tuning
    if device.type == "cpu":
        return tuning.engine, tuning.product_type
    return device, tuning.precision


def _multiplies_zeros(node: Node) -> bool:
    """Its weights or bottoms are all zero, so a wrong product would not show."""
    layer = node.layer
    if not (node.bottom and layer.params and len(layer.params[0].shape) > 1):
        return False
    has_values = 0 in layer.label_bottoms or any(blob.data.any() for blob in node.bottom)
    return not (has_values and layer.params[0].data.any())


def _distinct_names(layers: Sequence[Layer]) -> dict[Layer, str]:
    """Where a name repeats, the later layers get #2, #3 and on."""
    counts, names = Counter[tuple[str, bool]](), {}
    for layer in layers:
        counts[key := (layer.name, bool(layer.params))] += 1
        names[layer] = layer.name + f"#{counts[key]}" * (counts[key] > 1)
    return names


def _build(choice: NetChoice, stack: ExitStack) -> _Side:
    """A net without a loss gets a backward pass all the same."""
    device, definition = choice.device(), choice.read()
    with glog.only_our_remarks():
        net = stack.enter_context(choice.build(definition, device))
        if not _has_loss(net):
            net.close()
            definition.message.force_backward = True
            net = stack.enter_context(choice.build(definition, device))
    return _Side(choice, net)


def _has_loss(net: Net) -> bool:
    return any(any(node.loss_weights) for node in net.nodes)


def _copy_weights(source: Net, target: Net) -> None:
    lenders = {name: x.params for x, name in _distinct_names(source.layers).items() if x.params}
    for layer, name in _distinct_names([x for x in target.layers if x.params]).items():
        lent = lenders.get(name, [])
        if [blob.shape for blob in lent] != [blob.shape for blob in layer.params]:
            layer.warn(
                "the first net has no layer of this name and shape, so it keeps its fillers."
            )
            continue
        for own, blob in zip(layer.params, lent, strict=True):
            own.data.copy_(blob.data)


def _holds_labels(net: Net, name: str) -> bool:
    """Such an input is left at zero, which is a valid label."""
    names = {name}
    for node in net.nodes:
        layer = node.layer
        for index in (i for i, bottom in enumerate(layer.definition.bottom) if bottom in names):
            if index in layer.label_bottoms and (index > 0 or layer.coded_bottom == 0):
                return True
            names.update(node.top_names if layer.is_view else ())
    return False


def _length(tensor: Tensor) -> float:
    return float(tensor.double().nan_to_num(0, 0, 0).norm())


def _difference(what: str, name: str, a: Tensor, floor: float, b: Tensor) -> Difference:
    if a.shape != b.shape:
        return Difference(what, name, math.inf, math.inf)
    a, b = a.cpu(), b.cpu()
    same = (a == b) | (a.isnan() & b.isnan())
    is_finite = not (same & ~a.isfinite()).any()
    if same.all():
        return Difference(what, name, 0, 0, is_finite)
    gap = (a.double() - b).abs().masked_fill(same, 0).nan_to_num(math.inf, math.inf)
    scale = max(_length(a), _length(b), floor)
    relative = float(gap.norm()) / scale if scale else math.inf
    return Difference(what, name, float(gap.max()), relative, is_finite)
