"""Read an LMDB database round and round, and write a new one."""

from __future__ import annotations

import itertools
import os
import shutil
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lmdb

from pycaffe_lite.errors import DataError, OutputError
from pycaffe_lite.formats import files

_RECORDS_PER_COMMIT = 1000
_FIRST_MAP_BYTES = 2**20  # Windows gives the file the size of the map, so start small and grow.


@dataclass
class _Shared:
    environment: Any
    readers: int = 0


# LMDB allows one handle per database in a process, and several nets may read the same one.
_open: dict[Path, _Shared] = {}
_open_lock = threading.Lock()


class LmdbReader:
    """A position in a database, which is opened without writing to its folder."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.rounds = 0  # how often the end was reached
        _check_folder(path)
        self._folder = Path(path).resolve()
        with _open_lock:
            if self._folder not in _open:
                _open[self._folder] = _Shared(_open_for_reading(path))
            self._shared = _open[self._folder]
            self._shared.readers += 1
        self._transaction = self._shared.environment.begin()
        self._cursor = self._transaction.cursor()

    def first(self) -> tuple[bytes, bytes]:
        """Go to the start, and return the key and the value there without moving on."""
        try:
            self._cursor.first()
            key, value = self._cursor.item()
        except lmdb.Error as error:
            raise self._damaged(error) from error
        return key, value

    def read(self, count: int) -> list[tuple[bytes, bytes]]:
        """The next records in key order, going on at the start after the last."""
        records: list[tuple[bytes, bytes]] = []
        try:
            while len(records) < count:
                # The iterator starts at the cursor, and leaves it on the last record that it gave.
                records += itertools.islice(self._cursor.iternext(), count - len(records))
                if len(records) < count or not self._cursor.next():
                    self._cursor.first()
                    self.rounds += 1
        except lmdb.Error as error:
            raise self._damaged(error) from error
        return records

    def close(self) -> None:
        self._transaction.abort()
        with _open_lock:
            self._shared.readers -= 1
            if not self._shared.readers:
                _open.pop(self._folder).environment.close()

    def _damaged(self, error: Exception) -> DataError:
        return DataError(f"the database {self.path} is damaged: {error}.")


def _check_folder(path: str) -> None:
    try:
        names = os.listdir(path)  # noqa: PTH208 (Path("") would mean the working directory)
    except NotADirectoryError:
        raise DataError(f"{path} is a file. Name the folder that holds data.mdb.") from None
    except (OSError, ValueError) as error:
        raise DataError(files.why_unreadable(path, error)) from error
    if "data.mdb" not in names:
        hint = " It looks like a LevelDB database." if "CURRENT" in names else ""
        raise DataError(f"{path} is not an LMDB database: it has no data.mdb.{hint}")


def _open_for_reading(path: str) -> Any:
    data_file = Path(path, "data.mdb")
    start = files.read_bytes(str(data_file), DataError, limit=200)
    if what := files.stand_in(start) or (None if start else "empty"):
        raise DataError(f"{data_file} is {what}.")
    try:
        environment = lmdb.open(path, readonly=True, lock=False, create=False)
    except lmdb.Error as error:
        raise DataError(f"cannot open the database {error}.") from error
    stat = environment.stat()
    pages = 2 + stat["branch_pages"] + stat["leaf_pages"] + stat["overflow_pages"]
    # The file is mapped into memory, so reading past its end would kill the process.
    missing = pages * stat["psize"] - data_file.stat().st_size
    if missing > 0 or not stat["entries"]:
        environment.close()
        fault = f"is cut short by {missing} bytes or more" if missing > 0 else "holds no records"
        raise DataError(f"the database {path} {fault}.")
    return environment


def write(path: str, records: Iterable[tuple[bytes, bytes]]) -> None:
    """Make a new database, which appears whole or not at all."""
    target = Path(path)
    if target.exists():
        raise OutputError(f"{path} already exists. Remove it first, or choose another name.")
    partial = files.partial_name(target)
    try:
        partial.mkdir(parents=True)
        with lmdb.open(str(partial), map_size=_FIRST_MAP_BYTES, sync=False) as environment:
            remaining = iter(records)
            while some := list(itertools.islice(remaining, _RECORDS_PER_COMMIT)):
                _commit(environment, some)
            environment.sync(True)
        partial.rename(target)
    except (OSError, lmdb.Error) as error:
        raise OutputError(f"cannot write {path}: {files.reason(error)}.") from error
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _commit(environment: Any, records: list[tuple[bytes, bytes]]) -> None:
    while True:
        try:
            with environment.begin(write=True) as transaction:
                transaction.cursor().putmulti(records)
            return
        except lmdb.MapFullError:
            environment.set_mapsize(2 * environment.info()["map_size"])
