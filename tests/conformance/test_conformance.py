"""The recorded cases: see conformance/README.md."""

import pytest
import torch

from support.recorded import NAMES, check_case, run_case


def test_the_cases_are_present():
    assert {"core/lenet", "solver/adam"} <= set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_case(name, cli):
    check_case(name, cli)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", NAMES)
def test_case_on_a_gpu(name, cli):
    log = run_case(name, cli, "--gpu", "0")
    assert "Use CPU." not in log
