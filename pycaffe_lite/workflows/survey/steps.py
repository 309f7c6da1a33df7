"""The commands to type next. Those that build a net are checked first, without running them."""

from __future__ import annotations

import itertools
import math
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pycaffe_lite.errors import CaffeError, one_line
from pycaffe_lite.formats import stored_net
from pycaffe_lite.formats.caffe_pb2 import LayerParameter
from pycaffe_lite.formats.lost_files import Search, command_line
from pycaffe_lite.formats.moves import Moves, is_absolute, parts
from pycaffe_lite.layer_types.data.readers import ImageSource, RecordSource
from pycaffe_lite.layer_types.losses.class_losses import Labelled
from pycaffe_lite.log_tools import logged_recipe
from pycaffe_lite.log_tools.parsing import reader
from pycaffe_lite.net.builder import unsupported_types
from pycaffe_lite.net.layer_probe import traits_of
from pycaffe_lite.net.weights import listed
from pycaffe_lite.workflows.check import CheckReport, check
from pycaffe_lite.workflows.survey import kinds
from pycaffe_lite.workflows.survey.contents import (
    LogFile,
    NetFile,
    ScriptFile,
    SurveyItem,
    WeightsFile,
    snapshot_of,
)
from pycaffe_lite.workflows.survey.relations import Relations, nearness

_MOST_OF_A_KIND = 3  # commands
_MOST_TRIED = 8  # files of a kind
_MOST_OF_A_LOG = 2**22  # bytes
_LABELS = re.compile(r"(?i).*(label|synset|categor|class|names).*\.(txt|names)")
_PHOTO = re.compile(r"(?i)\.jpe?g$")  # Other pictures in a repository are mostly charts.


class SurveyStep(NamedTuple):
    """A command that a survey suggests.

    Attributes:
        purpose: What it does, and what to fill in if it has a word in capitals.
        command: One line for this system's shell, from the working directory.

    Example:
        >>> any("train --solver solver.prototxt" in x.command for x in pycaffe_lite.survey().steps)
        True
    """

    purpose: str
    command: str


def _safe(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path


def _step(purpose: str, *words: str) -> SurveyStep:
    return SurveyStep(purpose, command_line(["pycaffe-lite", *words]))


def _is_whole(search: Search) -> bool:
    return not (search.missing or search.guessed)


class Planner:
    def __init__(self, relations: Relations, folder: str, given: Sequence[str]) -> None:
        self._relations, self._contents = relations, relations.contents
        self._folder, self._given = folder, list(given)
        self._reports: dict[tuple[str, ...], CheckReport] = {}
        self._outputs: set[Path] = set()

    def steps(self) -> list[SurveyStep]:
        contents, searches = self._contents, self._relations.searches
        latest = self._latest_weights()
        solvers = [x for x in contents.solvers if _is_whole(searches[x])]
        scripts = [x for x in contents.scripts if x.is_ready and self._has_its_files(x.item)]
        kinds_of_step = (
            map(self._predict, latest),
            map(self._evaluate, latest),
            map(self._train, solvers),
            map(self._replay, (x for x in contents.logs if not x.item.missing)),
            map(self._run, scripts),
            map(self._recover_net, latest),
            map(self._recover_recipe, (x for x in contents.logs if not self._has_solver(x))),
        )
        steps = [step for found in kinds_of_step for step in _first(found)]
        if not any(" train --solver " in step.command for step in steps):
            waiting = (x for x in contents.solvers if searches[x].nets and searches[x].missing)
            steps += _first(map(self._train, waiting), 1)
        recipes = [*contents.solvers, *contents.nets]
        return steps or _first(map(self._look_at, recipes), 1)

    def _latest_weights(self) -> list[WeightsFile]:
        """Of a run's snapshots, the last. Those with a net come first."""
        runs: dict[tuple[Path, str], WeightsFile] = {}
        for each in sorted(self._contents.weights, key=lambda x: snapshot_of(x.item.path)[1]):
            path = each.item.path
            if "," not in path:  # It would separate two files.
                runs[Path(path).parent, snapshot_of(path)[0] or path] = each
        return sorted(runs.values(), key=lambda x: not self._relations.fitting[x.item.path])

    def _flags(self, search: Search) -> list[str]:
        return [word for move in self._given + search.moves for word in ("--data", move)]

    def _checked(self, item: SurveyItem, search: Search, *weights: str) -> bool:
        """Whether it passes. If not, the item or the weight file gets the first fault."""
        if (key := (item.path, *weights)) not in self._reports:
            report = check(item.path, weights=weights, data=self._given + search.moves)
            self._reports[key] = report
            remarks = (self._contents.items[weights[0]] if weights else item).remarks
            remarks += [fault for fault in report.faults[:1] if fault not in " ".join(remarks)]
        return not self._reports[key].faults

    def _usable_nets(self, weights: WeightsFile) -> list[NetFile]:
        nets = self._relations.fitting[weights.item.path]
        return [net for net in nets if net.is_supported and not net.modules]

    def _predict(self, weights: WeightsFile) -> SurveyStep | None:
        """A deploy net states its input's size. A training net, or the weights, tell the rest."""
        path, nets = weights.item.path, self._usable_nets(weights)
        trained = [x for x in nets if list(map(_reads_images, x.sources)) == [True]]
        deployed = [x for x in nets if x.is_deploy and _takes_an_image(x.sources)]
        for net in [*trained[:1], *deployed[:2]]:
            search = self._relations.search(net.for_testing)
            transform = net.sources[0].transform_param
            lacks_mean = transform.mean_file in search.missing or search.guessed
            has_size = transform.crop_size or transform.mean_file or not search.missing
            if not net.is_deploy and (lacks_mean or not has_size):
                continue
            if self._checked(net.item, search, path):
                flags, advice = self._flags(search), ""
                if net.is_deploy:
                    flags, advice = self._preprocessing(path, trained)
                if _gives_maps(self._reports[net.item.path, path]):
                    flags += ["--output", self._new_name(path, "outputs", ".npz")]
                else:
                    flags += self._labels(net)
                images = list(filter(_is_image, self._contents.tree.files))
                image = self._nearest(path, [x for x in images if _PHOTO.search(x)] or images)
                return _step(
                    f"Run {path} on {'an image' if image else 'your IMAGE'}.{advice}",
                    *("predict", "--model", _safe(net.item.path), "--weights", _safe(path)),
                    *(*flags, _safe(image or "IMAGE")),
                )
        return None

    def _preprocessing(self, weights: str, trained: list[NetFile]) -> tuple[list[str], str]:
        """The flags for a deploy net, and a sentence on where they are from."""
        stored = stored_net.data_layer(weights)
        layers = [(stored.message, weights)] if stored else []
        layers += [(net.sources[0], net.item.path) for net in trained]
        for layer, origin in (pair for pair in layers if _reads_images(pair[0])):
            transform = layer.transform_param
            mean = ",".join(f"{value:.7g}" for value in transform.mean_value) or "0"
            scale = ["--scale", f"{transform.scale:.7g}"] * (transform.scale != 1)
            if transform.mean_file:
                search = self._relations.search()
                found = search.resolve(transform.mean_file, origin)
                if not found or search.guessed:
                    advice = f" MEAN is {transform.mean_file}, which is missing, or B,G,R values."
                    return ["--mean", "MEAN", *scale], advice
                mean = _safe(found)
            return ["--mean", mean, *scale], f" The preprocessing is that in {origin}."
        means = [x.path for x in self._contents.items.values() if x.kind == "mean"]
        beside = [mean for mean in means if Path(mean).parent == Path(weights).parent]
        if len(beside) == 1:
            return ["--mean", _safe(beside[0])], " That this is its mean is a guess."
        related = (self._contents.items[path] for path in self._contents.items[weights].related)
        scripts = listed((item.path for item in related if item.kind == "script"), 2)
        place = "the project's documents" if scripts == "none" else scripts
        return ["--mean", "MEAN"], (
            " No net says how its images were prepared: look up MEAN, a file or B,G,R values, and "
            f"any --scale or --rgb, in {place}."
        )

    def _nearest(self, path: str, others: Iterable[str]) -> str | None:
        plain = (other for other in others if one_line(other) == other)
        return max(plain, key=lambda other: nearness(path, other)[0], default=None)

    def _labels(self, net: NetFile) -> list[str]:
        """The nearest list of names that has one for each output of the last layer with weights."""
        count = [0, *net.learning.values()][-1]
        lists = [x for x in self._contents.tree.files if _LABELS.fullmatch(Path(x).name)][:100]
        fitting = (x for x in lists if len(kinds.head(x, 2**21).strip().splitlines()) == count)
        found = self._nearest(net.item.path, fitting)
        return ["--labels", _safe(found)] if found else []

    def _evaluate(self, weights: WeightsFile) -> SurveyStep | None:
        path = weights.item.path
        for net in self._usable_nets(weights):
            kinds = list(map(traits_of, net.for_testing.message.layer))
            has_records = any(issubclass(x, RecordSource) and x.reads_in_turn for x in kinds)
            if not (has_records and any(issubclass(kind, Labelled) for kind in kinds)):
                continue
            search = self._relations.search(net.for_testing)
            if _is_whole(search) and self._checked(net.item, search, path):
                return _step(
                    f"Score {path} on the test set.",
                    *("evaluate", "--model", _safe(net.item.path), "--weights", _safe(path)),
                    *self._flags(search),
                )
        return None

    def _train(self, path: str) -> SurveyStep | None:
        solver, search = self._contents.solvers[path], self._relations.searches[path]
        layers = [layer for net in search.nets for layer in net.message.layer]
        needs_code = any(traits_of(x).fed_by_script or traits_of(x).runs_user_code for x in layers)
        if needs_code or search.guessed:
            return None
        flags = self._flags(search)
        if not search.can_write(solver):
            name = "".join(parts(solver.message.snapshot_prefix)[-1:])
            flags += ["--snapshot_prefix", _safe(str(Path(path).with_name("snapshots") / name))]
            search.place_snapshots(solver)
        if not self._checked(self._contents.items[path], search):
            return None
        advice = ""
        for script in self._contents.scripts:
            starts = [x for x in script.names if x.endswith(".caffemodel")]
            if starts and path in script.item.related and not solver.message.weights:
                advice = f" See {script.item.path} for any --weights to start from."
        if search.missing:
            advice += f" First put what it lacks into a FOLDER: {listed(search.missing, 3)}."
            moved = list(filter(Moves(self._given + search.moves).replaced, search.missing))
            places = [f"{name}=FOLDER/{parts(name)[-1]}" for name in moved]  # The longest OLD wins.
            places += ["FOLDER"] * (moved != search.missing)
            flags += [word for place in places for word in ("--data", place)]
        return _step(f"Train {path}.{advice}", "train", "--solver", _safe(path), *flags)

    def _replay(self, log: LogFile) -> SurveyStep | None:
        """From the start of the log, which has its dumps."""
        path = log.item.path
        with suppress(CaffeError, OSError), tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "log").write_bytes(kinds.head(path, _MOST_OF_A_LOG))
            run = reader.require_iterations(reader.read_log(Path(scratch, "log")))
            run.path = path
            solver = logged_recipe.rebuild(run)
            solver.message.ClearField("weights")
            search, layers = self._relations.search(solver), logged_recipe.layers_of(solver)
            for name in [*run.weights, run.snapshot or ""]:
                search.resolve(name)
            traits = [traits_of(layer.message) for layer in layers]
            needs_code = any(x.runs_user_code or x.fed_by_script for x in traits)
            if _is_whole(search) and not (needs_code or unsupported_types(layers)):
                return _step(
                    f"See whether the start of {path} comes out the same here.",
                    *("replay", _safe(path), "--iterations", "100", *self._flags(search)),
                )
        return None

    def _has_its_files(self, script: SurveyItem) -> bool:
        related = [self._contents.items[path] for path in script.related]
        solvers = [item for item in related if item.kind == "solver"]
        is_damaged = any(item.about == "unreadable" for item in related)
        has_work = any(item.kind in ("solver", "weights") for item in related)
        return has_work and not (is_damaged or any(x.missing for x in [script, *solvers]))

    def _run(self, script: ScriptFile) -> SurveyStep | None:
        """In the folder from which most of its paths lead somewhere."""
        path, search = Path(script.item.path), self._relations.search()
        homes = [x for x in (path.parent, *path.parent.parents) if x.is_relative_to(self._folder)]
        home = max(homes, key=lambda x: sum(os.path.exists(x / name) for name in script.names))  # noqa: PTH110
        for name in script.names:
            if is_absolute(name) and len(parts(name)) > 3 and "$" not in name:
                search.resolve(name, str(path), relative=False)
        for solver in filter(self._contents.solvers.__contains__, script.item.related):
            search.follow(self._contents.solvers[solver])
        moves = [x for x in Moves(self._given + search.moves).all if x.old or x.text in self._given]
        flags = [word for move in moves for word in ("--data", move.anywhere())]
        step = _step(f"Run {path}, which was not tried.", "run", *flags)
        command = f"{step.command} {command_line([_safe(str(path.relative_to(home)))])}"
        if home.resolve() != Path.cwd().resolve():
            command = f"({command_line(['cd', _safe(str(home))])} && {command})"
        return step._replace(command=command)

    def _new_name(self, beside: str, stem: str, suffix: str = "") -> str:
        """One that neither a file nor another step has."""
        paths = (Path(beside).with_name(f"{stem}{n or ''}{suffix}") for n in itertools.count())
        free = next(x for x in paths if not (os.path.lexists(x) or x in self._outputs))
        self._outputs.add(free)
        return _safe(str(free))

    def _recover(self, path: str, what: str) -> SurveyStep:
        words = ("recover", _safe(path), "--output", self._new_name(path, "recovered"))
        return _step(f"Write the {what} that {path} holds.", *words)

    def _recover_net(self, weights: WeightsFile) -> SurveyStep | None:
        """If it has no net, or fits none of those that were checked."""
        path = weights.item.path
        tried = [report for key, report in self._reports.items() if key[1:] == (path,)]
        if self._relations.fitting[path] and not (tried and all(x.faults for x in tried)):
            return None
        return self._recover(path, "net") if weights.has_definitions else None

    def _has_solver(self, log: LogFile) -> bool:
        return any(path in self._contents.solvers for path in log.item.related)

    def _recover_recipe(self, log: LogFile) -> SurveyStep | None:
        has_dump = "Initializing net from parameters" in log.head and log.setting("max_iter")
        return self._recover(log.item.path, "solver and the nets") if has_dump else None

    def _look_at(self, path: str) -> SurveyStep:
        flags = self._flags(self._relations.searches[path])
        lack = " The folder has no weights for it." * (not self._contents.weights)
        purpose = f"See the layers of {path}, and all that is in its way.{lack}"
        return _step(purpose, "check", _safe(path), *flags)


def _first(found: Iterator[SurveyStep | None], most: int = _MOST_OF_A_KIND) -> list[SurveyStep]:
    """A name with a control character cannot be shown as it must be typed."""
    tried = filter(None, itertools.islice(found, _MOST_TRIED))
    return list(itertools.islice((x for x in tried if one_line(x.command) == x.command), most))


def _gives_maps(report: CheckReport) -> bool:
    """Whether the net ends in neither classes for the whole image nor boxes."""
    rows = [row for row in list(report.tables.values())[-1] if row.tops]
    head = ([row for row in rows if row.kind == "Softmax"] or rows)[-1]
    has_boxes = any(traits_of(LayerParameter(type=row.kind)).detects for row in rows)
    return not has_boxes and math.prod((head.tops[0][1] or ())[2:]) > 1


def _reads_images(layer: LayerParameter) -> bool:
    kind = traits_of(layer)
    return issubclass(kind, ImageSource) and kind.reads_in_turn


def _is_image(path: str) -> bool:
    return path.lower().endswith((".jpg", ".jpeg", ".png", ".bmp"))


def _takes_an_image(sources: list[LayerParameter]) -> bool:
    shapes = [shape.dim for source in sources for shape in source.input_param.shape]
    return len(shapes) == 1 and len(shapes[0]) == 4 and shapes[0][1] in (1, 3)
