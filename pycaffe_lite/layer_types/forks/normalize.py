"""The two different layers that caffe-windows and SSD both call Normalize."""

from __future__ import annotations

from pycaffe_lite.core import fillers
from pycaffe_lite.core.checks import four_axes
from pycaffe_lite.core.layer import REGISTRY, Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.caffe_pb2 import ScaledNormalizeParameter
from pycaffe_lite.formats.fork_table import SSD, WINDOWS
from pycaffe_lite.layer_types.forks.metric_learning import is_l1


class Normalize(Layer, kind="Normalize", fork=WINDOWS):
    """That of caffe-windows: u = x / n, with n the length over the channels at each place.

    n is sqrt(sum(x^2) + 1e-6), or sum(|x|) + 1e-6 for L1.

    Bottoms: x (N, C, H, W), or with fewer axes.
    Tops: u (N, C, H, W); optionally n (N, 1, H, W).
    Surprises: Both tops always have four axes. The diff of n reaches x only with `bp_norm`.
        `fix_gradient` does nothing.
    """

    top_count = (1, 2)
    reads_top = True
    spoils_itself = False  # Backward reads only the signs of the bottom, which the top has too.

    def configure(self) -> None:
        options = self.definition.normalize_param
        self.reads_bottom = self.l1 = is_l1(options, "normalize_type")
        self._through_length: bool = options.bp_norm and len(self.definition.top) == 2
        self.own_gradient = len(self.definition.top) == 2 and not options.bp_norm
        if options.fix_gradient:
            self.warn("fix_gradient has no effect, as on the CPU in caffe-windows.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        num, _, height, width = shape = four_axes(shapes[0])
        return [shape, (num, 1, height, width)]

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        if top[0] is bottom[0]:  # In place, the blob itself gains the axes.
            top[0].reshape(four_axes(top[0].shape))
        super().reshape(bottom, top)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0].reshape(four_axes(inputs[0].shape))
        total = (x.abs() if self.l1 else x.square()).sum(1, keepdim=True) + 1e-6
        length = total if self.l1 else total.sqrt()
        return [x / length, length, length]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if not propagate_down[0]:
            return
        u, du = top[0].data, top[0].diff
        slope = bottom[0].data.reshape(u.shape).sign() if self.l1 else u  # of the length
        dx = (du - slope * (u * du).sum(1, keepdim=True)) / self.kept[-1]
        bottom[0].diff = dx + top[1].diff * slope if self._through_length else dx


class ScaledNormalize(Layer, kind="NormalizeBBox", fork="opencv"):
    """That of SSD: y = weight x / sqrt(sum(x^2) + eps). OpenCV calls it NormalizeBBox.

    Bottoms: x (N, C, ...).
    Tops: y, as x.
    Parameters: weight (), or (C) if `channel_shared` is false. Without a filler it is 1.
    Surprises: The sum runs over the whole sample, and over the channels alone only if
        `across_spatial` is false.
    """

    reads_bottom = True
    param_names = ("weight",)

    def setup(self, shapes: Shapes) -> None:
        name = "norm_param" if self.definition.HasField("norm_param") else "normalize_bbox_param"
        options: ScaledNormalizeParameter = getattr(self.definition, name)
        self.options = options
        if len(shapes[0]) < 2:
            raise DefinitionError(f"its bottom needs two axes or more, but has {shapes[0]}.")
        filler = options.scale_filler if options.HasField("scale_filler") else fillers.constant(1)
        self.add_param(() if options.channel_shared else shapes[0][1:2], filler)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0]
        axes = list(range(1, x.dim())) if self.options.across_spatial else [1]
        length = (x.square().sum(axes, keepdim=True) + self.options.eps).sqrt()
        return [x / length * params[0].reshape(-1, *(1,) * (x.dim() - 2))]


# One class under two names: snapshots record its `kind` as NormalizeBBox under both.
REGISTRY.add("Normalize", SSD, ScaledNormalize)
