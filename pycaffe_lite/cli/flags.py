"""Flags that several commands share. A flag has the name of its keyword in the Python call."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.caffe_pb2 import TEST, TRAIN
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.fork_table import DIALECTS
from pycaffe_lite.glog.patch_lines import PATCH_LINES

if TYPE_CHECKING:
    from pycaffe_lite.runtime.net_choice import NetChoice

SIGNAL_EFFECTS = {"SIGINT": "stop", "SIGHUP": "snapshot", "SIGTERM": "snapshot and stop"}
PHASES = ("TRAIN", "TEST")
BACKENDS = ("lmdb", "leveldb")
ENGINES = ("onednn", "native")
PRECISIONS = ("float32", "tf32", "bfloat16")


def keywords(options: argparse.Namespace, but: Collection[str] = ()) -> dict[str, Any]:
    """A command's flags, as the keywords of the function that does its work."""
    return {k: v for k, v in vars(options).items() if k not in ("command", "passed_on", *but)}


def add_run_flags(parser: argparse.ArgumentParser, net: str, gpus: str = "the GPU to use") -> None:
    """All that a command takes which runs a net."""
    add_gpu_and_seed_flags(parser, gpus)
    parser.add_argument(
        "--engine",
        choices=ENGINES,
        default="onednn",
        help="on the CPU: the tuned kernels (default), or PyTorch's plain ones without oneDNN",
    )
    parser.add_argument(
        "--threads", type=count, metavar="N", help="CPU threads (default: one for each core)"
    )
    parser.add_argument(
        "--precision",
        choices=PRECISIONS,
        default="float32",
        help="that of convolutions and inner products (default: float32)",
    )
    add_net_flags(parser, net)


def add_gpu_and_seed_flags(parser: argparse.ArgumentParser, gpus: str = "the GPU to use") -> None:
    parser.add_argument("--gpu", metavar="ID", help=f"{gpus}; without one, the CPU is used")
    add_seed_flag(parser, "the random seed, as in a solver's random_seed")


def add_list_flag(parser: argparse.ArgumentParser, name: str, meaning: str) -> None:
    """One that takes a list with commas, and is empty by default."""
    parser.add_argument(f"--{name}", default="", metavar="A,B", help=meaning)


def add_data_flag(parser: argparse.ArgumentParser, also: str = "") -> None:
    """Its values go to `paths.moved`. `also` is what else the command takes there."""
    parser.add_argument(
        "--data",
        action="append",
        default=[],
        metavar="OLD=NEW",
        help=f"where the author's paths that start with OLD are now{also}; may be repeated",
    )


def add_solver_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--solver", required=True, metavar="FILE", help="the solver prototxt")
    add_list_flag(parser, "weights", "caffemodels to start from; later ones win")
    add_data_flag(parser)
    lines = ", ".join(f"{line.name} ({line.label})" for line in PATCH_LINES)
    parser.add_argument(
        "--diagnostics",
        default="all",
        metavar="A,B",
        help=f"the patch lines to print: all (default), none, or some of {lines}",
    )


def add_snapshot_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--snapshot_prefix",
        "--snapshot-prefix",
        metavar="PREFIX",
        help="write the snapshots here, in place of where the solver says",
    )
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace the files of an earlier run; by default they are moved into a folder",
    )


def add_model_flag(parser: argparse.ArgumentParser) -> None:
    meaning = "the net prototxt, or a caffemodel (default: the net that is stored in --weights)"
    parser.add_argument("--model", metavar="FILE", help=meaning)


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    """For a command that runs a net both ways. `net_choice` reads them."""
    add_model_flag(parser)
    add_list_flag(parser, "weights", "caffemodels (default: the net's fillers)")
    parser.add_argument(
        "--phase", choices=PHASES, default="TRAIN", help="of the net (default: TRAIN)"
    )
    add_data_flag(parser)
    add_run_flags(parser, "net")


def net_choice(options: argparse.Namespace) -> NetChoice:
    from pycaffe_lite.core.plugins import load_plugins
    from pycaffe_lite.formats.definitions import model_and_weights
    from pycaffe_lite.runtime.arguments import file_list
    from pycaffe_lite.runtime.machine import Tuning
    from pycaffe_lite.runtime.net_choice import NetChoice

    load_plugins(options.plugins)
    model, weights = model_and_weights(options.model, file_list(options.weights))
    return NetChoice(
        model=model,
        weights=weights,
        phase=TRAIN if options.phase == "TRAIN" else TEST,
        stages=options.stage.split(","),
        level=options.level,
        gpu=options.gpu,
        seed=options.seed,
        dialect=options.dialect,
        tuning=Tuning(engine=options.engine, threads=options.threads, precision=options.precision),
    )


def add_seed_flag(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument(
        "--seed",
        type=seed,
        metavar="N",
        help=f"{meaning}; a run without one logs its pick",
    )


def add_net_flags(parser: argparse.ArgumentParser, net: str) -> None:
    add_list_flag(parser, "stage", f"stages of the {net}")
    parser.add_argument(
        "--level",
        type=_integer(-(2**31), 2**31 - 1),
        default=0,
        metavar="N",
        help=f"level of the {net} (default: 0)",
    )
    add_fork_flags(parser)


def _dialect(names: str) -> str:
    try:
        Dialect(names)
    except DefinitionError as error:
        raise argparse.ArgumentTypeError(error) from None
    return names


def add_fork_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dialect",
        type=_dialect,
        metavar="FORK",
        help=f"the fork to follow where forks disagree, or several with commas: "
        f"{', '.join(DIALECTS)} (default: what the files show)",
    )
    parser.add_argument(
        "--plugin",
        dest="plugins",
        action="append",
        default=[],
        metavar="MODULE",
        help="a module or .py file that adds layer types; may be repeated",
    )


def add_backend_flag(
    parser: argparse.ArgumentParser, meaning: str = "the kind of database"
) -> None:
    parser.add_argument("--backend", choices=BACKENDS, default="lmdb", help=meaning)


def add_switch(parser: argparse.ArgumentParser, name: str, meaning: str) -> None:
    parser.add_argument(f"--{name}", action="store_true", help=meaning)


def _integer(low: int, high: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low} to {high}")
        return int(text)

    return integer


count, seed = _integer(1, 2**31 - 1), _integer(0, 2**63 - 1)


def fraction(text: str) -> float:
    """A number, or one such as 1/255."""
    above, _, below = text.partition("/")
    return float(above) / (float(below or 1) or math.nan)


def mean(text: str) -> str | list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        return text


def integers(text: str) -> list[int]:
    if not re.fullmatch(r"\s*\d+(\s*[,x]\s*\d+)*\s*", text):
        raise argparse.ArgumentTypeError(f'"{text}" is not a list of whole numbers with commas')
    return [int(part) for part in re.findall(r"\d+", text)]


def _input_shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    return name, integers(sizes)


def add_input_shape_flag(parser: argparse.ArgumentParser) -> None:
    """Its values are pairs of a blob's name, or "" for the first, and its sizes."""
    parser.add_argument(
        "--input_shape",
        type=_input_shape,
        action="append",
        default=[],
        metavar="[BLOB=]N,C,H,W",
        help="the shape of an input, by default the first; may be repeated",
    )


def add_upgrade_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="the old file")
    parser.add_argument("output", help="the file to write")
