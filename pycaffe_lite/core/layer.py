"""The class that every layer type derives from, and the registry of those types."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import ClassVar, TypeAlias

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.blob import Blob, copy_into
from pycaffe_lite.core.carried_state import Attributes
from pycaffe_lite.core.context import Context
from pycaffe_lite.core.registry import Registry
from pycaffe_lite.core.traits import Traits
from pycaffe_lite.data.order import EVERYTHING, Share
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import blobs, schema, wire
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import TRAIN, BlobProto, FillerParameter, LayerParameter
from pycaffe_lite.formats.fork_table import BVLC
from pycaffe_lite.formats.place import LocatedLayer, describe_layer
from pycaffe_lite.formats.run_state import Stateful

Blobs: TypeAlias = Sequence[Blob]
Shapes: TypeAlias = Sequence[Shape]
Tensors: TypeAlias = Sequence[Tensor]
Flags: TypeAlias = Sequence[bool]
Doubles: TypeAlias = NDArray[np.float64]

REGISTRY: Registry[type[Layer]] = Registry()


class Layer(Traits):
    """`class ReLU(Layer, kind="ReLU")` defines and registers a type.

    A type needs only `compute`, and the `Traits` in which it differs from the defaults. Its
    docstring has the form of Convolution's. It may raise a CaffeError that states just the cause:
    the net adds the file, the line and the layer's name.
    """

    kind: ClassVar[str]
    fork: ClassVar[str]  # where the type comes from
    skip_tag: ClassVar[str] = ""  # For the line that says that `blobs` replace the fillers.
    automatic_tops: ClassVar[int] = 0  # It has so many, even if fewer are named.
    first_statistic: ClassVar[int] = 0  # If it `keeps_statistics`: those before it are learned.

    def __init_subclass__(cls, kind: str | None = None, fork: str = BVLC) -> None:
        if kind is not None:
            cls.kind, cls.fork = kind, fork
            REGISTRY.add(kind, fork, cls)

    def __init__(self, source: LocatedLayer, context: Context) -> None:
        self.context, self.place = context, source.place
        self.description = describe_layer(source)
        self.definition: LayerParameter = schema.copy_of(source.message)
        self.name: str = self.definition.name
        self.training: bool = self.definition.phase == TRAIN
        self.params: list[Blob] = []
        self.wants_gradient: list[bool] = []  # for each parameter; the net decides
        self.kept: Tensors = ()
        self.resources = ExitStack()  # files and threads, which the net releases
        self.given_blobs = [_read_given(blob) for blob in self.definition.blobs]
        self.definition.ClearField("blobs")

    # What a type may define, in the order of the calls.

    def configure(self) -> None:
        """Check the options that need no shapes, and open the files that Caffe opens this early."""

    def setup(self, shapes: Shapes) -> None:
        """Read the options and make the parameters, given the shapes of the bottoms."""

    def top_shapes(self, shapes: Shapes) -> Shapes:
        """Check the shapes of the bottoms, and give those of the tops. Runs when they change."""
        return [shapes[0]]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        """The tops' data, in differentiable operations that change none of their arguments.

        Results beyond the tops are kept in `self.kept`, for the backward pass.
        """
        raise NotImplementedError

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        shapes = self.top_shapes([blob.shape for blob in bottom])
        for blob, shape in zip(top, shapes, strict=False):  # The last tops may be optional.
            if blob in bottom and blob.shape != shape:
                raise DefinitionError(
                    f"it cannot work in place, since it turns the shape {blob.shape} into {shape}. "
                    "Give its top another name."
                )
            blob.reshape(shape)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        self.store(top, self.compute([b.data for b in bottom], [b.data for b in self.params]))

    def infer(self, bottom: Blobs, top: Blobs) -> None:
        """`forward`, where no backward pass will follow."""
        self.forward(bottom, top)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        """Overwrite the wanted bottom diffs, and add to the wanted parameter diffs.

        This default differentiates `compute` at what the bottoms hold now, which a later in-place
        layer may have changed. Most of Caffe's layers read their bottoms in the same way.
        """
        wanted = [*propagate_down, *self.wants_gradient]
        if any(wanted):
            self.differentiate(*self.trace(bottom, wanted), top, propagate_down, bottom)

    def forget(self) -> None:
        """Let go of what the forward pass has kept for the backward pass."""
        self.kept = ()

    def multiplications(self, bottom: Shapes, top: Shapes) -> int:
        """In the matrix products of one forward pass."""
        return 0

    def accumulate(self, totals: Tensors, kept: Tensors) -> None:
        """If it `keeps_statistics`: add those of the batch, which `compute` has kept."""

    def fix_statistics(self, changed: LayerParameter, fixed: bool) -> None:
        """If it `keeps_statistics`: make a definition whose TRAIN uses the stored ones, or not."""
        changed.batch_norm_param.ClearField("use_global_stats")
        if fixed:
            changed.batch_norm_param.use_global_stats = True

    def mixes_records(self) -> bool:
        """Whether a record's result depends on the others in its batch, through statistics."""
        return self.keeps_statistics and self.as_affine() is None

    def accepts(self, index: int, values: blobs.StoredBlob) -> bool:
        """Whether a file's values for a parameter have a shape that it can take."""
        return values.fits(self.params[index].shape)

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> ArrayLike:
        """Valid values for the `coded_bottom`, or for an input of `shape` that is moved there.

        By default they are flags, most of them set.
        """
        return np.resize([1, 1, 0, 1, 1], shape)

    def as_affine(self) -> tuple[Doubles, Doubles] | None:
        """The factor and the shift for each channel, if that is all that the layer does."""
        return None

    def takes_factors(self) -> bool:
        """Whether `with_factors` can merge a factor for each channel of the top into the layer."""
        return False

    def with_factors(self, weights: Floats, factors: Doubles, changed: LayerParameter) -> Doubles:
        """The weights that give the top times the factors. Turns the bias on in `changed`."""
        raise NotImplementedError

    def opens_files(self) -> bool:
        """Whether setting it up touches a file. This is asked before `configure`."""
        return self.writes_files

    def shapes_without_data(self) -> Sequence[Shape | None]:
        """What the definition alone tells of the tops, for checking a net whose data is absent."""
        return [()] if self.is_loss else []

    def hidden_parts(self) -> Mapping[str, Stateful]:
        """What a pass changes and a later one reads, but for parameters. Snapshots keep it."""
        attributes = Attributes(self, self.carried, self.context.device)
        return {"attributes": attributes} if self.carried else {}

    # What a type may call.

    @property
    def share(self) -> Share:
        """This worker's part of the records. Only the root tests, and on all of them."""
        return self.context.share if self.training else EVERYTHING

    @property
    def statistics(self) -> list[Blob]:
        """The parameters that are statistics of the data."""
        return self.params[self.first_statistic :] if self.keeps_statistics else []

    def trace(self, bottom: Blobs, wanted: Flags) -> tuple[Tensors, Tensors]:
        """Run `compute` under autograd. Returns its arguments, bottoms first, and its results."""
        sources = zip([*bottom, *self.params], wanted, strict=True)
        with torch.enable_grad():
            leaves = [blob.data.detach().requires_grad_(want) for blob, want in sources]
            return leaves, self.compute(leaves[: len(bottom)], leaves[len(bottom) :])

    def differentiate(
        self, leaves: Tensors, results: Tensors, top: Blobs, propagate_down: Flags, bottom: Blobs
    ) -> None:
        live = [i for i in range(len(top)) if results[i].requires_grad]
        chosen = [i for i, want in enumerate([*propagate_down, *self.wants_gradient]) if want]
        if not (live and chosen):
            return
        gradients = torch.autograd.grad(
            [results[i] for i in live],
            [leaves[i] for i in chosen],
            [top[i].diff.reshape(results[i].shape) for i in live],
            retain_graph=True,
            materialize_grads=True,
        )
        for i, gradient in zip(chosen, gradients, strict=True):
            if i < len(bottom):
                bottom[i].diff = gradient
            else:  # It may be the top's diff itself.
                self.params[i - len(bottom)].add_to_diff(gradient.clone())

    def store(self, top: Blobs, results: Tensors) -> None:
        """Put the first results into the tops, and keep the rest."""
        for blob, result in zip(top, results, strict=False):
            if self.fresh_tops:
                blob.give_data(result)
            else:
                blob.data = result
        self.kept = results[len(top) :]

    def store_resized(self, top: Blobs, results: Tensors) -> None:
        """For tops whose shapes depend on the data."""
        for blob, result in zip(top, results, strict=False):
            blob.reshape(result.shape)
            blob.data = result

    def add_param(self, shape: Shape, filler: FillerParameter) -> Blob:
        """Make the next parameter: from `blobs` in the definition if it has any, else by filler."""
        blob = Blob(self.context.device, shape)
        if self.given_blobs:
            values = self._given_values(shape)
            copy_into(blob.data, values)
        else:
            blob.data = self.context.filled(filler, shape)
        self.params.append(blob)
        return blob

    def _given_values(self, shape: Shape) -> Floats:
        index = len(self.params)
        if index == 0 and self.skip_tag:
            log_skipped_filler(self.skip_tag)
        if index == len(self.given_blobs):
            raise DefinitionError(f"its definition holds {index} `blobs`, but it needs more.")
        given = self.given_blobs[index]
        if not given.fits(shape) and not given.data.size == 1 == max(shape, default=1):
            raise DefinitionError(
                f"parameter {index} has the shape {shape}, "
                f"but its entry in `blobs` has {given.data.shape}."
            )
        return given.data

    def refuse_in_place(self) -> None:
        if self.definition.top[:1] == self.definition.bottom[:1]:
            raise DefinitionError("it cannot work in place. Give its top another name.")

    def warn(self, message: str) -> None:
        """Tell the user of a quirk, once in a run."""
        if self.context.first_time(f"{self.description}: {message}"):
            glog.warn(f"{self.description}: {message}")

    def log_inner_layer(self) -> None:
        """Caffe builds some layers from another, and logs the creation of that one too."""
        log_creation(self.name)


def log_creation(name: str) -> None:
    glog.caffe("layer_factory.hpp:77", f"Creating layer {name}")


def log_skipped_filler(tag: str) -> None:
    glog.caffe(tag, "Skipping parameter initialization")


def _read_given(message: BlobProto) -> blobs.StoredBlob:
    try:
        return blobs.decode(memoryview(message.SerializeToString()))
    except wire.WireError as error:
        raise DefinitionError(f"in its `blobs`, {error}.") from None
