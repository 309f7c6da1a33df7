"""Turn a list of classes into SSD's label map.

Each line holds a name, then optionally a label, and then a name to display. Example:

  pycaffe-lite create_label_map --include_background classes.txt labelmap.prototxt
"""

from __future__ import annotations

import argparse

from pycaffe_lite.cli.flags import add_switch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("list", help="the text file of classes")
    parser.add_argument("output", help="the file to write")
    add_switch(parser, "include_background", "start with the background, as label 0")
    parser.add_argument(
        "--delimiter", default=" ", metavar="C", help="what separates fields (default: a space)"
    )


def run(options: argparse.Namespace) -> None:
    from pycaffe_lite.workflows.detection_tools import write_label_map

    write_label_map(options.list, options.output, options.include_background, options.delimiter)
