"""Where a run shows what it does: standard error, a log file and a progress bar, TensorBoard."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from pycaffe_lite.errors import CaffeError, OutputError
from pycaffe_lite.formats import files
from pycaffe_lite.logs import glog
from pycaffe_lite.logs.patch_lines import PatchLine
from pycaffe_lite.run.options import File
from pycaffe_lite.solver.diagnostics import Diagnostics
from pycaffe_lite.solver.events import Listener
from pycaffe_lite.solver.log import CaffeLog
from pycaffe_lite.solver.progress import ProgressBar
from pycaffe_lite.solver.tensorboard import TensorBoard

_GLOG_LINE = re.compile(rb"[IWEF]\d{4,8} \d\d:\d\d:\d\d")


@contextmanager
def watching(
    lines: Sequence[PatchLine],
    log: File | None = None,
    tensorboard: File | None = None,
    last_iteration: int | None = None,
) -> Iterator[list[Listener]]:
    """Gives the listeners of a run. The bar ends at `last_iteration`, by default at `max_iter`."""
    listeners = [CaffeLog(), Diagnostics(lines)]
    with ExitStack() as stack:
        if log is not None:
            stack.enter_context(_logging_to(os.fspath(log)))
            listeners.append(stack.enter_context(closing(ProgressBar(last_iteration))))
        if tensorboard is not None:
            board = TensorBoard(os.fspath(tensorboard), lines)
            listeners.append(stack.enter_context(closing(board)))
        yield listeners


@contextmanager
def _logging_to(path: str) -> Iterator[None]:
    handler = _LogFile(path)
    glog.logger.addHandler(handler)
    glog.terminal.setLevel(logging.WARNING)
    try:
        yield
    except CaffeError as error:
        glog.terminal.setLevel(logging.CRITICAL)  # Whoever catches the error will show it.
        glog.logger.error(str(error))
        raise
    finally:
        glog.terminal.setLevel(logging.NOTSET)
        glog.logger.removeHandler(handler)
        with suppress(OSError):
            handler.close()


class _LogFile(logging.FileHandler):
    """Adds to the end of the file, and flushes each line."""

    def __init__(self, path: str) -> None:
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            _prepare_to_append(Path(path))
            super().__init__(path, encoding="utf-8", errors="backslashreplace")
        except (OSError, ValueError) as error:
            raise OutputError(f"cannot write the log {path}: {files.reason(error)}.") from error
        self.setFormatter(glog.GlogFormatter())

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk does not end a training run."""
        glog.logger.removeHandler(self)
        glog.terminal.setLevel(logging.NOTSET)
        glog.warn(f"Cannot write to {self.baseFilename} any more. The log goes on here.")
        glog.terminal.handle(record)


def _prepare_to_append(path: Path) -> None:
    """Refuse a file that is no log, and end a line that an earlier run left open."""
    if not (path.is_file() and path.stat().st_size):
        return
    with path.open("r+b") as file:
        if not _GLOG_LINE.search(file.read(2**16)):
            raise OutputError(f"{path} exists, and is not a log in plain text. Give another name.")
        file.seek(-1, os.SEEK_END)
        if file.read(1) != b"\n":
            file.write(b"[cut]\n")  # A bare line end would make a cut number look whole.
