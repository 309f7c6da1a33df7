"""The recorded cases: see conformance/README.md."""

import pytest
import torch

from support import CASES, assert_same_log
from support.recorded import NAMES, run_case

OF_CAFFE_1_0 = ("core/", "data/", "layers/", "net/", "solver/")


def test_the_cases_are_present():
    assert {"core/lenet", "solver/adam"} <= set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_case(name, cli):
    log = run_case(name, cli)
    expected = CASES / name / "expected.log"
    if expected.exists() and name.startswith(OF_CAFFE_1_0):  # A fork has other source tags.
        assert_same_log(expected.read_text(), log)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", NAMES)
def test_case_on_a_gpu(name, cli):
    log = run_case(name, cli, "--gpu", "0")
    assert "Use CPU." not in log
