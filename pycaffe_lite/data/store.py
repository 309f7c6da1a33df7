"""What the modules of the two kinds of database have in common.

Each has MARK, a file that all its databases hold; `reading(path)`, a context that gives a Scan; and
`writing(folder)`, a context that gives a Put and reports failures as OSError.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

Entry: TypeAlias = tuple[bytes, bytes]  # key, value
Scan: TypeAlias = Callable[[], Iterator[Entry]]  # all entries, in key order
Put: TypeAlias = Callable[[list[Entry]], None]
