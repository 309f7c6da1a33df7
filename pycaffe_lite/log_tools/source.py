"""The text of a log in pieces of whole lines, whatever its packing, encoding and line ends."""

from __future__ import annotations

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from typing import IO, cast

from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import files

STANDARD_INPUT = "-"
_PIECE = 2**20
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NO_TEXT = dict.fromkeys(map(ord, "\0\ufeff\x1a"))


def pieces(path: str, notes: list[str]) -> Iterator[str]:
    """Each piece ends with a line end, but the last if the log stops in mid-line."""
    try:
        with ExitStack() as stack:
            stream = sys.stdin.buffer if path == STANDARD_INPUT else None
            stream = stream or stack.enter_context(open(path, "rb"))  # noqa: PTH123
            blocks = stack.enter_context(closing(_unpacked(stream, notes)))
            yield from _whole_lines(_decoded(blocks, path))
    except (OSError, ValueError, zlib.error) as error:
        raise DataError(files.why_unreadable(path, error)) from error


def _unpacked(stream: IO[bytes], notes: list[str]) -> Generator[bytes, None, None]:
    buffered = io.BufferedReader(cast(io.RawIOBase, stream))
    try:
        if not buffered.peek(1).startswith(b"\x1f"):
            yield from iter(lambda: buffered.read(_PIECE), b"")
            return
        with gzip.open(buffered) as unpacking:
            # Unlike `read`, this hands over what it has before it finds the file cut short.
            yield from iter(lambda: unpacking.read1(_PIECE), b"")
    except EOFError:
        notes.append("The gzip file is cut short.")
    finally:
        buffered.detach()


def _decoded(blocks: Iterator[bytes], path: str) -> Iterator[str]:
    first = next(blocks, b"")
    if what := files.stand_in(first):
        raise DataError(f"{path} is {what}.")
    decoder = io.IncrementalNewlineDecoder(
        codecs.getincrementaldecoder(_encoding(first))("replace"), translate=True
    )
    yield decoder.decode(first)
    yield from map(decoder.decode, blocks)
    yield decoder.decode(b"", final=True)


def _encoding(start: bytes) -> str:
    if re.match(rb"\xff\xfe|(?:[\t-~]\0){2}", start):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"\xfe\xff|(?:\0[\t-~]){2}", start) else "utf-8"


def _whole_lines(texts: Iterator[str]) -> Iterator[str]:
    open_line = ""
    for text in texts:
        lines, end, rest = text.rpartition("\n")
        if end:
            yield _plain(f"{open_line}{lines}\n")
            open_line = ""
        open_line = (open_line + rest)[-_PIECE:]
    yield _plain(open_line)


def _plain(text: str) -> str:
    """Zeros are what a crash leaves in a file, and what UTF-16 is when appended to UTF-8."""
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    return text.translate(_NO_TEXT) if any(chr(code) in text for code in _NO_TEXT) else text
