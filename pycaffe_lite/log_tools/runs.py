"""What a log says of a training run."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pycaffe_lite.formats.text_syntax import Entry
from pycaffe_lite.log_tools.dumps import Dump, text_of

Numbers: TypeAlias = NDArray[np.float64]
Iterations: TypeAlias = NDArray[np.int64]


class Series(NamedTuple):
    """One number of a log, such as the loss, over the iterations.

    Attributes:
        iterations: Those at which it was printed, rising, as an array of int64.
        values: Its value at each, as an array of float64.

    Example:
        >>> iterations, values = pycaffe_lite.read_log("legacy.log").series["loss"]
        >>> int(iterations[0]), len(values) == len(iterations)
        (0, True)
    """

    iterations: Iterations
    values: Numbers

    def where(self, chosen: NDArray[np.bool_]) -> Series:
        """The points at which the mask is true."""
        return Series(self.iterations[chosen], self.values[chosen])


@dataclass
class Wiring:
    """A layer, as the set-up lines show it."""

    name: str
    bottoms: int = 0
    new_tops: list[str] = field(default_factory=list)
    kind: str = ""  # Only NVCaffe says.
    shapes: list[tuple[int, ...]] = field(default_factory=list)  # of its tops
    counts: dict[str, int] = field(default_factory=dict)  # of its records, by what they are


class Scoring(NamedTuple):
    """What a log of `caffe test` shows, by names such as `test/accuracy`."""

    planned: int  # batches
    batches: dict[str, Series]  # over the numbers of the batches
    means: dict[str, float]  # empty if the log breaks off


@dataclass
class Run:
    """What a log says of one training run. `read_log` and `read_runs` return these.

    Only the attributes below are public. The others serve the log tools, and may change.

    Attributes:
        path: The name of the log.
        series: Each `Series` by its name, such as `loss`, `lr`, `test/accuracy` or `weight/conv1`.
        notes: Sentences on what the parser dropped, joined or inferred.
        seed: The random seed, if the log shows it.
        solver: The solver as a prototxt, if the log has it.
        nets: Each net as a prototxt, by "train", "test", "test1" and so on.

    Example:
        >>> run = pycaffe_lite.read_log("legacy.log")
        >>> list(run.nets), "test/accuracy" in run.series
        (['train', 'test'], True)
    """

    path: str
    series: dict[str, Series] = field(default_factory=dict, repr=False)
    notes: list[str] = field(default_factory=list)
    seed: int | None = None
    # By "solver", "train", "test", "test1" and so on.
    dumps: dict[str, Dump] = field(default_factory=dict, repr=False)
    # The time since "Solving", by "train", "test", "test1" and so on.
    seconds: dict[str, Series] = field(default_factory=dict, repr=False)
    losses: set[str] = field(default_factory=set, repr=False)  # the series that are a loss
    weights: list[str] = field(default_factory=list)  # the files that it started from
    snapshot: str | None = None  # the state that it was resumed from; "" if the log has no name
    snapshots: dict[str, int] = field(default_factory=dict, repr=False)  # each file's iteration
    scoring: Scoring | None = field(default=None, repr=False)  # It has no series then.
    resumed_at: list[int] = field(default_factory=list)
    exact: bool = False  # It was resumed with its data and its draws, which Caffe cannot do.
    is_script: bool = True  # Only the `caffe` program logs the device and the starting weights.
    gpus: int = 0
    workers: int = 1  # ours, on the CPU
    splits_batch: bool = False  # NVCaffe shares one batch among its GPUs. Caffe gives each its own.
    before_1_0: bool | None = None  # Its Caffe is older than January 2017. None: it does not show.
    failure: str | None = None  # the fatal line that ended it
    finished: bool = False  # It reached its end, and the log says so.
    # The set-up lines of each net that was built to its end, by net and layer.
    wiring: dict[str, dict[str, Wiring]] = field(default_factory=dict, repr=False)
    # Each start of Caffe, if the run was resumed. See `stages`.
    joined_from: list[Run] = field(default_factory=list, repr=False)
    # If a script has built several solvers: each one's set-up. Any may have printed the numbers.
    solvers: list[Run] = field(default_factory=list, repr=False)
    turn: int = 0  # its place among runs that were logged at the same time
    together: int = 1  # how many those are
    file: str | int | None = field(default=None, repr=False)  # a full path, or a descriptor

    @property
    def solver(self) -> str | None:
        """The solver as a prototxt, if the log has it."""
        return self.dumps["solver"].text if "solver" in self.dumps else None

    @property
    def nets(self) -> dict[str, str]:
        """Each net as a prototxt, by "train", "test", "test1" and so on."""
        return {name: dump.text for name, dump in self.dumps.items() if name != "solver"}

    @property
    def first(self) -> int:
        """The first iteration that the log shows."""
        return min((int(series.iterations[0]) for series in self.series.values()), default=0)

    @property
    def last(self) -> int:
        """The last iteration that the log shows."""
        return max((int(series.iterations[-1]) for series in self.series.values()), default=0)

    @property
    def batches_at_once(self) -> int:
        """How many batches its GPUs or workers take in one pass."""
        return 1 if self.splits_batch else max(self.gpus, self.workers)

    @property
    def stages(self) -> list[Run]:
        """The starts that it is made of. Each may have its own settings."""
        return self.joined_from or [self]

    def has_whole(self, dump: str) -> bool:
        """Whether the log holds all of "solver", or of a net."""
        return dump in self.dumps and self.dumps[dump].complete

    def layers(self, net: str) -> list[list[Entry]]:
        """The fields of each layer that the log holds of a net."""
        return self.dumps[net].layers if net in self.dumps else []

    def setting(self, name: str, default: str = "") -> str:
        """A field of the solver, in the first stage."""
        solver = self.dumps.get("solver")
        return text_of(solver.entries, name, default) if solver else default

    def group(self, name: str) -> dict[str, Series]:
        """The series of one line or net, by the rest of their names."""
        start = f"{name}/"
        return {k.removeprefix(start): s for k, s in self.series.items() if k.startswith(start)}


def group_of(name: str) -> str:
    return name.partition("/")[0]


def is_test(name: str) -> bool:
    return name.startswith("test")
