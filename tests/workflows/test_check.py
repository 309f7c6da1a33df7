"""`check`, which reads a net without running it."""

import re

import pytest

from conformance import run as conformance
from support import CASES, ROOT, SMALL_NET, TRAIN, copy_case, write_recipe
from support.checking import check


def test_the_table(cli):
    write_recipe()
    out = check(cli)
    assert re.search(rf"conv +Convolution +conv \(4 x 3 x 3 x 3\) +57 +{2 * 108 * 18:,}\n", out)
    assert re.search(rf"Total +{57 + 7 + 1 + 84} +{2 * 108 * 18 + 2 * 12 * 27:,}\n", out)
    assert "warning" not in out


@pytest.mark.parametrize("with_data", [False, True])
def test_every_recorded_case_is_supported_with_and_without_its_data(
    cli, monkeypatch, folder, with_data
):
    cases = [log.parent for log in CASES.glob("*/*/expected.log")]
    verdicts = []
    for case in (case for case in cases if not (case / "args").exists()):
        (own := folder / case.parent.name / case.name).mkdir(parents=True)
        monkeypatch.chdir(own)
        conformance.copy_writable(case, own)
        if with_data:
            conformance.copy_writable(conformance.HERE / "data", own / "data")
        verdicts.append(check(cli, "solver.prototxt").splitlines()[-1])
    assert len(verdicts) > 50
    assert any("absent data" in verdict for verdict in verdicts) != with_data


def test_absent_data_is_named_in_the_verdict(cli):
    out = check(cli, ROOT / "models/lenet/net.prototxt")
    assert "note:" in out
    assert "data (?), label (64)" in out
    assert out.endswith("supported. Not checked: absent data, the shapes marked ?.\n")
    copy_case("core/lenet")
    out = check(cli)
    assert "data (32 x 1 x 28 x 28)" in out
    assert out.endswith("net.prototxt: supported.\n")


def test_shapes_that_the_definition_states_need_no_data(cli):
    write_recipe("""layer { type: "ImageData" top: "a" top: "b" transform_param { crop_size: 7 }
      image_data_param { source: "absent" batch_size: 2 } }""")
    assert "a (2 x 3 x 7 x 7)" in check(cli)


def test_everything_unsupported_is_listed_at_once(cli):
    write_recipe(
        'layer { name: "a" type: "Convolutoin" }\n'
        'layer { name: "b" type: "ReLU" relu_param { negative_slop: 1 } }\n'
        'layer { name: "c" type: "TRT"\n trt_param { } }\n'
        'layer { name: "d" type: "TRT" }\n',
        momentun=1,
    )
    out = check(cli, "solver.prototxt", status=1)
    for pattern in (
        r'solver.prototxt:9: .*"momentum"',
        r'net.prototxt:1: .*Did you mean "Convolution"',
        r'net.prototxt:2: .*"negative_slope"',
        r"net.prototxt:3: .*comes from NVCaffe.*also used on line 5",
        r"net.prototxt:4: .*trt_param.*comes from NVCaffe",
    ):
        assert re.search(pattern, out)


@pytest.mark.parametrize(
    "name",
    [
        *("crop_too_large", "eltwise_shapes", "shared_shapes", "top_written_twice"),
        *("unclosed_brace", "unknown_bottom", "unknown_filler", "unknown_lr_policy"),
    ],
)
def test_what_train_refuses(name, cli):
    copy_case(f"refusals/{name}")
    assert cli(*TRAIN).refusal() in check(cli, "solver.prototxt", status=1)
    check(cli, status=int(name != "unknown_lr_policy"))


@pytest.mark.parametrize(
    ("kinds", "spoiled"),
    [
        ("TanH Dropout", True),
        ("Sigmoid Scale", True),
        ("ReLU BatchNorm", True),
        ("BNLL", True),
        ("Power", True),
        ("ReLU Dropout", False),
        ("BatchNorm Scale ReLU", False),
        ("PReLU Dropout", False),
        ("TanH ReLU", False),
    ],
)
def test_in_place_layers_that_spoil_a_gradient(kinds, spoiled, cli):
    chain = "".join(
        f'layer {{ type: "{kind}" bottom: "fc" top: "fc" }}\n' for kind in kinds.split()
    )
    write_recipe(SMALL_NET.replace('layer { name: "loss"', chain + 'layer { name: "loss"'))
    for text in (check(cli), cli(*TRAIN).ok()):
        assert text.count("The gradient is then false") == spoiled


def test_spoiling_through_a_view(cli):
    chain = """layer { name: "squash" type: "TanH" bottom: "fc" top: "a" }
      layer { type: "Flatten" bottom: "a" top: "b" } layer { type: "Dropout" bottom: "b" top: "b" }
      layer { name: "loss" type: "EuclideanLoss" bottom: "b" bottom: "goal" }"""
    write_recipe(SMALL_NET[: SMALL_NET.index('layer { name: "loss"')] + chain)
    assert 'overwrites what layer "squash" reads' in check(cli)


def test_weights_left_at_zero(cli):
    write_recipe(snapshot=3)
    cli(*TRAIN).ok()
    write_recipe(SMALL_NET.replace('weight_filler { type: "xavier" }', ""))
    warning = 'layer "conv" (Convolution): it has no weight_filler'
    assert warning in check(cli)
    assert warning in cli(*TRAIN).ok()
    assert warning not in cli(*TRAIN, "--weights", "run_iter_3.caffemodel").ok()
