"""Read a database round and round, and write a new one: LMDB or LevelDB."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pycaffe_lite.data import sampling
from pycaffe_lite.data.order import EVERYTHING, Share
from pycaffe_lite.data.selection import Table
from pycaffe_lite.data.sources.db import leveldb_store, lmdb_store
from pycaffe_lite.data.sources.db.store import Entry, Put, Store, Value
from pycaffe_lite.errors import DataError, OutputError, not_one_of
from pycaffe_lite.formats import files, locks, output_files, own_inputs, partials
from pycaffe_lite.formats.run_state import State

_STORES = {"lmdb": lmdb_store, "leveldb": leveldb_store}
_RECORDS_PER_COMMIT = 1000


def backend_of(path: str) -> str:
    """What kind of database a folder holds."""
    try:
        names = os.listdir(path)  # noqa: PTH208 (Path("") would mean the working directory)
    except NotADirectoryError:
        raise DataError(f"{path} is a file. Name the folder that holds the database.") from None
    except (OSError, ValueError) as error:
        raise DataError(files.why_unreadable(path, error)) from error
    for backend, store in _STORES.items():
        if store.MARK in names:
            return backend
    raise DataError(f"{path} is no database: LMDB has a data.mdb, and LevelDB a file CURRENT.")


class Reader(ExitStack):
    """A position in a database, which is opened without writing to its folder."""

    def __init__(self, path: str, share: Share = EVERYTHING) -> None:
        super().__init__()
        self.path, self.backend, self._share = path, backend_of(path), share
        for file in Path(path).iterdir():
            if re.fullmatch(_STORES[self.backend].FILES, file.name):
                own_inputs.report(file)
        self.rounds = 0  # how often the end was reached
        self._next: tuple[bytes, Value] = (b"", b"")
        with ExitStack() as opening:
            self._store: Store = opening.enter_context(_STORES[self.backend].reading(path))
            if not self._seek(b""):
                raise DataError(f"the database {path} holds no records.")
            self.push(opening.pop_all())

    def entries(self) -> Iterator[Entry]:
        """All of them, once, whatever the position."""
        return ((key, bytes(value)) for key, value in self._store.scan(b""))

    def table(self) -> Table[list[Entry]]:
        keys, unread = [], list[Value | None]()  # A value that is read on demand is small to keep.
        for key, value in self._store.scan(b""):
            keys.append(key)
            unread.append(None if isinstance(value, bytes) else value)

        def fetch(numbers: Sequence[int]) -> list[Entry]:
            return [(keys[n], bytes(unread[n] or self._value(keys[n]))) for n in numbers]

        return Table(len(keys), fetch)

    @functools.cached_property
    def length(self) -> int | None:
        """The number of records. None for a LevelDB that is too large to count."""
        if self._store.length is not None:
            return self._store.length
        count = size = 0
        for key, value in self.entries():
            count, size = count + 1, size + len(key) + len(value)
            if size > sampling.COUNTED_BYTES:
                return None
        return count

    def sample(self) -> Iterator[bytes]:
        """Keys and values: the first ones, which are all of a small database, and some others."""
        size = 0
        for key, value in self.entries():
            yield from (key, value)
            if (size := size + len(key) + len(value)) > sampling.SAMPLE_BYTES:
                yield from itertools.chain.from_iterable(self.spread())
                return

    def spread(self) -> Iterator[Entry]:
        """Records from all over, in key order. No database finds them by number, so halve keys."""
        first, last = next(self._store.scan(b""))[0], self._store.last_key()
        keys, gaps = {first, last}, deque([(first, last)])
        for _ in range(16 * sampling.PLACES):
            if not gaps or len(keys) == sampling.PLACES:
                break
            low, high = gaps.popleft()
            if low < (middle := _halfway(low, high)) < high:
                if (found := next(self._store.scan(middle), (high,))[0]) < high:
                    keys.add(found)
                    gaps.append((found, high))
                if next(self._store.scan(low + b"\0"), (high,))[0] < middle:
                    gaps.insert(len(gaps) if found < high else 0, (low, middle))
        return ((key, self._value(key)) for key in sorted(keys))

    def some_entries(self) -> Iterator[Entry]:
        """The first ones, then those of `spread` that come later."""
        last = b""
        for last, value in itertools.islice(self.entries(), sampling.FIRST_RECORDS):
            yield last, value
        yield from (entry for entry in self.spread() if entry[0] > last)

    def peek(self) -> Entry:
        return self._next[0], bytes(self._next[1])

    def read(self, count: int) -> list[Entry]:
        """The share's next records in key order, going on at the start after the last."""
        found, (rank, size) = [], self._share
        for index in range(count * size):
            if index % size == rank:
                key, value = self._next
                found.append((key, bytes(value)))
            if not self._advance():
                self.rounds += 1
                self._seek(b"")
        return found

    def skip(self, count: int) -> None:
        """Pass over records of any share. Whole rounds are left out."""
        for _ in range(count % (self.length or count + 1)):
            if not self._advance():
                self._seek(b"")

    def save(self) -> State:
        return {"key": self._next[0].hex()}

    def load(self, state: State) -> None:
        key = bytes.fromhex(state["key"])
        if not (self._seek(key) and self._next[0] == key):
            self._seek(b"")
            name = key.decode(errors="backslashreplace")
            raise DataError(f'it was at the record "{name}", which {self.path} does not hold.')

    def _value(self, key: bytes) -> bytes:
        found, value = next(self._store.scan(key), (None, b""))
        if found != key:
            raise DataError(f"the database {self.path} is damaged: its keys are out of order.")
        return bytes(value)

    def _seek(self, key: bytes) -> bool:
        self._rest = self._store.scan(key)
        return self._advance()

    def _advance(self) -> bool:
        try:
            entry = next(self._rest, None)
        except DataError:
            # A scan that has failed would seem to be at its end, and hide the rest from then on.
            self._rest = itertools.islice(self._store.scan(self._next[0]), 1, None)
            raise
        if entry:
            self._next = entry
        return entry is not None


def _halfway(low: bytes, high: bytes) -> bytes:
    size = max(len(low), len(high))
    return (sum(int.from_bytes(key.ljust(size, b"\0")) for key in (low, high)) // 2).to_bytes(size)


def check_new(paths: Sequence[str]) -> None:
    """Raise unless a database can be made at each path."""
    seen: dict[Path, str] = {}
    for path in paths:
        if not path or "\0" in path:
            raise OutputError(f"cannot write {path!r}: that is no name for a database.")
        with output_files.failing_as(path), suppress(FileNotFoundError):
            Path(path).stat()
            raise OutputError(f"{path} already exists. Remove it first, or choose another name.")
        target = Path(os.path.realpath(path))
        for other, name in seen.items():
            if target.is_relative_to(other) or other.is_relative_to(target):
                raise OutputError(f"the databases {name} and {path} need separate folders.")
        seen[target] = path


@contextmanager
def writing(paths: Sequence[str], backend: str) -> Iterator[list[Put]]:
    """Make new databases, each of which appears whole or not at all.

    Gives a function for each that adds records. A link that leads nowhere yet is followed.
    """
    if backend not in _STORES:
        raise not_one_of("backend", backend, _STORES)
    check_new(paths)
    with ExitStack() as held:
        places = [(path, *_reserve(path, held)) for path in paths]
        with ExitStack() as stores:
            yield [stores.enter_context(_filling(path, to, backend)) for path, to, _ in places]
        refusals = []
        for path, partial, target in places:
            try:  # One that cannot have its name must not cost the others theirs.
                with output_files.failing_as(path):
                    output_files.publish(partial, target)
            except OutputError as error:
                refusals.append(str(error))
        if refusals:
            raise OutputError("\n".join(refusals))


def _reserve(path: str, held: ExitStack) -> tuple[Path, Path]:
    """The folder to fill, and the name that it is to get."""
    target, advice = Path(os.path.realpath(path)), "Wait for it to end, or choose another name."
    with output_files.failing_as(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        held.enter_context(locks.only_writer(target, f"the database {path}", advice))
        check_new([path])  # Another writer may have finished just now.
        partials.remove_leftovers(target.parent, re.escape(target.name))
        return held.enter_context(output_files.scratch_folder(target)), target


@contextmanager
def _filling(path: str, partial: Path, backend: str) -> Iterator[Put]:
    with output_files.failing_as(path), _STORES[backend].writing(partial) as put:
        yield output_files.failing_as(path)(put)


def write(path: str, backend: str, entries: Iterable[Entry]) -> int:
    """Returns the number of records."""
    count, remaining = 0, iter(entries)
    with writing([path], backend) as (put,):
        while some := list(itertools.islice(remaining, _RECORDS_PER_COMMIT)):
            put(some)
            count += len(some)
    return count
