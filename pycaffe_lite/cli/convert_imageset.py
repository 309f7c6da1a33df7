"""Turn a list of images into a database.

Each line of the list holds a path below the root folder, a space, and a label. Example:

  pycaffe-lite convert_imageset --resize_height 256 --resize_width 256 images/ train.txt train_lmdb
"""

from __future__ import annotations

import argparse
from typing import Any

from pycaffe_lite.cli.flags import add_backend_flag, add_seed_flag, add_switch
from pycaffe_lite.formats.fork_table import OCR


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared(parser)
    parser.add_argument(
        "--dialect", choices=[OCR], help="store all the labels of a line, as caffe_ocr does"
    )


def add_shared(parser: argparse.ArgumentParser) -> None:
    """Those that convert_annoset has too."""
    parser.add_argument("root", help="the folder in which the listed paths start")
    parser.add_argument("list", help="the text file of paths and labels")
    parser.add_argument("database", help="the folder to create; it must not exist")
    add_backend_flag(parser)
    add_switch(parser, "gray", "store one channel, not three")
    add_switch(parser, "shuffle", "store the images in a random order")
    add_seed_flag(parser, "the seed of that order")
    for side in ("height", "width"):
        parser.add_argument(
            f"--resize_{side}", type=int, default=0, metavar="N", help=f"the new {side}"
        )
    add_switch(parser, "check_size", "stop if the images differ in size")
    add_switch(parser, "encoded", "store image files, not their pixels")
    parser.add_argument("--encode_type", default="", metavar="TYPE", help="encode as png, jpg, ...")


def settings(options: argparse.Namespace) -> dict[str, Any]:
    names = ("root", "gray", "check_size", "encoded", "encode_type")
    sizes = {name: max(getattr(options, name), 0) for name in ("resize_height", "resize_width")}
    return {name: getattr(options, name) for name in names} | sizes


def run(options: argparse.Namespace) -> None:
    from pycaffe_lite.workflows.data_tools import ImageSet

    images = ImageSet(**settings(options), several_labels=options.dialect == OCR)
    images.convert(options.list, options.database, options.backend, options.shuffle, options.seed)
