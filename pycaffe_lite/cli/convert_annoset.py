"""Turn a list of images and their boxes into a database for SSD.

Each line of the list holds the paths of an image and its annotation, below the root. Example:

  pycaffe-lite convert_annoset --anno_type detection --label_map_file labelmap.prototxt \\
      --encode_type jpg VOCdevkit/ trainval.txt trainval_lmdb
"""

from __future__ import annotations

import argparse

from pycaffe_lite.cli import convert_imageset
from pycaffe_lite.cli.flags import add_switch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    convert_imageset.add_shared(parser)
    add, kinds = parser.add_argument, ("classification", "detection")
    add("--anno_type", choices=kinds, default=kinds[0], help="whether to store labels or boxes")
    add("--label_type", choices=("xml", "json", "txt"), default="xml", help="of the annotations")
    add("--label_map_file", default="", metavar="FILE", help="the classes' names and labels")
    add_switch(parser, "check_label", "stop if the label map has a name twice")
    add("--min_dim", type=int, default=0, metavar="N", help="enlarge to this shorter side")
    add("--max_dim", type=int, default=0, metavar="N", help="but limit the longer side to this")


def run(options: argparse.Namespace) -> None:
    from pycaffe_lite.workflows.detection_tools import AnnotatedSet

    AnnotatedSet(
        **convert_imageset.settings(options),
        detection=options.anno_type == "detection",
        label_type=options.label_type,
        label_map_file=options.label_map_file,
        check_label=options.check_label,
        min_dim=max(options.min_dim, 0),
        max_dim=max(options.max_dim, 0),
    ).convert(options.list, options.database, options.backend, options.shuffle, options.seed)
