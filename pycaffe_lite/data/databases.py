"""Read a database round and round, and write a new one: LMDB or LevelDB."""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from pycaffe_lite.data import leveldb_store, lmdb_store
from pycaffe_lite.data.store import Entry, Put
from pycaffe_lite.errors import DataError, OutputError, not_one_of
from pycaffe_lite.formats import files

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


class Reader:
    """A position in a database, which is opened without writing to its folder."""

    def __init__(self, path: str) -> None:
        self.path, self.backend = path, backend_of(path)
        self.rounds = 0  # how often the end was reached
        with ExitStack() as resources:
            self.entries = resources.enter_context(_STORES[self.backend].reading(path))
            self._rest = self.entries()
            self._ahead: list[Entry] = list(itertools.islice(self._rest, 1))
            if not self._ahead:
                raise DataError(f"the database {path} holds no records.")
            self._resources = resources.pop_all()

    def peek(self) -> Entry:
        return self._ahead[0]

    def read(self, count: int) -> list[Entry]:
        """The next records in key order, going on at the start after the last."""
        found = self._ahead + list(itertools.islice(self._rest, count))
        while len(found) <= count:
            self._rest = self.entries()
            self.rounds += 1
            found += itertools.islice(self._rest, count + 1 - len(found))
        self._ahead = found[count:]
        return found[:count]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._resources.close()


@contextmanager
def writing(path: str, backend: str) -> Iterator[Put]:
    """Make a new database, which appears whole or not at all. Gives a function to add records."""
    if backend not in _STORES:
        raise not_one_of("backend", backend, _STORES)
    target = Path(path)
    if target.exists():
        raise OutputError(f"{path} already exists. Remove it first, or choose another name.")
    partial = files.partial_name(target)
    try:
        partial.mkdir(parents=True)
        with _STORES[backend].writing(partial) as put:
            yield put
        partial.rename(target)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {files.reason(error)}.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def write(path: str, backend: str, entries: Iterable[Entry]) -> int:
    """Returns the number of records."""
    count, remaining = 0, iter(entries)
    with writing(path, backend) as put:
        while some := list(itertools.islice(remaining, _RECORDS_PER_COMMIT)):
            put(some)
            count += len(some)
    return count
