"""What the modules of the two kinds of database have in common.

Each has MARK, a file that all its databases hold; `reading(path)`, a context that gives a Scan; and
`writing(folder)`, a context that gives a Put and reports failures as OSError.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

Entry: TypeAlias = tuple[bytes, bytes]  # key, value
# The entries from a key on, in key order. A value may be a view, which costs nothing to pass over.
Scan: TypeAlias = Callable[[bytes], Iterator[tuple[bytes | memoryview, bytes | memoryview]]]
Put: TypeAlias = Callable[[list[Entry]], None]
