"""List the heights and widths of images, for SSD's name_size_file.

Example:

  pycaffe-lite get_image_size VOCdevkit/ test.txt test_name_size.txt
"""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("root", help="the folder in which the listed paths start")
    parser.add_argument("list", help="the text file, as for convert_annoset")
    parser.add_argument("output", help="the file to write")
    parser.add_argument(
        "--name_id_file", default="", metavar="FILE", help="an id to write for each image's name"
    )


def run(options: argparse.Namespace) -> None:
    from pycaffe_lite.workflows.detection_tools import write_sizes

    write_sizes(options.root, options.list, options.output, options.name_id_file)
