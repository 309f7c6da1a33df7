"""Find the axes of the inputs whose sizes are free, by trying other sizes on the layers."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from pycaffe_lite import glog
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.export.plan import Plan, Step, Value
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.kernels.pooling_windows import Windows
from pycaffe_lite.layer_types.pooling import Pooling

Axis: TypeAlias = tuple[str, int]  # of an input
_MOST_GROUPS_TRIED = 1500
_BEYOND_ALL_STRIDES = 1024


@dataclass(frozen=True)
class Varying:
    """A size that is not fixed. Two are equal if they came out equal in every trial."""

    sizes: Shape
    name: str | None = field(default=None, compare=False)  # if it is that of a free axis


Dims: TypeAlias = Sequence[int | Varying]


def stated(dims: Dims) -> tuple[int | str | None, ...]:
    """Numbers; and for a size that varies, the name of its free axis or None."""
    return tuple(size if isinstance(size, int) else size.name for size in dims)


def in_words(shape: Sequence[int | str | None]) -> str:
    return f"({' x '.join(str(size or '?') for size in shape)})"


@dataclass
class FreeAxis:
    """Axes that must have one size, which may be any."""

    name: str
    members: Sequence[Axis]
    sizes: list[int]  # some that work; the first three are run
    is_spatial: bool = False


def resized(plan: Plan, sizes: Mapping[Axis, int]) -> dict[str, Shape]:
    return {
        name: tuple(sizes.get((name, axis), size) for axis, size in enumerate(shape))
        for name, shape in plan.declared.items()
    }


def objection(plan: Plan, inputs: Mapping[str, Shape]) -> str | None:
    try:
        plan.shapes(inputs)
    except DefinitionError as error:
        return str(error)
    return None


def free_axes(plan: Plan) -> list[FreeAxis]:
    """Among the first axes; and the second, if time may come first."""
    recurrent = any(step.layer.time_first for step in plan.steps)
    by_size: dict[int, list[Axis]] = {}
    for name, shape in plan.declared.items():
        for axis, size in enumerate(shape[: 1 + recurrent]):
            by_size.setdefault(size, []).append((name, axis))
    found = [group for size, axes in by_size.items() for group in _groups(plan, axes, size)]
    names = list(plan.declared)
    found.sort(key=lambda group: names.index(group.members[0][0]))
    timed = [step.inputs[0] for step in plan.steps if step.layer.time_first]
    counts = Counter[str]()
    for group in found:
        ends = [_shapes_at(plan, group, size) for size in group.sizes[:2]]
        name = "steps" if any(ends[0][x][0] != ends[1][x][0] for x in timed) else "batch"
        counts[name] += 1
        group.name = name if counts[name] == 1 else f"{name}_{counts[name]}"
    return found


def spatial_axes(plan: Plan) -> tuple[list[FreeAxis], str | None]:
    """The axes after the channels that take quite other sizes; and why the others do not.

    They are those of the first input that has any, with the same axes of the inputs of its size.
    """
    shapes = {name: shape for name, shape in plan.declared.items() if len(shape) > 2}
    if not shapes or any(step.layer.time_first for step in plan.steps if _reads(step, plan)):
        return [], "the net has no input with a height and a width."
    first, found, why = next(iter(shapes.values())), [], None
    names = [*(f"depth_{n}" for n in range(len(first) - 5, 0, -1)), "depth", "height", "width"]

    plan.shapes(plan.declared)
    accepted = _windows_outside(plan)

    def free(name: str, *places: int) -> FreeAxis | str:
        alike = [blob for blob, shape in shapes.items() if shape[2:] == first[2:]]
        members, size = [(blob, axis) for blob in alike for axis in places], first[places[0]]
        # Odd and even, and not the same on both axes. Some nets take only multiples of a stride.
        steps = [0, *((1, 14, 8) if places[0] % 2 else (7, 2, 24)), 16, 32, 64, 3, 5, size]
        # The last is so large that every size that follows it changes, whatever the strides.
        steps += [2 * size + 1, 3 * size, _BEYOND_ALL_STRIDES]
        sizes = list(dict.fromkeys(size + step for step in steps))
        faults, poor = {}, set()
        for n in sizes:
            with glog.diverted():  # The layers would warn of sizes that nobody has asked for.
                faults[n] = objection(plan, resized(plan, dict.fromkeys(members, n)))
            if _windows_outside(plan) - accepted:
                poor.add(n)
        working = [n for n in sizes if not faults[n]]
        if max(working, default=0) >= 2 * size:
            to_run = [n for n in working if n not in poor and n != sizes[-1]] + [size] * 2
            return FreeAxis(name, members, to_run[:3] + working, is_spatial=True)
        return f"with the {name} {2 * size}: {faults[2 * size]}"

    for axis, name in enumerate(names[2 - len(first) :], 2):
        if isinstance(result := free(name, axis), FreeAxis):
            found.append(result)
        else:
            why = why or result
    is_square = len(first) == 4 and first[2] == first[3]
    if not found and is_square and isinstance(both := free("side", 2, 3), FreeAxis):
        found.append(both)
    return found, why


def _windows_outside(plan: Plan) -> set[tuple[Pooling, Windows]]:
    """At the latest shapes. They give NaN or -3.4e38, which leaves nothing to compare."""
    layers = (step.layer for step in plan.steps if isinstance(step.layer, Pooling))
    return {(x, axis) for x in layers for axis in (x.rows, x.columns) if axis.last_is_outside}


def gives_maps(plan: Plan, spatial: Sequence[FreeAxis]) -> bool:
    """Whether the net is fully convolutional: its outputs are images that grow with the input."""
    if [group.name for group in spatial] != ["height", "width"]:
        return False
    dims = dims_of_values(plan, spatial)
    outputs = (dims[value] for value in plan.outputs.values())
    return all(len(y) == 4 and sum(isinstance(n, Varying) for n in y) > 1 for y in outputs)


def _reads(step: Step, plan: Plan) -> bool:
    return any(value in plan.inputs.values() for value in step.inputs[:1])


def _shapes_at(plan: Plan, group: FreeAxis, size: int) -> dict[Value, Shape]:
    return plan.shapes(resized(plan, dict.fromkeys(group.members, size)))


def _groups(plan: Plan, axes: list[Axis], size: int) -> Iterator[FreeAxis]:
    """The smallest sets of these axes that can change together."""

    def works(members: Sequence[Axis], other: int) -> bool:
        return not objection(plan, resized(plan, dict.fromkeys(members, other)))

    while axes:
        subsets = (s for n in range(1, len(axes)) for s in itertools.combinations(axes, n))
        by_axis = ([each for each in axes if each[1] == axis] for axis in (0, 1))
        tried = itertools.chain(itertools.islice(subsets, _MOST_GROUPS_TRIED), by_axis, [axes])
        # Twice a large batch can pass the limit on a blob's size.
        others = [2 * size] if size < 16 else [2 * size, 2]
        members = next((m for m in tried if m and any(works(m, n) for n in others)), None)
        if members is None:
            return
        sizes = [n for n in sorted({1, 2, 3, size, 2 * size}) if works(members, n)]
        yield FreeAxis("", members, sizes)
        axes = [axis for axis in axes if axis not in members]


def trial_shapes(plan: Plan, free: Sequence[FreeAxis]) -> list[dict[str, Shape]]:
    """Small sets of input shapes, the largest first; or the declared one alone."""
    turns = (2, 1, 0) if any(group.is_spatial for group in free) else (2, 0) if free else ()
    trials = [
        resized(plan, {axis: g.sizes[: turn + 1][-1] for g in free for axis in g.members})
        for turn in turns
    ]
    return [trial for trial in trials if not objection(plan, trial)] or [plan.declared]


def dims_of_values(plan: Plan, free: Sequence[FreeAxis]) -> dict[Value, Dims]:
    """Leaves the layers set up for the declared shapes."""
    tried = ((g, size) for g in free for size in (g.sizes if g.is_spatial else g.sizes[:3]))
    trials = [_shapes_at(plan, group, size) for group, size in tried]
    trials += [plan.shapes(plan.declared, found=2), plan.shapes(plan.declared)]

    def sizes(value: Value) -> list[Shape]:
        return list(zip(*(trial[value] for trial in trials), strict=True))

    names = {sizes(plan.inputs[g.members[0][0]])[g.members[0][1]]: g.name for g in free}
    return {
        value: [s[0] if len(set(s)) == 1 else Varying(s, names.get(s)) for s in sizes(value)]
        for value in trials[0]
    }
