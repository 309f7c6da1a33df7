"""Score trained weights on a net's TEST phase."""

from __future__ import annotations

from collections.abc import Sequence

from pycaffe_lite import glog
from pycaffe_lite.core.plugins import load_plugins
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import paths
from pycaffe_lite.formats.definitions import model_and_weights
from pycaffe_lite.formats.moves import Data
from pycaffe_lite.net import data_lint
from pycaffe_lite.net.scores import MeanScores, values_by_name
from pycaffe_lite.runtime.arguments import File, Files, file_list, stage_list
from pycaffe_lite.runtime.machine import Tuning
from pycaffe_lite.runtime.net_choice import NetChoice
from pycaffe_lite.solver.listeners.caffe_log import log_classes


@paths.following_data
def evaluate(
    model: File | None = None,
    weights: Files = (),
    *,
    iterations: int = 50,
    gpu: int | str | None = None,
    stage: str | Sequence[str] = (),
    level: int = 0,
    seed: int | None = None,
    dialect: str | None = None,
    plugins: Sequence[str] = (),
    data: Data = (),
    engine: str = "onednn",
    threads: int | None = None,
    precision: str = "float32",
) -> dict[str, list[float]]:
    """Score trained weights on a net's TEST phase, as `pycaffe-lite test` does.

    Caffe's log goes to standard error, through the logger named "pycaffe_lite".

    Args:
        model: A net prototxt that has data layers in its TEST phase. Or a caffemodel, which holds
            its training net; by default the first of `weights`.
        weights: Weight files, as a list or with commas. Later files win.
        iterations: How many batches to run, from the first record on.
        gpu: The number of a GPU. By default the CPU is used, as it is if PyTorch finds no GPU.
        stage: Stages to add to the net's state, as a list or with commas.
        level: The net's level.
        seed: For layers that draw random numbers. By default one is picked and logged.
        dialect: The fork to follow where forks give one name different meanings. By default the
            net's fields decide.
        plugins: Modules or `.py` files that add layer types.
        data: Where the recipe's files are now: "OLD=NEW" replaces the start of its paths, and a
            folder is searched for their ends. One of these, or a list.
        engine: On the CPU, "onednn" for the tuned kernels or "native" for PyTorch's plain ones.
        threads: CPU threads. By default one for each core.
        precision: Of convolutions and inner products: "float32", "tf32" (on a GPU) or "bfloat16".

    Returns:
        Each output's mean over the batches, by blob name: a list with one value for each element.
        For the output of DetectionEvaluate, the one value is the mean average precision.

    Raises:
        DefinitionError: The net or an argument cannot be read or run.
        DataError: A database, list, mean file or label cannot be used.
        WeightsError: A weight file is damaged, or does not fit the net.

    Example:
        >>> means = pycaffe_lite.evaluate("net.prototxt", "trained.caffemodel", iterations=2)
        >>> sorted(means), len(means["accuracy"])
        (['accuracy', 'loss'], 1)
    """
    if iterations < 1:
        raise DefinitionError(f"iterations is {iterations}. It must be at least 1.")
    load_plugins(plugins)
    model, weights = model_and_weights(model, file_list(weights))
    if not weights:
        raise DefinitionError("no weights were given. Name them with --weights.")
    choice = NetChoice(
        model=model,
        weights=weights,
        stages=stage_list(stage),
        level=level,
        gpu=gpu,
        seed=seed,
        dialect=dialect,
        tuning=Tuning(engine=engine, threads=threads, precision=precision),
    )
    with choice.running() as net:
        data_lint.warn(net.nodes, iterations, "--iterations")
        glog.caffe("caffe.cpp:290", f"Running for {iterations} iterations.")
        means = MeanScores(net)
        for batch in range(iterations):
            means.run_pass()
            for score in means.latest:
                value = glog.number(score.value)
                glog.caffe("caffe.cpp:313", f"Batch {batch}, {score.name} = {value}")
    glog.caffe("caffe.cpp:318", f"Loss: {glog.number(means.loss)}")
    scores = means.scores
    for score in scores:
        if score.classes is not None:
            log_classes(score, shown=True)
            glog.note(
                f'{score.name} is the mean average precision, by ap_version "Integral". For '
                "another, train with `max_iter: 0`."
            )
        glog.caffe("caffe.cpp:330", str(score))
    return values_by_name(scores)
