"""Short runs of one layer on arrays, or of one source."""

from pathlib import Path

import numpy as np
import torch

from support import TRAIN, build_net, losses, one_layer, write_recipe


def through(kind, options, *bottoms, tops=1, dy=None, params=(), passes=1):
    """The node after its passes. `dy` is the first top's diff, where it is no loss."""
    shapes = {name: np.shape(x) for name, x in zip("abcde", bottoms, strict=False)}
    net = one_layer(kind, options, list("yz")[:tops], **shapes)
    node = net.nodes[-1]
    given = [*zip(node.bottom, bottoms, strict=True), *zip(node.layer.params, params, strict=False)]
    for blob, values in given:
        blob.data = torch.tensor(np.asarray(values, np.float32))
    for _ in range(passes):
        net.forward()
    if dy is not None:
        node.top[0].diff = torch.tensor(np.asarray(dy, np.float32))
    net.backward()
    return node


def agrees(tensor, wanted, tolerance=2e-5):
    wanted = np.reshape(wanted, tensor.shape)
    np.testing.assert_allclose(tensor.numpy(), wanted, rtol=tolerance, atol=tolerance)


def slopes(function, x, step=1e-6):
    """The gradient of a function of an array, by central differences."""
    moves = step * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([function(x + d) - function(x - d) for d in moves], x.shape) / (2 * step)


def batches_of(text, count, phase="TRAIN"):
    """The tops of the net's first layer, in each of so many passes."""
    with build_net(text, phase) as net:
        return [
            [blob.data.numpy().copy() for blob in net.nodes[0].top]
            for _ in range(count)
            if net.forward() is not None
        ]


def assert_source_resumes(cli, text, stop=3, end=6, **fields):
    """Returns the logs of the whole run and of the resumed one."""
    write_recipe(text, max_iter=end, snapshot=stop, snapshot_prefix='"run"', display=1, **fields)
    whole = cli(*TRAIN).ok()
    rest = cli(*TRAIN, "--snapshot", f"run_iter_{stop}.solverstate", "--snapshot_prefix", "b").ok()
    assert losses(rest) == losses(whole)[stop:] and len(set(losses(rest))) > 1
    first, second = (Path(f"{name}_iter_{end}.caffemodel") for name in ("run", "b"))
    assert first.read_bytes() == second.read_bytes()
    return whole, rest
