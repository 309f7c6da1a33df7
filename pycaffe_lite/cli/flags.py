"""Flags that several commands share."""

from __future__ import annotations

import argparse
from collections.abc import Callable


def add_net_flags(parser: argparse.ArgumentParser, net: str) -> None:
    parser.add_argument("--gpu", metavar="ID", help="the GPU to use; without one, the CPU is used")
    parser.add_argument("--stage", default="", metavar="A,B", help=f"stages of the {net}")
    parser.add_argument(
        "--level",
        type=_integer(-(2**31), 2**31 - 1),
        default=0,
        metavar="N",
        help=f"level of the {net} (default: 0)",
    )
    parser.add_argument(
        "--seed",
        type=_integer(0, 2**63 - 1),
        metavar="N",
        help="the random seed, as in a solver's random_seed; a run without one logs its pick",
    )


def _integer(low: int, high: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low} to {high}")
        return int(text)

    return integer
