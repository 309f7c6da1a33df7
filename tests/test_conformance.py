"""The recorded cases: see conformance/README.md."""

import shlex

import pytest
import torch
from conformance import run as conformance
from support import CASES, TRAIN, assert_same_log, copy_case

NAMES = sorted(
    path.parent.relative_to(CASES).as_posix() for path in CASES.glob("*/*/solver.prototxt")
)


def test_the_cases_are_present():
    assert {"core/lenet", "solver/adam"} <= set(NAMES)


def run_case(name, cli, *more):
    case = CASES / name
    copy_case(name)
    flags = shlex.split((case / "args").read_text()) if (case / "args").exists() else []
    result = cli(*TRAIN, *flags, *more)
    assert conformance.fault(case, result.status, result.log) is None
    return result.log


@pytest.mark.parametrize("name", NAMES)
def test_case(name, cli):
    log = run_case(name, cli)
    expected = CASES / name / "expected.log"
    if expected.exists() and not name.startswith("fork/"):  # The fork has other source tags.
        assert_same_log(expected.read_text(), log)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", NAMES)
def test_case_on_a_gpu(name, cli):
    log = run_case(name, cli, "--gpu", "0")
    assert "Use CPU." not in log
