"""Read whole files with clear errors, and write them whole or not at all."""

from __future__ import annotations

import codecs
import mmap
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pycaffe_lite.errors import CaffeError, DataError, OutputError

MOST_DEFINITION_BYTES = 2**26  # a net or a solver
MOST_LIST_BYTES = 2**31  # a list of images, windows or HDF5 files


def reason(error: Exception) -> str:
    """What the system said, without Python's wrapping."""
    number = getattr(error, "errno", None)
    return os.strerror(number) if number else str(error)


def why_unreadable(path: str, error: Exception) -> str:
    """A message for a path that could not be opened."""
    if not path:
        return "the path is empty."
    if re.search(r"[\x00-\x1f]", path):
        return (
            f"cannot open {path!r}: the path holds a control character. "
            "In a prototxt a backslash starts an escape, so write / or \\\\ between folders."
        )
    message = f"cannot open {path}: {reason(error)}."
    if isinstance(error, FileNotFoundError) and not Path(path).is_absolute():
        message += f" Relative paths start at the working directory, {Path.cwd()}."
    return message


def read_bytes(path: str, failure: type[CaffeError], limit: int = -1) -> bytes:
    try:
        with open(path, "rb") as file:  # noqa: PTH123 (Path("") would mean the working directory)
            return file.read(limit)
    except (OSError, ValueError) as error:
        raise failure(why_unreadable(path, error)) from error


def read_large(path: str, failure: type[CaffeError]) -> memoryview:
    """Into pages of its own, which go back to the system afterwards. A run keeps its heap."""
    try:
        with Path(path).open("rb") as file:
            pages = memoryview(mmap.mmap(-1, os.fstat(file.fileno()).st_size + 1))
            return pages[: file.readinto(pages)].toreadonly()
    except (OSError, ValueError) as error:
        raise failure(why_unreadable(path, error)) from error


def stand_in(content: bytes) -> str | None:
    """What the file is, if it is something that a failed download leaves."""
    start = content[:200].lstrip().lower()
    if start.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the file itself. Fetch it with `git lfs pull`"
    if start.startswith((b"<!doctype html", b"<html")):
        return "a web page. Download the raw file instead"
    return None


def read_text(path: str, failure: type[CaffeError], limit: int = MOST_DEFINITION_BYTES) -> str:
    """Text in UTF-8 or UTF-16, with line ends as `\\n`.

    Bytes in another encoding become lone surrogates, which do no harm in a comment.
    """
    content = _read_up_to(path, failure, limit)
    if what := stand_in(content):
        raise failure(f"{path} is {what}.")
    try:
        text = _decode(content)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise failure(f"{path} is a binary file, where a text file is needed.")
    # U+FEFF also turns up inside files that were joined, and Ctrl-Z ends files from DOS tools.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def read_list(path: str) -> list[str]:
    """The lines of a text file that lists data."""
    return read_text(path, DataError, MOST_LIST_BYTES).split("\n")


def _read_up_to(path: str, failure: type[CaffeError], limit: int) -> bytes:
    """In pieces, since a pipe or a device does not tell its size."""
    pieces, total = [], 0
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            stated = os.fstat(file.fileno()).st_size
            while max(stated, total) <= limit and (piece := file.read(2**20)):
                pieces.append(piece)
                total += len(piece)
    except (OSError, ValueError) as error:
        raise failure(why_unreadable(path, error)) from error
    if max(stated, total) > limit:
        raise failure(
            f"{path} is over the limit of {limit // 2**20} MiB for this kind of text file. "
            "Is it a file of weights or data?"
        )
    return b"".join(pieces)


def _decode(content: bytes) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16")
    if re.match(rb"(?:[\t-~]\0){2}", content):
        return content.decode("utf-16-le")
    if re.match(rb"(?:\0[\t-~]){2}", content):
        return content.decode("utf-16-be")
    return content.decode("utf-8", "surrogateescape")


def partial_name(path: str | Path) -> Path:
    """Where the content of `path` lies until it is complete."""
    return Path(f"{path}.{os.getpid()}.partial")


def flush_to_disk(path: Path) -> None:
    """Without this, a power cut soon after a rename can leave the new name on an empty file."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def checksum(path: str, failure: type[CaffeError]) -> int:
    """The CRC-32 of a file."""
    value = 0
    try:
        with Path(path).open("rb") as file:
            while piece := file.read(2**22):
                value = zlib.crc32(piece, value)
    except (OSError, ValueError) as error:
        raise failure(why_unreadable(path, error)) from error
    return value


@contextmanager
def replacing(path: str) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` once the block is done."""
    partial = partial_name(path)
    try:
        yield partial
        flush_to_disk(partial)
        partial.replace(path)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {reason(error)}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()
