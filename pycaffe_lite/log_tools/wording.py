"""Bits of sentences."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

_MOST_NAMED = 5


def some(items: Sequence[object]) -> str:
    """A list with commas, of which a long one shows the start."""
    more = len(items) - _MOST_NAMED
    return ", ".join(map(str, items[:_MOST_NAMED])) + f" and {more} more" * (more > 0)


def printable(text: str) -> str:
    """A log's words must not steer the terminal that shows them."""
    return "".join(c if c.isprintable() or c == "\n" else "?" for c in text)


def show(text: str) -> None:
    """Print, even if the terminal lacks some letter or the reader, such as `head`, has left."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(printable(text).encode(encoding, "replace").decode(encoding), flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
