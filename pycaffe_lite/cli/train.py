"""Train a net from a solver file, as `caffe train` does.

The log goes to standard error, or to the file of --log. Examples:

  pycaffe-lite train --solver solver.prototxt
  pycaffe-lite train --solver solver.prototxt --weights pretrained.caffemodel
  pycaffe-lite train --solver solver.prototxt --snapshot run_iter_5000.solverstate
"""

from __future__ import annotations

import argparse

from pycaffe_lite.cli.flags import add_net_flags, add_run_flags
from pycaffe_lite.logs.patch_lines import PATCH_LINES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--solver", required=True, metavar="FILE", help="the solver prototxt")
    parser.add_argument(
        "--weights", default="", metavar="A,B", help="caffemodels to start from; later ones win"
    )
    parser.add_argument("--snapshot", metavar="FILE", help="a solver state to resume from")
    add_run_flags(parser)
    add_net_flags(parser, "training net")
    lines = ", ".join(f"{line.name} ({line.label})" for line in PATCH_LINES)
    parser.add_argument(
        "--diagnostics",
        default="all",
        metavar="A,B",
        help=f"the patch lines to print: all (default), none, or some of {lines}",
    )
    parser.add_argument(
        "--log", metavar="FILE", help="add the log to this file, and show a progress bar instead"
    )
    parser.add_argument("--tensorboard", metavar="FOLDER", help="record every series there")
    for name, default in (("sigint", "stop"), ("sighup", "snapshot")):
        parser.add_argument(
            f"--{name}_effect",
            choices=("stop", "snapshot", "none"),
            default=default,
            help=f"what {name.upper()} does (default: {default})",
        )


def run(options: argparse.Namespace) -> None:
    from pycaffe_lite.run.training import train

    train(
        options.solver,
        weights=options.weights,
        snapshot=options.snapshot,
        gpu=options.gpu,
        stage=options.stage,
        level=options.level,
        seed=options.seed,
        dialect=options.dialect,
        plugins=options.plugin,
        diagnostics=options.diagnostics,
        signal_effects={"SIGINT": options.sigint_effect, "SIGHUP": options.sighup_effect},
        log=options.log,
        tensorboard=options.tensorboard,
    )
