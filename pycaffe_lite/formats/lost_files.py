"""Look in the project for a recipe's missing files, and work out the `--data` flags."""

from __future__ import annotations

import functools
import glob
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pycaffe_lite import glog
from pycaffe_lite.errors import CaffeError, DataError, one_line
from pycaffe_lite.formats import files, prototxt, schema, upgrade
from pycaffe_lite.formats.caffe_pb2 import NetParameter, SolverParameter
from pycaffe_lite.formats.moves import Moves, is_absolute, joined, parts
from pycaffe_lite.formats.place import Located, LocatedNet, LocatedSolver, Place
from pycaffe_lite.formats.project_tree import Tree, shared

# The fields of a layer that name a file or a database to read.
INPUTS = (
    ("data_param", "source"),
    ("dense_image_data_param", "source"),
    ("detection_evaluate_param", "name_size_file"),
    ("hdf5_data_param", "source"),
    ("image_data_param", "source"),
    ("infogain_loss_param", "source"),
    ("transform_param", "mean_file"),
    ("video_data_param", "source"),
    ("video_data_param", "video_file"),
    ("window_data_param", "source"),
)
# The blocks whose `source` lists other files, and how many words follow the first on a line.
_LISTS = {
    "dense_image_data_param": 1,
    "hdf5_data_param": 0,
    "image_data_param": 1,
    "video_data_param": 2,
    "window_data_param": 0,
}
_START_OF_A_LIST = 2**16  # bytes


def command_line(words: Iterable[str]) -> str:
    """Quoted for this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def read_net(path: str) -> LocatedNet | None:
    """As much of it as can be read, without a word."""
    with suppress(CaffeError), glog.diverted():
        if os.path.isfile(path):  # noqa: PTH113 (A pipe has been read already.)
            upgrade.upgrade_net(net := prototxt.read(path, NetParameter(), []))
            return net
    return None


def _upgraded(net: LocatedNet) -> LocatedNet:
    own = Located(schema.copy_of(net.message), Place(net.place.path))
    with suppress(CaffeError), glog.diverted():
        upgrade.upgrade_net(own)
    return own


class Search:
    """Follows a recipe's paths, and adds a move for each that is missing but lies in the project.

    Attributes:
        moves: The values of `--data` to add. Each is tried, and breaks no path that was found.
        found: Where the paths are that needed a move.
        guessed: Those of `found` for which another file fitted as well.
        missing: The paths that are nowhere.
        nets: The nets of the solvers that were followed.
    """

    def __init__(
        self,
        tree: Callable[[], Tree],
        given: Sequence[str] = (),
        read: Callable[[str], LocatedNet | None] = read_net,
    ) -> None:
        self.moves: list[str] = []
        self.found: dict[str, str] = {}
        self.guessed: list[str] = []
        self.missing: list[str] = []
        self.nets: list[LocatedNet] = []
        self._tree, self._given, self._read = tree, list(given), read
        self._in_force = Moves(given)
        self._settled: dict[tuple[str, tuple[str, ...]], str] = {}

    @property
    def flags(self) -> list[str]:
        return [word for move in self.moves for word in ("--data", move)]

    @property
    def files(self) -> list[str]:
        """Where all the paths are that were found."""
        return list(self._settled.values())

    def follow(self, recipe: Located[Any]) -> None:
        if isinstance(recipe.message, SolverParameter):
            self._follow_solver(recipe)
        else:
            self._follow_net(recipe)

    def _follow_solver(self, solver: LocatedSolver) -> None:
        options, home = solver.message, solver.place.path
        inside = [solver.child(x) for x in ("net_param", "train_net_param") if options.HasField(x)]
        nets = list(map(_upgraded, inside + solver.children("test_net_param")))
        for name in dict.fromkeys(
            filter(None, (options.net, options.train_net, *options.test_net))
        ):
            if (path := self.resolve(name, home)) and (net := self._read(path)):
                nets.append(net)
        for net in nets:
            self.nets.append(net)
            self._follow_net(net)
        for name in (name for entry in options.weights for name in entry.split(",")):
            self.resolve(name.strip(), home)

    def _follow_net(self, net: LocatedNet) -> None:
        for layer in net.message.layer:
            for block, field in INPUTS:
                options = getattr(layer, block)
                path = self.resolve(getattr(options, field), net.place.path)
                if path and block in _LISTS:
                    for name in _some_listed(path, block):
                        name = getattr(options, "root_folder", "") + name
                        if not self.resolve(name, net.place.path, path):
                            break
            for name in layer.tfrecord_data_param.source:
                if not glob.has_magic(name):
                    self.resolve(name, net.place.path)

    def resolve(self, path: str, *naming: str, relative: bool = True) -> str | None:
        """Where it is. `naming` are the files that name it. `relative` allows the OLD "."."""
        if not path:
            return None
        folders = ("", *map(os.path.dirname, naming))
        found = self._in_force.locate(path, folders)
        if not (found and os.path.exists(found)):  # noqa: PTH110 (never raises)
            others = [x for x in self._tree().like(path, folders[-1]) if one_line(x) == x]
            found = next((x for x in others if self._add_move(path, x, folders, relative)), None)
            if found is None:
                self.missing += [path] * (path not in self.missing)
                return None
            self.found[path] = found
            self.guessed += [found] * (len(others) > 1)
        self._settled[path, folders] = found
        return found

    def _add_move(self, path: str, target: str, folders: tuple[str, ...], relative: bool) -> bool:
        """The widest one that leads there. Its OLD does not exist, so it displaces nothing."""
        old, new = parts(path), parts(target)
        taken = [move.old for move in self._in_force.all]
        for kept in range(shared(old[::-1], new[::-1]), -1, -1):
            start = old[: len(old) - kept]
            is_there = any(os.path.exists(Path(x, joined(start))) for x in folders)  # noqa: PTH110
            if (is_there and start) or not (start or relative) or (start in taken and not kept):
                continue
            move = f"{joined(start)}={joined(new[: len(new) - kept])}"
            if self._accept(move, {**self._settled, (path, folders): target}):
                return True
        return False

    def _accept(self, move: str, wanted: dict[tuple[str, tuple[str, ...]], str]) -> bool:
        with suppress(CaffeError, OSError, ValueError):
            trial = Moves([*self._given, *self.moves, move])
            places = ((trial.locate(*asked), found) for asked, found in wanted.items())
            if one_line(move) == move and all(x and Path(x).samefile(y) for x, y in places):
                self.moves.append(move)
                self._in_force = trial
                return True
        return False

    def can_write(self, solver: LocatedSolver) -> bool:
        """Whether its snapshots have a folder, or a move that gives them one."""
        options, folders = solver.message, ["", str(Path(solver.place.path).parent)]
        if not (options.snapshot or options.snapshot_after_train):
            return True
        prefix = options.snapshot_prefix.replace("\\", "/")
        return self._in_force.locate_output(prefix, folders) is not None

    def place_snapshots(self, solver: LocatedSolver) -> None:
        """If they have no folder, move them into one beside the solver."""
        if not self.can_write(solver):
            old = parts(solver.message.snapshot_prefix + "x")[:-1]
            new = Path(solver.place.path).with_name("snapshots").as_posix()
            if not self._accept(f"{joined(old)}={new}", self._settled):  # It holds inputs too.
                whole = parts(solver.message.snapshot_prefix)
                self._accept(f"{joined(whole)}={new}/{whole[-1]}", self._settled)


def _some_listed(path: str, block: str) -> list[str]:
    """The first and the last file that the start of a list names."""
    lines: list[str] = []
    with suppress(CaffeError):
        if os.path.isfile(path):  # noqa: PTH113
            content = files.read_bytes(path, DataError, _START_OF_A_LIST)
            lines = files.decode_text(content, path, DataError).split("\n")
            del lines[len(lines) - (len(content) == _START_OF_A_LIST) :]
    lines = list(filter(None, map(str.strip, lines)))
    if block == "window_data_param":
        return re.findall(r"\A#\s*\d+\s+(.+?)(?:\s+\d+){4}\s", "\n".join(lines[:9]))
    return [line.rsplit(None, _LISTS[block])[0] for line in lines[:1] + lines[-1:]]


def missing_file(error: BaseException | None) -> OSError | None:
    """The cause of an error, if that is a path which leads nowhere."""
    while error is not None and not isinstance(error, FileNotFoundError | NotADirectoryError):
        error = error.__cause__
    return error


def _project(moves: Moves) -> Tree:
    """The recipe's folder, the working directory, and the repository that this lies in."""
    homes = [os.path.dirname(recipe.place.path) for recipe in moves.recipes]  # noqa: PTH120
    above = [x for x in Path.cwd().parents if (x / ".git").exists() and x != Path.home()][:1]
    return Tree([*filter(None, homes[:1]), os.curdir, *map(os.path.relpath, above)])


def advice(moves: Moves, own: str = "", absolute: bool = False) -> str:
    """A line with the flags that find the missing files of a command's recipes, or nothing.

    `own` is a path that a script has asked for. `absolute`: the flags are for `run`, which may
    have been started in another folder.
    """
    search = Search(functools.cache(lambda: _project(moves)), [move.text for move in moves.all])
    if own and not any(own.startswith(move.new) for move in moves.all):
        search.resolve(own, relative=False)
    for recipe in moves.recipes:
        search.follow(recipe)
    if moves.missed:
        path, folders = moves.missed
        search.resolve(path, *(os.path.join(x, "_") for x in folders))  # noqa: PTH118
    for recipe in moves.recipes:
        is_solver = isinstance(recipe.message, SolverParameter)
        if is_solver and (search.moves or is_absolute(recipe.message.snapshot_prefix)):
            search.place_snapshots(recipe)
    if not search.moves:
        return ""
    if absolute:
        search.moves = [move.anywhere() for move in Moves(search.moves).all]
    found = list(search.found.values())
    lead = "To write the snapshots beside the solver"
    if found:
        names = ", ".join(found[:3]) + ", ..." * (len(found) > 3)
        doubt = f" Others are named like {search.guessed[0]}." if search.guessed else ""
        lead = f"The project has {names}.{doubt} To use {'them' if found[1:] else 'it'}"
    return f"{lead}, add{' after `run`' * absolute}: {command_line(search.flags)}"
