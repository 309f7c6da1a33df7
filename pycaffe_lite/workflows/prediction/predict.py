"""Label images with a trained net."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Unpack

from pycaffe_lite import glog
from pycaffe_lite.errors import DataError, DefinitionError, OutputError, one_line
from pycaffe_lite.formats import output_files, own_inputs
from pycaffe_lite.formats.paths import following_data
from pycaffe_lite.layer_types.forks.ssd import Detector
from pycaffe_lite.net.layer_probe import traits_of
from pycaffe_lite.runtime.arguments import File, Files, stage_list
from pycaffe_lite.workflows.prediction import (
    batching,
    class_names,
    image_files,
    result_files,
    results,
)
from pycaffe_lite.workflows.prediction.batching import Batch
from pycaffe_lite.workflows.prediction.model import Model, ModelOptions, opened
from pycaffe_lite.workflows.prediction.results import Prediction


@dataclass(frozen=True)
class PredictResult:
    """What `predict` returns.

    Attributes:
        predictions: One `Prediction` for each image that could be read, in order. It is empty if
            they went to `output` or to `each`, so that memory does not grow with the images.
        count: The number of images that were read.
        unreadable: For each other image, why it was not.
        preprocessing: What was done to the images, in words.

    Example:
        >>> images = ["photo.png", "absent.png"]
        >>> result = pycaffe_lite.predict("net.prototxt", "trained.caffemodel", images)
        >>> result.count, list(result.unreadable)
        (1, ['absent.png'])
    """

    predictions: list[Prediction]
    count: int
    unreadable: dict[str, str]
    preprocessing: str


@following_data
def predict(
    model: File | None,
    weights: Files,
    images: File | Sequence[File],
    *,
    labels: File | None = None,
    top: int = 5,
    threshold: float = 0.5,
    blob: str | None = None,
    blobs: str | Sequence[str] = (),
    output: File | None = None,
    draw: File | None = None,
    each: Callable[[Prediction], object] | None = None,
    **options: Unpack[ModelOptions],
) -> PredictResult:
    """Label images, find objects in them or compute their features, as `pycaffe-lite predict` does.

    Images are prepared as the net's data layer prepared its records. A deploy net has none, and
    needs `mean`, `scale` or `rgb`. One line of the log states the result.

    Args:
        model: A training or a deploy prototxt. With None, the net is read from the caffemodel.
        weights: Weight files, of which later ones win.
        images: Image files, folders of them, or .txt files that list them.
        labels: A text file with the classes' names. Without it, a label is the class's number.
        top: How many classes to give for each image.
        threshold: The least score of a detector's boxes.
        blob: The blob with the class scores. By default the last that a Softmax or a loss marks.
        blobs: Blobs to give for each image in place of classes, such as features.
        output: A .csv file for each image's best class, or for its boxes. Or an .npz file for the
            arrays of `Prediction.blobs`, with the images' paths in "files".
        draw: A folder for copies of the images with their boxes or their class drawn in.
        each: Called with each `Prediction`, as soon as it is made.
        **options: `mean` (one value, one for each channel, an image, or a .binaryproto or .npy
            file), `scale` (the factor after the mean is subtracted from pixels of 0 to 255), `rgb`
            (the net takes RGB, not BGR), `resize` (height and width before the centre crop, or the
            shorter side), `input_shape`, `batch_size`, `gpu`, `threads`, `stage`, `level`,
            `dialect`, `plugins` and `data` (as for `train`).

    Returns:
        The predictions, and the images that could not be read. Those do not stop the rest.

    Raises:
        DefinitionError: The net or an argument cannot be used, or the preprocessing is not known.
        DataError: A list, folder, mean or file of names cannot be used.
        WeightsError: The weights do not fit the net, or leave a layer without any.
        OutputError: An output cannot be written, or would replace an input.

    Example:
        >>> result = pycaffe_lite.predict(
        ...     "deploy.prototxt", "trained.caffemodel", "photo.png", mean=73, scale=0.011, top=3
        ... )
        >>> len(result.predictions[0].found), result.preprocessing
        (3, 'gray from 0 to 255, resized to 28 x 28, minus 73, times 0.011 (from --mean, --scale)')
    """
    wanted = list(filter(None, stage_list(blobs)))
    suffix = None if output is None else Path(output).suffix.lower()
    if suffix not in (None, "", ".csv", ".npz"):
        raise OutputError(f"cannot write {output}: its suffix must be .csv or .npz.")
    if top < 1:
        raise DefinitionError(f"top is {top}. It must be at least 1.")
    if wanted and suffix in ("", ".csv"):
        raise OutputError(f"cannot write blobs to {output}. Name a file that ends in .npz.")
    if result_files.FILES in wanted:
        raise DefinitionError(f'"{result_files.FILES}" is the key of the paths, and no blob\'s.')
    given = [images] if isinstance(images, str | os.PathLike) else images
    kept: list[Prediction] = []
    unreadable: dict[str, str] = {}
    with own_inputs.protected_from(output), ExitStack() as stack:
        paths = image_files.named_by([os.fspath(path) for path in given])
        file = stack.enter_context(output_files.replacing(os.fspath(output))) if output else None
        net = stack.enter_context(opened(model, weights, options, head=blob, blobs=wanted))
        preparation = net.preparation()
        read = _Reader(net, labels, top, threshold, wanted, is_for_arrays=suffix == ".npz")
        if not read.finds and (draw or not (wanted or suffix == ".npz" or each is None)):
            raise DefinitionError(
                f"{net.definition.place}: the net gives no class for a whole image, and no boxes. "
                f"For its outputs ({', '.join(map(one_line, net.draft.outputs))}) or any --blobs, "
                "give --output FILE.npz."
            )
        scores = f" Scores: {net.head}." * read.finds
        glog.note(f"Preprocessing: {preparation}.{scores}")
        sinks: list[result_files.Sink] = [each] if each else [] if file else [kept.append]
        if file:
            is_table = suffix != ".npz"
            writer = (
                result_files.table(file, net.detects) if is_table else result_files.arrays(file)
            )
            sinks.append(stack.enter_context(writer))
        if draw is not None:
            sinks.append(result_files.Drawings(Path(draw), paths))
        items, count = (batching.of_file(preparation, path) for path in paths), 0
        with batching.progress(len(paths), "images") as advance:
            for batch in batching.batches(items, preparation, net.batch_size, unreadable):
                for prediction in read(batch):
                    with glog.terminal.making_room():
                        for sink in sinks:
                            sink(prediction)
                count += len(batch.samples)
                advance(len(batch.samples))
        if file and not count:  # An earlier file is worth more than an empty one.
            raise DataError(f"no image could be read, so {output} is not written.")
    return PredictResult(kept, count, unreadable, str(preparation))


class _Reader:
    """Runs a batch, and reads each image's prediction from the net's outputs."""

    def __init__(
        self,
        net: Model,
        labels: File | None,
        top: int,
        threshold: float,
        blobs: Sequence[str],
        is_for_arrays: bool,
    ) -> None:
        self._net, self._top, self._threshold, self._blobs = net, top, threshold, blobs
        path, head = None if labels is None else os.fspath(labels), net.head
        # Where nothing shows that the output holds classes, an array of it is given as it is.
        self.finds = head is not None and not (head.is_guess and is_for_arrays)
        if net.detects:
            if is_for_arrays:
                raise OutputError("boxes go into a .csv file. For an .npz file, name --blobs.")
            kind = traits_of(net.head_layer)
            assert issubclass(kind, Detector)
            self._names = class_names.read(path, *kind.classes_in(net.head_layer))
        elif self.finds:
            count, places = net.class_count()
            self.finds = count > 1 and places == 1
            self._names = class_names.read(path, count) if self.finds else []
        if self.finds:
            net.warn_of_guess()

    def __call__(self, batch: Batch) -> Iterator[Prediction]:
        net, samples = self._net, batch.samples
        outputs = net.run({net.blob: batch.values})
        found: Iterator[Prediction]
        if net.head is None or not self.finds:
            found = (Prediction(sample.name, []) for sample in samples)
        elif net.detects:
            found = results.boxes(outputs[net.head.blob], samples, self._names, self._threshold)
        else:
            scores = outputs[net.head.blob]
            results.require_finite(scores, [sample.name for sample in samples], net.title)
            found = results.classes(net.head, scores, samples, self._names, self._top)
        asked = {name: outputs[name] for name in self._blobs or (() if self.finds else outputs)}
        for index, prediction in enumerate(found):
            yield replace(prediction, blobs=results.rows_of(asked, index)) if asked else prediction
