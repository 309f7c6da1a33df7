"""Which names and paths stand for Caffe's programs, for Python, and for a shell."""

from __future__ import annotations

import os
import re
from pathlib import Path

PROGRAMS = (
    *("caffe", "compute_image_mean", "convert_imageset", "extract_features", "device_query"),
    *("upgrade_net_proto_binary", "upgrade_net_proto_text", "upgrade_solver_proto_text"),
    *("convert_cifar_data", "convert_mnist_data", "convert_mnist_siamese_data", "classification"),
    *("train_net", "finetune_net", "test_net", "net_speed_benchmark"),
    *("convert_annoset", "create_label_map", "get_image_size"),  # SSD's
)
# Those of Caffe's source tree. Where the project has a copy, that runs.
SCRIPTS = (
    *("draw_net.py", "parse_log.py", "parse_log.sh"),
    *("plot_training_log.py", "plot_training_log.py.example"),
)
PYTHON = re.compile(r"i?python(?:([23])(?:\.\d+)?)?")
SHELLS = ("sh", "bash", "dash")
OTHER_SHELLS = ("zsh", "ksh", "csh", "tcsh", "fish")
# They start the command that is among their arguments. It runs as well without the optional ones.
OPTIONAL = ("time", "ionice", "stdbuf", "unbuffer", "taskset", "numactl", "srun")
WRAPPERS = (
    *OPTIONAL,
    *("env", "nohup", "nice", "timeout", "setsid", "xargs", "sudo", "optirun", "command"),
)
BATCH_FILES = (".bat", ".cmd")
_BUILD_FOLDER = re.compile(r"\.?build.*|tools|bin|distribute")


def tool(path: str) -> str | None:
    """The name in `PROGRAMS` or `SCRIPTS` that a command stands for, if ours is to run."""
    *folders, name = Path(path).parts or [""]
    if name in SCRIPTS:
        is_caffes = not folders or folders[-1] in ("extra", "python")
        return name if is_caffes and not os.path.lexists(path) else None
    name = re.sub(r"(-d)?(\.bin|\.exe)?$", "", name)
    if name not in PROGRAMS:
        return None
    if "/" not in path:
        return name
    if not (start := first_line(path)):
        return None if os.path.isdir(path) else name  # noqa: PTH112 (Path raises for some names)
    # The project's own script is kept, and so is a program that only shares a name with Caffe's.
    is_caffes = name == "caffe" or _is_built(path)
    return name if is_caffes and not start.startswith(b"#!") else None


def is_forks_tool(path: str) -> bool:
    """A program that would have been built with Caffe, and is none of ours."""
    *folders, name = Path(path).parts or [""]
    is_built = bool(re.search(r"(^|/)\.?build\w*/(tools|examples)(/|$)", "/".join(folders)))
    return is_built and Path(name).suffix in ("", ".bin") and not tool(path)


def seems_present(path: str) -> bool:
    """For a script that checks on a tool before it starts it."""
    return Path(path).parent.name in ("tools", "bin") and tool(path) in PROGRAMS


def _is_built(path: str) -> bool:
    return any(map(_BUILD_FOLDER.fullmatch, Path(path).parts[-4:-1]))


def first_line(path: str) -> bytes:
    """Empty for all but a plain file, because reading would use up a pipe."""
    try:
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                return file.readline(256).removeprefix(b"\xef\xbb\xbf")
    except (OSError, ValueError):
        pass
    return b""


def interpreter(path: str) -> list[str]:
    """The program that a script asks for, without its folder, and that program's flags."""
    line = first_line(path)
    words = os.fsdecode(line[2:]).split() if line.startswith(b"#!") else []
    while words and (Path(words[0]).name == "env" or words[0] == "-S"):
        del words[0]
    name, *flags = [Path(words[0]).name, *words[1:]] if words else [""]
    by_suffix = {".sh": "sh", ".bash": "bash", ".py": "python"}.get(Path(path).suffix)
    # Authors who start a script with `sh` never notice a mistake in its first line.
    if by_suffix and not (name in (*SHELLS, *OTHER_SHELLS) or PYTHON.fullmatch(name)):
        return [by_suffix]
    return [name, *flags * "".join(flags).startswith("-")] if name else []


def is_shell_script(path: str) -> bool:
    """Of any kind, including those that `run` has to refuse."""
    is_asked = any(name in (*SHELLS, *OTHER_SHELLS) for name in interpreter(path)[:1])
    return (is_asked and not path.endswith(".py")) or path.lower().endswith(BATCH_FILES)
