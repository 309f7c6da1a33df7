"""LevelDB databases."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from pycaffe_lite.data.store import Entry, Put, Scan
from pycaffe_lite.errors import DataError

MARK = "CURRENT"


def _plyvel() -> Any:
    try:
        import plyvel
    except ImportError:
        raise DataError(
            "LevelDB needs one more package. Install it with `pip install plyvel-next`, "
            "or `pip install plyvel-ci` on Python 3.11."
        ) from None
    return plyvel


@contextmanager
def reading(path: str) -> Iterator[Scan]:
    """Opening a LevelDB rewrites its files, so open a stand-in for the folder."""
    plyvel = _plyvel()

    def scan() -> Iterator[Entry]:
        try:
            yield from database.iterator(verify_checksums=True, fill_cache=False)
        except plyvel.Error as error:
            raise DataError(f"the database {path} is damaged: {error}.") from None

    with tempfile.TemporaryDirectory(prefix="leveldb-") as stand_in:
        try:
            for file in Path(path).resolve().iterdir():
                if file.is_file() and file.name != "LOCK":
                    _mirror(file, Path(stand_in, file.name))
            database = plyvel.DB(
                stand_in, paranoid_checks=True, compression=None, max_open_files=100
            )
        except (OSError, plyvel.Error) as error:
            raise DataError(f"cannot open the database {path}: {error}.") from None
        with closing(database):
            yield scan


def _mirror(file: Path, twin: Path) -> None:
    """The tables are large but never written to, so they are linked where the system allows it."""
    if file.suffix in (".ldb", ".sst"):
        for link in (twin.symlink_to, twin.hardlink_to):
            with suppress(OSError):
                link(file)
                return
    shutil.copyfile(file, twin)


@contextmanager
def writing(folder: Path) -> Iterator[Put]:
    plyvel = _plyvel()

    def put(entries: list[Entry]) -> None:
        with database.write_batch(sync=True) as batch:
            for key, value in entries:
                batch.put(key, value)

    try:  # Without compression, which not every build of Caffe can read.
        database = plyvel.DB(str(folder), create_if_missing=True, compression=None)
        with closing(database):
            yield put
    except plyvel.Error as error:
        raise OSError(str(error)) from error
