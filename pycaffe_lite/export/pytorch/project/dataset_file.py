"""dataset.py: for each net, a function that gives the batches of its data layers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from pycaffe_lite.core.layer import Layer
from pycaffe_lite.data.sources import hdf5_rows, image_list
from pycaffe_lite.data.sources.db import databases, datum
from pycaffe_lite.data.transform import forced_color
from pycaffe_lite.errors import at
from pycaffe_lite.export.pytorch import helper_source, model_file
from pycaffe_lite.export.pytorch.code import not_emitted, only
from pycaffe_lite.export.pytorch.project.phases import Phase
from pycaffe_lite.export.pytorch.spelling import call, identifier, quoted, unless, wrapped
from pycaffe_lite.formats import blobs
from pycaffe_lite.formats.old_layers import TRANSFORM_FIELDS
from pycaffe_lite.layer_types.data import in_memory, readers

_HERE = "HERE = Path(__file__).resolve().parent"


def _path(path: str) -> str:
    return quoted(str(Path(path).absolute()))


class _Function:
    """The batches of one net. What its sources need beside the user's data goes into `folder`."""

    def __init__(self, phase: Phase, folder: Path) -> None:
        self._phase, self._folder = phase, folder
        self._taken = {"start", "workers", "transform", *helper_source.reserved_names()}
        self._statements: list[str] = []

    def text(self) -> str:
        sources = []
        for layer in (step.layer for step in self._phase.sources):
            self._name = identifier(layer.name, self._taken, "source")
            self._taken.add(self._name)
            with at(layer.description):
                sources.append(self._source(layer))
        end = sources[0] if len(sources) == 1 else call("joined", *sources)
        self._statements.append(f"return {end if sources else 'itertools.repeat([])'}")
        tops = ", ".join(value.name for value in self._phase.inputs) or "nothing"
        return "\n".join(
            [
                f"def {self._phase.name}_batches(start: int = 0, workers: int = 0)"
                " -> Iterator[list[Tensor]]:",
                f'    """{model_file.docstring([f"Batches of {tops}."])}"""',
                *(line for each in self._statements for line in wrapped(each, "    ")),
            ]
        )

    def _source(self, layer: Layer) -> str:
        if isinstance(layer, in_memory.DummyData):
            return call("dummy_batches", *_draws(layer))
        if type(layer) is readers.Data:
            made = self._database(layer)
        elif type(layer) is readers.ImageData:
            made = self._image_list(layer)
        elif type(layer) is readers.HDF5Data:
            paths = hdf5_rows.read_list(layer.definition.hdf5_data_param.source, layer.place.path)
            made = call("Hdf5Dataset", map(_path, paths), map(quoted, layer.definition.top))
        else:
            raise not_emitted("this source")
        self._statements.append(f"{self._name} = {made}")
        shuffle = getattr(layer.options_in(layer.definition), "shuffle", False) or None
        found = call("batches", self._name, layer.batch_size, "start", "workers", shuffle=shuffle)
        has_spare_label = isinstance(layer, readers.Data) and len(layer.definition.top) == 1
        return f"(batch[:1] for batch in {found})" if has_spare_label else found

    def _file(self, suffix: str) -> tuple[Path, str]:
        """A new one in the project, and its expression."""
        name = f"{self._phase.name}_{self._name}{suffix}"
        return self._folder / name, f"HERE / {quoted(name)}"

    def _transform(self, layer: Layer) -> str:
        options = layer.definition.transform_param
        only(options, *TRANSFORM_FIELDS, "mean_value", "force_color", "force_gray")
        mean: object = list(options.mean_value) or None
        if options.mean_file:
            path, expression = self._file("_mean.safetensors")
            model_file.write_arrays(path, {"mean": blobs.read_blob(options.mean_file).data[0]})
            mean = f'load_file({expression})["mean"]'
        made = call(
            "Transform",
            mean=mean,
            scale=unless(options.scale, 1.0),
            crop=options.crop_size or None,
            random_crop=bool(options.crop_size and layer.training) or None,
            mirror=options.mirror or None,
        )
        self._statements.append(f"transform = {made}")
        return "transform"

    def _database(self, layer: readers.Data) -> str:
        options, color = layer.options, forced_color(layer.definition.transform_param)
        unread = ("rand_skip", "force_encoded_color", "prefetch", *TRANSFORM_FIELDS)
        only(options, "source", "batch_size", "backend", "shuffle", *unread)
        with databases.Reader(options.source) as reader:
            kind = reader.backend
            is_encoded = datum.any_encoded(reader.some_entries(), options.source)
        decode = call("functools.partial", "decode_image", color=color)
        decode = "decode_image" if color is None else decode
        arguments = (_path(options.source), f"open_{kind}", f"{kind}_keys", self._transform(layer))
        return call("DatumDataset", *arguments, decode=decode if is_encoded else None)

    def _image_list(self, layer: readers.ImageData) -> str:
        options, find = layer.options, layer.image_finder()
        sizes = ("new_height", "new_width", "is_color", "root_folder")
        only(options, "source", "batch_size", "shuffle", "rand_skip", *sizes, *TRANSFORM_FIELDS)
        path, expression = self._file(".txt")
        with path.open("w", encoding="utf-8", errors="surrogateescape", newline="\n") as file:
            for name, label, *_ in image_list.read(options.source):
                file.write(f"{Path(find(options.root_folder + name)).absolute()} {label}\n")
        size = (options.new_width, options.new_height) if options.new_width else None
        color = unless(options.is_color, True)
        return call("ImageListDataset", expression, self._transform(layer), color=color, size=size)


def _draws(layer: in_memory.DummyData) -> Iterator[tuple[object, ...]]:
    fillers = layer.for_each_top("data_filler", layer.definition.dummy_data_param.data_filler)
    for filler, shape in zip(fillers, layer.shapes, strict=True):
        if filler.type == "constant":
            yield shape, "Tensor.fill_", filler.value
        elif filler.type == "uniform":
            yield shape, "Tensor.uniform_", filler.min, filler.max
        elif filler.type == "gaussian" and filler.sparse < 0:
            yield shape, "Tensor.normal_", filler.mean, filler.std
        else:
            raise not_emitted(f'the filler "{filler.type}"')


def text(phases: Sequence[Phase], folder: Path) -> str:
    body = "\n\n\n".join(_Function(phase, folder).text() for phase in phases)
    about = model_file.docstring(
        ["Caffe's data layers. Images are (channels, height, width), in BGR."]
    )
    return helper_source.completed(about, body, _HERE * ("HERE / " in body))
