"""Text files with several columns: an image and its label map, or a folder of frames."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import files

_IMAGE_SUFFIX = re.compile(r"(?i).\.(png|jpe?g|bmp|p[bgp]m|tiff?|webp|jp2)\Z")
_INTEGER = re.compile(r"[-+]?[0-9]{1,9}")


class Row(NamedTuple):
    columns: list[str]
    line: int


def read(path: str, split: Callable[[str], list[str] | None], form: str) -> list[Row]:
    """`split` gives the columns of a line, or None if it lacks the `form`."""
    rows = []
    for number, line in enumerate(files.read_list(path), 1):
        if line := line.strip():
            if (columns := split(line)) is None:
                raise DataError(f'{path}:{number}: a line needs {form}, but is "{line:.200}".')
            rows.append(Row(columns, number))
    if not rows:
        raise DataError(f"{path} lists nothing.")
    return rows


def names(line: str) -> list[str]:
    """Its words. But a name with spaces stays whole, up to the suffix of an image."""
    found, start = [], 0
    for word in re.finditer(r"\S+", line):
        if _IMAGE_SUFFIX.search(word[0]):
            found.append(line[start : word.end()].strip())
            start = word.end()
    return found + line[start:].split()


def pair(line: str) -> list[str] | None:
    return next((found for found in (line.split(), names(line)) if len(found) == 2), None)


def video(line: str) -> list[str] | None:
    """A folder, the number of its frames, and a label."""
    columns = line.rsplit(None, 2)
    fits = len(columns) == 3 and all(map(_INTEGER.fullmatch, columns[1:]))
    return columns if fits and int(columns[1]) > 0 else None
