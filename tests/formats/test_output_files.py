"""The rules that every output follows, across the commands that write one."""

import errno
import os
import signal
import stat
import subprocess
import sys
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest

from pycaffe_lite import OutputError
from pycaffe_lite.cli import COMMANDS
from pycaffe_lite.formats import locks, output_files, partials

from support import TRAIN, copy_case, write_recipe

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links, pipes or signals")

MODEL = ("--model", "net.prototxt", "--weights", "run_iter_3.caffemodel")
# The arguments before the output, its suffix, and an input.
WRITERS = {
    "compute_image_mean": (
        ("data/gray_test_lmdb",),
        ".binaryproto",
        "data/gray_test_lmdb/data.mdb",
    ),
    "create_label_map": (
        ("--delimiter=,", "data/detection/test.txt"),
        "",
        "data/detection/test.txt",
    ),
    "draw_net": (("net.prototxt",), ".svg", "net.prototxt"),
    "export": ((*MODEL, "--output"), ".onnx", "run_iter_3.caffemodel"),
    "get_image_size": (
        ("data/detection", "data/detection/test.txt"),
        "",
        "data/detection/test.txt",
    ),
    "logdiff": (("a.log", "a.log", "--html"), ".html", "a.log"),
    "plot_log": (("a.log", "--output"), ".png", "a.log"),
    "replay": (("a.log", "--html"), ".html", "a.log"),
    "upgrade_net_proto_binary": (("run_iter_3.caffemodel",), "", "run_iter_3.caffemodel"),
    "upgrade_net_proto_text": (("net.prototxt",), "", "net.prototxt"),
    "upgrade_solver_proto_text": (("solver.prototxt",), "", "solver.prototxt"),
}
# These write folders, or nothing. Those that write have tests of their own.
OTHERS = """
    check compare convert_annoset convert_cifar_data convert_imageset convert_mnist_data crossval
    demo device_query evaluate extract_features finetune inspect parse_log predict recover run test
    time train
""".split()  # noqa: SIM905


def test_no_command_is_left_out():
    assert sorted([*WRITERS, *OTHERS]) == sorted(COMMANDS)


@pytest.fixture(params=WRITERS)
def writer(request, cli):
    """Gives a function that runs the command into `name`, the name, and an input."""
    copy_case("core/display_0")
    write_recipe(snapshot=3)
    cli(*TRAIN, "--log", "a.log").ok()
    arguments, suffix, source = WRITERS[request.param]
    name = Path(f"out{suffix}")
    return lambda: cli(request.param, *arguments, name), name, Path(source)


@posix
def test_through_a_link_with_its_permissions(writer):
    write, name, _ = writer
    Path("real").touch(0o600)
    name.symlink_to("real")
    write().ok()
    assert name.is_symlink() and name.stat().st_size
    assert stat.S_IMODE(name.stat().st_mode) == 0o600


@posix
def test_through_a_pipe(writer):
    write, name, _ = writer
    os.mkfifo(name)
    received = []
    reader = threading.Thread(target=lambda: received.append(name.read_bytes()), daemon=True)
    reader.start()
    write().ok()
    reader.join(30)
    assert name.is_fifo() and received[0]


@posix
@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_never_onto_an_input(writer, link):
    write, name, source = writer
    link(name, source)
    before, result = source.read_bytes(), write()
    assert result.status and "would overwrite the input" in result.log
    assert source.read_bytes() == before


def test_a_full_disk_keeps_the_old_file(writer, monkeypatch):
    write, name, _ = writer
    name.write_text("old")
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    result = write()
    assert result.status and f"cannot write {name}: No space left" in result.log
    assert name.read_text() == "old" and not list(Path().glob("*.partial*"))


def refusing(monkeypatch, times):
    left, replace = [times], os.replace

    def refuse(*paths):
        left[0] -= 1
        if left[0] >= 0:
            raise PermissionError(13, "in use")
        replace(*paths)

    monkeypatch.setattr(os, "replace", refuse)
    monkeypatch.setattr(output_files, "_RENAME_PAUSES", [0] * 3)


def test_a_refused_rename_is_tried_again(writer, monkeypatch):
    write, name, _ = writer
    refusing(monkeypatch, 2)
    write().ok()
    assert name.stat().st_size and not list(Path().glob("*.partial*"))


def test_finished_work_is_never_deleted(monkeypatch):
    refusing(monkeypatch, 100)
    with pytest.raises(OutputError, match="is kept in"):
        output_files.write_bytes("out", b"work")
    Path("out.1.partial").write_bytes(b"wo")
    partials.remove_leftovers(Path(), "out")
    assert [path.read_bytes() for path in Path().glob("*.partial")] == [b"work"]


def test_a_read_only_file_and_a_folder_are_refused_and_a_long_name_is_not():
    Path("out").touch(0o444)
    with pytest.raises(OutputError, match="read-only"):
        output_files.write_bytes("out", b"new")
    with pytest.raises(OutputError, match="directory"):
        output_files.write_bytes(".", b"new")
    output_files.write_bytes("é" * 127, b"new")
    assert Path("é" * 127).read_bytes() == b"new"


def python(code, **streams):
    start = "import os, sys; from pycaffe_lite.formats import output_files\n"
    return subprocess.run([sys.executable, "-c", start + code], **streams)


@posix
def test_standard_output_that_a_shell_opened_to_append():
    Path("all").write_text("first ")
    with Path("all").open("a") as out:
        python("output_files.write_bytes('/dev/stdout', b'second')", stdout=out, check=True)
    assert Path("all").read_text() == "first second"


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1"])
def test_a_signal_leaves_no_partial(name):
    number = int(getattr(signal, name))
    Path("out").write_text("old")
    code = f"with output_files.replacing('out'): os.kill(os.getpid(), {number})"
    assert python(code, capture_output=True).returncode == -number
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"out": "old"}


def test_a_lock_is_for_one_writer_and_leaves_nothing():
    with (
        locks.only_writer("db", "db", ""),
        locks.only_writer("other", "other", ""),
        pytest.raises(OutputError, match="another run is writing it"),
    ):
        locks.only_writer(Path.cwd() / "db", "it", "Wait.").__enter__()
    assert not list(Path().iterdir())
