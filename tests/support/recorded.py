"""The recorded cases of tests/conformance, and how to run one."""

import shlex

from conformance import run as conformance
from support import CASES, TRAIN, assert_same_log, copy_case

NAMES = sorted(
    path.parent.relative_to(CASES).as_posix() for path in CASES.glob("*/*/solver.prototxt")
)
_OF_CAFFE_1_0 = ("core/", "data/", "layers/", "net/", "solver/")


def run_case(name, cli, *more):
    case = CASES / name
    copy_case(name)
    flags = shlex.split((case / "args").read_text()) if (case / "args").exists() else []
    result = cli(*TRAIN, *flags, *more)
    assert conformance.fault(case, result.status, result.log) is None
    return result.log


def check_case(name, cli):
    """For Caffe 1.0, every line and its source tag must agree too. A fork has other tags."""
    log, expected = run_case(name, cli), CASES / name / "expected.log"
    if expected.exists() and name.startswith(_OF_CAFFE_1_0):
        assert_same_log(expected.read_text(), log)
