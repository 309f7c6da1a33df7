"""What the layers would ask of a GPU. Here they take its branches, with the CPU's arithmetic."""

import contextlib
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from pycaffe_lite.runtime import machine, workers

from support import build_net, input_layer, randomize
from support.recorded import NAMES, run_case

# From the documentation of torch.use_deterministic_algorithms.
UNORDERED = (
    *("scatter_add", "index_add", "index_copy", "upsample_bilinear2d_backward", "put", "bincount"),
    *("avg_pool3d_backward", "max_pool3d_with_indices_backward", "_adaptive_avg_pool2d_backward"),
    *("grid_sampler_2d_backward", "reflection_pad2d_backward", "replication_pad2d_backward"),
)
GPU = torch.device("cuda", 0)


class Faults(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.found = set()

    def __torch_dispatch__(self, op, kinds, args=(), kwargs=None):
        name = op.overloadpacket.__name__.rstrip("_")
        if name in UNORDERED or (name == "cumsum" and args[0].is_floating_point()):
            self.found.add(name)
        if name == "avg_pool2d_backward" and any(args[4]) and not args[1].is_contiguous():
            self.found.add("CUDA leaves out the pad of an average with channels last")
        return op(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    "name",
    [
        n
        for n in NAMES
        if n.startswith(("layers", "fork", "segmentation", "edges", "detection", "ocr"))
    ],
)
def test_each_layer_gives_caffes_log_with_kernels_that_repeat(name, cli, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    with Faults() as faults:
        run_case(name, cli)
    assert not faults.found


RARE_LAYERS = {
    "interp": ('type: "Interp" interp_param { height: 9 width: 4 }', []),
    "stochastic": ('type: "Pooling" pooling_param { pool: STOCHASTIC kernel_size: 3 }', []),
    "overhang": ('type: "Pooling" pooling_param { kernel_size: 3 pad: 2 stride: 2 }', []),
    "average": ('type: "Pooling" pooling_param { pool: AVE kernel_size: 3 pad: 1 }', []),
    "within": ('type: "LRN" lrn_param { norm_region: WITHIN_CHANNEL local_size: 3 }', []),
    "reindex": ('type: "BatchReindex" bottom: "more"', [1, 0, 1, 1]),
    "filter": ('type: "Filter" bottom: "more"', [0, 1]),
    "regions": (
        'type: "ROIPooling" bottom: "more" roi_pooling_param { pooled_h: 2 pooled_w: 2 }',
        [[0, 0, 0, 4, 4], [0, 1, 1, 5, 5], [1, 0, 2, 3, 5]],
    ),
}


@pytest.mark.parametrize("name", RARE_LAYERS)
def test_both_branches_agree_after_a_layer_that_puts_channels_last(name, monkeypatch):
    options, more = RARE_LAYERS[name]
    more = torch.tensor(more or [0], dtype=torch.float32)

    def passes():
        net = build_net(f"""force_backward: true {input_layer(x=(2, 3, 6, 6), more=more.shape)}
            layer {{ name: "lrn" type: "LRN" bottom: "x" top: "lrn" }}
            layer {{ name: "it" bottom: "lrn" top: "y" {options} }}""")
        x, y = net.blobs["x"], net.blobs["y"]
        randomize([x], "data")
        x.data, net.blobs["more"].data = x.data.abs(), more
        net.forward()
        randomize([y], "diff")
        net.backward()
        assert x.diff.any()
        return y.data, x.diff

    on_the_cpu = passes()
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    with Faults() as faults:
        torch.testing.assert_close(passes(), on_the_cpu)
    assert not faults.found


@pytest.fixture
def precisions(monkeypatch):
    if not hasattr(torch.backends, "fp32_precision"):
        pytest.skip("needs PyTorch 2.9")
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    backends = torch.backends
    cudnn = backends.cudnn
    parts = (backends, backends.cuda.matmul, cudnn.conv, backends.mkldnn.matmul, cudnn.rnn)
    before = [part.fp32_precision for part in parts]
    yield lambda: [part.fp32_precision for part in parts[1:]]
    for part, value in zip(parts, before, strict=True):
        part.fp32_precision = value


@pytest.mark.parametrize("owner", [torch.backends, torch.backends.cuda.matmul])
@pytest.mark.parametrize("value", ["ieee", "tf32"])
def test_a_programs_own_precision_is_set_aside_and_given_back(precisions, owner, value):
    owner.fp32_precision = value
    before = precisions()
    with machine.tuned_for(GPU):
        assert precisions()[:2] == ["ieee", "ieee"]
        assert torch.backends.cudnn.deterministic
    with machine.tuned_for(GPU, machine.Tuning(precision="tf32")):
        assert precisions()[:2] == ["tf32", "tf32"]
    with machine.tuned_for(torch.device("cpu")):
        assert precisions()[2] == "ieee"
    assert precisions() == before
    assert not torch.backends.cudnn.deterministic


def test_runs_may_end_in_any_order():
    first, second = (
        machine.tuned_for(torch.device("cpu"), machine.Tuning(engine="native")) for _ in range(2)
    )
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert not torch.backends.mkldnn.enabled
    assert torch.backends.mkldnn.enabled


@pytest.mark.parametrize(
    ("has_nccl", "others_gpu", "uses_nccl"),
    [(True, b"another", True), (False, b"another", False), (True, b"", False), (True, None, False)],
    ids=["a GPU each", "no NCCL here", "no NCCL there", "one GPU for both"],
)
def test_nccl_has_a_timeout_and_gloo_stands_in(monkeypatch, has_nccl, others_gpu, uses_nccl):
    monkeypatch.setattr(workers.dist, "is_nccl_available", lambda: has_nccl)
    monkeypatch.setattr(workers.dist, "new_group", SimpleNamespace)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(uuid="u"))
    pair = SimpleNamespace(gather=lambda own: [own, own if others_gpu is None else others_gpu])
    group = workers._nccl_group(pair, GPU)
    if uses_nccl:
        assert group.backend == "nccl"
        assert group.timeout.total_seconds() <= 600
    else:
        assert group is None
