"""`load_module`: from Caffe's files to a CaffeModule."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from pycaffe_lite import glog
from pycaffe_lite.export import preprocessing, trained_net
from pycaffe_lite.export.module import CaffeModule
from pycaffe_lite.export.trained_net import InputShape
from pycaffe_lite.formats import paths
from pycaffe_lite.formats.moves import Data
from pycaffe_lite.runtime.arguments import File, Files, stage_list


@paths.following_data
def load_module(
    model: File | None = None,
    weights: Files = (),
    *,
    input_shape: InputShape = None,
    outputs: str | Sequence[str] = (),
    softmax: bool = False,
    expose_hidden: bool = False,
    stage: str | Sequence[str] = (),
    level: int = 0,
    dialect: str | None = None,
    plugins: Sequence[str] = (),
    data: Data = (),
    new_layers: str | Sequence[str] = (),
) -> CaffeModule:
    """Make a PyTorch module of a net, with inputs in place of its data layers.

    Args:
        model: The net's prototxt, for training or deploying. Or a caffemodel, which holds its net;
            by default the first of `weights`.
        weights: Weight files, of which later ones win. A layer that they do not cover starts
            from its fillers, by PyTorch's seed, with a warning.
        input_shape: The shape of the first input, or shapes by blob name.
        outputs: The blobs to return. By default, the net's results and its losses' predictions.
            If one is a loss, or is otherwise made from labels, those are further inputs.
        softmax: Put a Softmax in place of each softmax loss. The last one's top is "prob".
        expose_hidden: Make the states of LSTM and RNN layers inputs and outputs.
        stage: The net's stages.
        level: The net's level.
        dialect: The fork to follow where forks disagree. By default, what the files show.
        plugins: Modules or .py files that add layer types.
        data: Where the recipe's files are now: "OLD=NEW" replaces the start of its paths, and a
            folder is searched for their ends. One of these, or a list.
        new_layers: Layers that are to start from their fillers although the files hold unused
            weights that fit them, as a head does that is renamed to be trained anew.

    Returns:
        The module, in eval mode.

    Raises:
        DefinitionError: The net cannot be read or built, or the shape of an input is not known.
        WeightsError: The files do not fit the net or are not finite, or they hold a layer's
            weights under another name.

    Example:
        >>> model = pycaffe_lite.load_module("deploy.prototxt", "trained.caffemodel")
        >>> model(torch.zeros(5, 1, 28, 28)).shape
        torch.Size([5, 10])
    """
    with glog.only_our_remarks():
        loaded = trained_net.load(
            model,
            weights,
            input_shape=input_shape,
            outputs=outputs,
            softmax=softmax,
            expose_hidden=expose_hidden,
            stage=stage,
            level=level,
            seed=int(torch.randint(2**31, ())),
            dialect=dialect,
            plugins=plugins,
            new_layers=stage_list(new_layers),
        )
        preprocessing.warn_of_the_rest(loaded.data_layers, None)
        module = CaffeModule(loaded.draft, loaded.net, training=loaded.training)
    module.loss_weights.update(loaded.loss_weights)
    return module
