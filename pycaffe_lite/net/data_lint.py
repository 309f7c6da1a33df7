"""Warn where Caffe's numbers mislead because of the way in which a net reads its data."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias

from pycaffe_lite.core.blob import Blob
from pycaffe_lite.data import sampling
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats.caffe_pb2 import SolverParameter
from pycaffe_lite.layer_types.branching import Silence
from pycaffe_lite.layer_types.data.readers import RecordSource
from pycaffe_lite.layer_types.losses.class_losses import Accuracy, Labelled
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.node import Node

_Top: TypeAlias = tuple[RecordSource, int]  # a source, and the index of one of its tops
_Flow: TypeAlias = list[tuple[Node, list[list[_Top]]]]  # for each bottom, the tops that it is from

_NEGLIGIBLE = 0.01  # the share of a test's records that may count once more than the others


def warn(
    nodes: Sequence[Node], passes: int | None = None, option: str = "test_iter", iter_size: int = 1
) -> None:
    """For a net that is open. `passes` is the length of a test, which `option` sets."""
    if not any(isinstance(node.layer, RecordSource) for node in nodes):
        return
    flow, trained_on = _trace(nodes), set[RecordSource]()
    if not nodes[0].layer.context.selections:  # Those put all sources in one order.
        _warn_of_unpaired_sources(flow)
        for node, (source, index) in _class_labels(flow):
            if source.training and node.layer.is_loss and source not in trained_on:
                trained_on.add(source)
                _warn_of_sorted_training(source, index, iter_size)
            if passes:
                _warn_of_partial_test(source, index, passes, option)
            if isinstance(node.layer, Accuracy) and len(node.top) > 1:
                _warn_of_absent_classes(node.layer, source, index)


def warn_of_solver(net: Net, test_nets: Sequence[Net], options: SolverParameter) -> None:
    warn(net.nodes, iter_size=options.iter_size)
    for tested, passes in zip(test_nets, options.test_iter, strict=False):  # Only the root tests.
        warn(tested.nodes, passes)


def _trace(nodes: Sequence[Node]) -> _Flow:
    origins: dict[Blob, list[_Top]] = {}
    flow: _Flow = []
    for node in nodes:
        layer, found = node.layer, [origins.get(blob, []) for blob in node.bottom]
        flow.append((node, found))
        is_summary = layer.is_loss or layer.summarizes
        for index, blob in enumerate(node.top):
            if isinstance(layer, RecordSource):
                origins[blob] = [(layer, index)]
            else:
                origins[blob] = [] if is_summary else list(dict.fromkeys(itertools.chain(*found)))
    return flow


def _warn_of_unpaired_sources(flow: _Flow) -> None:
    """Where a layer takes a record's parts from two sources, they must give the same record."""
    uses = (found for n, found in flow if not (n.layer.is_view or isinstance(n.layer, Silence)))
    used = {top for found in uses for tops in found for top in tops}
    tops_used, layers = Counter(source for source, _ in used), [node.layer for node, _ in flow]
    for node, found in flow:
        if not node.layer.pairs_records:
            continue
        sides = [dict.fromkeys(source for source, _ in tops) for tops in found if tops]
        for one, other in itertools.combinations(sides, 2):
            pairs = [sorted(pair, key=layers.index) for pair in itertools.product(one, other)]
            # Sources that each bring their own labels, as in a Siamese net, need not be in step.
            if any(a is b or min(tops_used[a], tops_used[b]) > 1 for a, b in pairs):
                continue
            if all(causes := [_why_out_of_step(*pair) for pair in pairs]):
                first, second = pairs[0]
                second.warn(
                    f'it cannot stay in step with layer "{first.name}": {causes[0]}. So records '
                    "are paired with those of other samples, as in Caffe."
                )


def _why_out_of_step(a: RecordSource, b: RecordSource) -> str:
    counts = [source.record_count() if source.shapes else None for source in (a, b)]
    if 1 in counts:  # a constant, such as InfogainLoss's matrix
        return ""
    if a.shuffling() != b.shuffling():
        if a.shuffling() and b.shuffling():
            return "each takes a random order of its own"
        return f'only "{(a if a.shuffling() else b).name}" takes a random order'
    if counts[0] and counts[1] and counts[0] * b.batch_size != counts[1] * a.batch_size:
        differ = a.batch_size != b.batch_size
        sizes = f", in batches of {a.batch_size} and {b.batch_size}" if differ else ""
        return f'"{a.name}" has {counts[0]} records and "{b.name}" {counts[1]}{sizes}'
    return ""


def _class_labels(flow: _Flow) -> Iterator[tuple[Node, _Top]]:
    """The layers whose labels come from a source that is open, one to a record, as stored."""
    for node, found in flow:
        if isinstance(node.layer, Labelled) and len(found) > 1 and len(found[1]) == 1:
            source, index = found[1][0]
            shapes = source.shapes
            if index < len(shapes) and math.prod(shapes[index][1:]) == 1 and not source.shuffling():
                yield node, (source, index)


def _warn_of_partial_test(source: RecordSource, index: int, passes: int, option: str) -> None:
    count, size = source.record_count(), source.batch_size
    if not count:
        return
    read = passes * size
    odd = min(read % count, -read % count)
    if (read < count or odd > _NEGLIGIBLE * read) and _is_sorted(source, index):
        part = (
            f"{read} of its {count} records"
            if read < count
            else f"its {count} records {read / count:.3g} times"
        )
        fitting = next(n for n in range(size, 0, -1) if count % n == 0)
        cure = f"{option} to {count // fitting}"
        cure += f" and batch_size to {fitting}" * (fitting != size)
        source.warn(
            f"a test reads {part}, and they are sorted by class. So the scores favour some "
            f"classes, as in Caffe. Set {cure}."
        )


def _warn_of_sorted_training(source: RecordSource, index: int, iter_size: int) -> None:
    """Not if an update sees most of the records, or if hardly any two of them share a class."""
    count, labels = source.record_count(), _labels(source, index)
    is_small = count is not None and count < 2 * source.batch_size * iter_size
    if is_small or 2 * len(set(labels)) > len(labels) or not _is_sorted(source, index):
        return
    fields = source.options_in(source.definition).DESCRIPTOR.fields_by_name
    cure = "Write the database anew in a random order, as convert_imageset --shuffle does."
    if "shuffle" in fields and "backend" not in fields:  # Caffe's own databases lack it.
        cure = f"Set `shuffle: true` in {source.options_name}."
    elif "shuffle_buffer" in fields:
        cure = f"Set shuffle_buffer in {source.options_name} to the number of records."
    source.warn(
        "its training set is sorted by class, and is read in that order, as in Caffe. So "
        f"the net learns one class after the other, and its loss may swing or become NaN. {cure}"
    )


def _warn_of_absent_classes(layer: Accuracy, source: RecordSource, index: int) -> None:
    """The layer itself says so when it meets such a batch. This is for `check`."""
    labels, size = _labels(source, index), source.batch_size
    if size <= sampling.FIRST_RECORDS and set(labels[:size]) < set(labels):
        layer.warn_of_absent_classes()


def _labels(source: RecordSource, index: int) -> Sequence[float]:
    with suppress(DataError):  # A bad record fails when its batch is due.
        return source.some_values(index)
    return ()


def _is_sorted(source: RecordSource, index: int) -> bool:
    """Whether the label only rises, or changes at most half as often as in a random order."""
    labels = _labels(source, index)
    classes = Counter(labels)
    if len(classes) < 2:
        return False
    changes = sum(a != b for a, b in itertools.pairwise(labels))
    by_chance = len(labels) - sum(n * n for n in classes.values()) / len(labels)
    return 2 * changes <= by_chance or list(labels) == sorted(labels)
