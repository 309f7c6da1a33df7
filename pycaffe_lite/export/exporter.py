"""Export a net and its weights to one file, and verify that file before it appears."""

from __future__ import annotations

import math
import os
import shutil
from collections.abc import Container, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from pycaffe_lite import glog
from pycaffe_lite.errors import CaffeError, DefinitionError, OutputError, printable
from pycaffe_lite.export import axes, preprocessing, trained_net, trial_inputs
from pycaffe_lite.export.conversion import Conversion
from pycaffe_lite.export.onnx.target import OnnxTarget
from pycaffe_lite.export.plan import Plan
from pycaffe_lite.export.preprocessing import Mean
from pycaffe_lite.export.program_target import ProgramTarget
from pycaffe_lite.export.pytorch.source_target import SourceTarget
from pycaffe_lite.export.target import Target, WeightsTarget
from pycaffe_lite.export.trained_net import InputShape
from pycaffe_lite.formats import output_files, own_inputs, paths, text_dump
from pycaffe_lite.formats.moves import Data
from pycaffe_lite.net.weights import SUFFIXES
from pycaffe_lite.runtime.arguments import File, Files

TARGETS: dict[str, type[Target]] = {".py": SourceTarget, ".onnx": OnnxTarget, ".pt2": ProgramTarget}
TARGETS |= dict.fromkeys(SUFFIXES, WeightsTarget)


@dataclass(frozen=True)
class ExportResult:
    """What `export_model` wrote.

    Attributes:
        inputs: Shapes by blob name. An axis that may have any size holds its name, such as "batch".
        outputs: The same for the outputs. None stands for any other size that varies.
        difference: The largest difference from our forward pass. None if it was not verified.
        relative_difference: That difference as a share of its output's range.

    Example:
        >>> result = pycaffe_lite.export_model("deploy.prototxt", "trained.caffemodel", "net.npz")
        >>> result.inputs, result.relative_difference < 1e-3
        ({'data': ('batch', 1, 28, 28)}, True)
    """

    inputs: dict[str, tuple[int | str | None, ...]]
    outputs: dict[str, tuple[int | str | None, ...]]
    difference: float | None
    relative_difference: float | None


@paths.following_data
def export_model(
    model: File | None,
    weights: Files,
    output: File | None = None,
    *,
    input_shape: InputShape = None,
    outputs: str | Sequence[str] = (),
    expose_hidden: bool = False,
    softmax: bool = False,
    dynamic_size: bool = False,
    fold: bool = False,
    transform: bool = False,
    channel_swap: Sequence[int] = (),
    raw_scale: float = 1,
    mean: Mean = None,
    scale: float | None = None,
    deploy: File | None = None,
    verify: bool = True,
    tolerance: float = 1e-3,
    stage: str | Sequence[str] = (),
    level: int = 0,
    dialect: str | None = None,
    plugins: Sequence[str] = (),
    data: Data = (),
) -> ExportResult:
    """Export a net and its weights, as `pycaffe-lite export` does.

    Args:
        model: The net's prototxt, for training or deploying. Or a caffemodel, which holds its net;
            None stands for the first of `weights`.
        weights: Weight files, of which later ones win. Together they must cover every layer.
        output: The file to write. Its suffix picks the format: .py, .onnx, .pt2, .safetensors,
            .npz, .caffemodel or .h5. It may be left out if `deploy` is given, and the weights too.
        input_shape: The shape of the first input, or shapes by blob name.
        outputs: The blobs to return. By default, the net's results and its losses' predictions.
            In .onnx, that of the last layer then comes first.
        expose_hidden: Make the states of LSTM and RNN layers inputs and outputs.
        softmax: Put a Softmax in the place of each softmax loss.
        dynamic_size: Leave the height and the width of the inputs free, in .onnx and .pt2. A
            fully convolutional net gets that in .onnx anyway, unless `input_shape` is given.
        fold: Merge BatchNorm, Scale and Bias into the layer before them.
        transform: Take `mean` and `scale` from the data layer, where they are not given.
        channel_swap: The channels of the first input in the net's order, such as (2, 1, 0). With
            the next three, it builds `(x[:, channel_swap] * raw_scale - mean) * scale` in.
        raw_scale: The factor before the mean is subtracted, such as 255.
        mean: One value, one for each channel, an image, or a .binaryproto or .npy file.
        scale: The factor after the mean is subtracted.
        deploy: A file for the prototxt of the exported net.
        verify: Run the file, and compare it with our forward pass.
        tolerance: The difference allowed, as a share of an output's range.
        stage: The net's stages.
        level: The net's level.
        dialect: The fork to follow where forks disagree. By default, what the files show.
        plugins: Modules or .py files that add layer types.
        data: Where the recipe's files are now: "OLD=NEW" replaces the start of its paths, and a
            folder is searched for their ends. One of these, or a list.

    Returns:
        The shapes of the inputs and outputs, and the largest difference found.

    Raises:
        DefinitionError: The net or an option cannot be used.
        WeightsError: The files do not fit the net or leave a layer without weights; or the
            weights, or the outputs on random inputs, are not finite.
        OutputError: The file cannot be written, differs from our forward pass, or gives nothing
            to compare. After any error, the files that were there are as they were.

    Example:
        >>> pycaffe_lite.export_model("net.prototxt", "trained.caffemodel", "net.onnx").outputs
        {'scores': ('batch', 10)}
    """
    if not (output or deploy):
        raise OutputError("name a file to write with --output, or a prototxt with --deploy.")
    path = Path(output) if output else None
    if (kind := TARGETS.get(path.suffix.lower()) if path else WeightsTarget) is None:
        raise OutputError(f"cannot write {path}: its suffix must be one of {', '.join(TARGETS)}.")
    if not 0 <= tolerance < math.inf:
        raise DefinitionError(f"the tolerance must be 0 or more, and finite, not {tolerance:g}.")
    # A file's weights are looked for beside it, and so where a link leads.
    real = path and (Path(os.path.realpath(path)) if _leads_to_a_file(path) else path)
    companion = real and kind.companion(real)
    with (
        own_inputs.protected_from(path, deploy or None, companion),
        glog.only_our_remarks(),
        ExitStack() as published,
    ):
        # These come first, so that an output that cannot be written shows before the work.
        whole: set[Path | None] = set()
        text = published.enter_context(_one_of_several(Path(deploy), whole)) if deploy else None
        partial = published.enter_context(_one_of_several(path, whole)) if path else None
        loaded = trained_net.load(
            model,
            weights,
            input_shape=input_shape,
            outputs=outputs,
            expose_hidden=expose_hidden,
            stage=stage,
            level=level,
            seed=0,
            dialect=dialect,
            plugins=plugins,
            softmax=softmax,
            needs_weights=bool(path),
        )
        reference = Plan(loaded.net, loaded.draft.outputs)
        if kind.serves_opencv and not outputs:
            loaded.draft.outputs[:] = reference.last_output_first()
            reference = Plan(loaded.net, loaded.draft.outputs)
        raw = preprocessing.chosen(
            reference.declared,
            loaded.data_layers,
            transform=transform,
            order=channel_swap,
            raw_scale=raw_scale,
            mean=mean,
            scale=scale,
            any_size=dynamic_size,
        )
        conversion = Conversion(
            kind=kind,
            fold=fold,
            raw=raw,
            tolerance=tolerance,
            dynamic_size=dynamic_size,
            has_chosen_size=bool(input_shape),
        )
        target, worst = conversion.target(loaded), None
        if kind is WeightsTarget and (fold or raw) and not deploy:
            raise DefinitionError(
                f"folding and preprocessing change the layers, so {path} would not fit "
                f"{model or 'their own net'}. "
                "Name a file for the new prototxt with --deploy."
            )
        if not path and (fold or (raw and raw.mean is not None)):
            raise DefinitionError(
                f"folding and a mean change the weights, so the old ones would not fit {deploy}. "
                "Name a file for the new ones with --output."
            )
        if deploy and text:
            with output_files.failing_as(os.fspath(deploy)):
                text.write_bytes(f"{text_dump.dump(target.draft.definition().message)}\n".encode())
        if path and real and partial:
            kind.check_companion(real)
            # The writers go by the name of their file, and may write two.
            with output_files.scratch_folder(partial) as folder:
                staged = folder / (real if companion else path).name
                with _explaining(path, staged):
                    target.write(staged)
                    if verify:
                        worst = conversion.verify(target, staged, loaded)
                    else:
                        shapes = axes.trial_shapes(target.plan, target.free)[-1]
                        trial_inputs.try_inputs(reference, shapes, raw)
                if companion and (second := folder / companion.name).exists():
                    glog.note(f"The weights go into {companion}. Keep it beside {real}.")
                    _move(second, published.enter_context(output_files.replacing(companion)))
                _move(staged, partial)
        dims = axes.dims_of_values(target.plan, target.free)
        whole |= {text, partial}
    inputs, results = (
        {name: axes.stated(dims[value]) for name, value in each.items()}
        for each in (target.plan.inputs, target.plan.outputs)
    )
    absolute, share = (worst.absolute, worst.share) if worst else (None, None)
    return ExportResult(inputs, results, absolute, share)


@contextmanager
def _one_of_several(path: Path, whole: Container[Path | None]) -> Iterator[Path]:
    """If a file that goes before it cannot be published, this one is kept once it is `whole`."""
    with output_files.replacing(path) as partial:
        try:
            yield partial
        except OutputError:
            with output_files.keeping(partial) if partial in whole else nullcontext():
                raise


def _leads_to_a_file(path: Path) -> bool:
    """Whether it is a link to a plain file, or to where one will be."""
    return os.path.islink(path) and (os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113, PTH114


def _move(staged: Path, partial: Path) -> None:
    with suppress(OSError):  # Not every file system has permissions.
        shutil.copymode(partial, staged)
    shutil.move(staged, partial)


@contextmanager
def _explaining(path: Path, staged: Path) -> Iterator[None]:
    """torch.export, onnx and onnxruntime have many types of exceptions."""
    try:
        yield
    except CaffeError as error:
        text = str(error).replace(printable(str(staged)), str(path))
        raise type(error)(text) from error.__cause__
    except (OSError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise OutputError(f"cannot export to {path}: {type(error).__name__}: {cause}") from error
