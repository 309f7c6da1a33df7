"""BatchNorm with a factor and a shift of its own, as NVCaffe and Intel Caffe have it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor

from pycaffe_lite.core import fillers
from pycaffe_lite.core.blob import Blob, to_array
from pycaffe_lite.core.carried_state import Attributes
from pycaffe_lite.core.deferred import Normalized
from pycaffe_lite.core.layer import Blobs, Doubles, Flags, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.caffe_pb2 import FillerParameter, ParamSpec
from pycaffe_lite.formats.fork_table import INTEL, NVCAFFE, NVCAFFE_15
from pycaffe_lite.formats.run_state import Stateful
from pycaffe_lite.formats.weight_files import STATISTICS, WEIGHT_AND_BIAS
from pycaffe_lite.layer_types.normalization import BatchNorm


class AffineBatchNorm(BatchNorm):
    """The three statistics come first, and then a factor and a shift if it has them."""

    param_names = (*STATISTICS, *WEIGHT_AND_BIAS)
    foreign_fields: ClassVar[tuple[str, ...]]
    group_size = 0  # the samples that share their statistics. 0: the whole batch
    overwrites_diffs = False
    _fillers: list[FillerParameter]

    def refuse_foreign_fields(self) -> None:
        names = (*self.foreign_fields, "update_global_stats")
        for name in filter(self.definition.batch_norm_param.HasField, names):
            raise DefinitionError(f"{name} is another fork's, and this layer follows {self.fork}.")

    def affine_fillers(self, factor: str) -> list[FillerParameter]:
        options = self.definition.batch_norm_param
        own = getattr(options, factor) if options.HasField(factor) else fillers.constant(1)
        return [own, options.bias_filler]

    @property
    def statistics(self) -> list[Blob]:
        return self.params[:3]

    def setup(self, shapes: Shapes) -> None:
        super().setup(shapes)
        for filler in self._fillers:
            self.add_param(self.params[0].shape, filler)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if self.group_size and shapes[0][0] % self.group_size:
            raise DefinitionError(
                f"stats_batch_size {self.group_size} does not divide the batch of {shapes[0][0]}."
            )
        return super().top_shapes(shapes)

    def _groups(self, x: Tensor) -> Tensors:
        return torch.split(x, self.group_size) if self.group_size else [x]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        """Keeps a mean and a variance for each group."""
        results = [BatchNorm.compute(self, [x], params) for x in self._groups(inputs[0])]
        y = _joined([result[0] for result in results])
        by_channel = (-1,) + (1,) * (y.dim() - 2)
        if self._fillers:
            y = y * params[3].reshape(by_channel)
        if self._fillers[1:]:
            y = y + params[4].reshape(by_channel)
        return [y, *(kept for result in results for kept in result[1:])]

    def accumulate(self, totals: Tensors, kept: Tensors) -> None:
        for start in range(0, len(kept), 2):
            super().accumulate(totals[:3], kept[start : start + 2])

    @property
    def _is_plain(self) -> bool:
        """It can leave its work to a Scale layer, as Caffe's does."""
        return not (self._fillers or self.group_size)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if self._is_plain:
            super().forward(bottom, top)
            return
        params = [blob.data for blob in self.params]
        self._parts = [self.normalize(x, params) for x in self._groups(bottom[0].data)]
        top[0].data = _joined([part(*params[3:]) for part in self._parts])

    def forget(self) -> None:
        super().forget()
        vars(self).pop("_parts", None)

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if self._is_plain:
            super().backward(top, propagate_down, bottom)
            return
        factor = self.params[3].data if self._fillers else None
        pairs = zip(self._parts, self._groups(top[0].diff), strict=True)
        found = [part.gradients(dy, factor) for part, dy in pairs]
        bottom[0].give_diff(_joined([gradients[0] for gradients in found]))
        for index, blob in enumerate(self.params[3:], 1):
            if self.overwrites_diffs:
                blob.diff.zero_()
            for gradients in found:
                blob.add_to_diff(gradients[index])

    def factor_and_shift(self) -> tuple[Doubles, Doubles]:
        size = self.params[0].shape
        own = [blob.data for blob in self.params[3:]]
        factor, shift = own + [torch.ones(size), torch.zeros(size)][len(own) :]
        return to_array(factor).astype(float), to_array(shift).astype(float)

    def as_affine(self) -> tuple[Doubles, Doubles] | None:
        if (plain := super().as_affine()) is None:
            return None
        factor, shift = self.factor_and_shift()
        return plain[0] * factor, plain[1] * factor + shift


def _joined(parts: Tensors) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(list(parts))


class IntelBatchNorm(AffineBatchNorm, kind="BatchNorm", fork=INTEL):
    """y = weight (x - mean) / sqrt(variance + eps) + bias, by channel.

    With `stats_batch_size`, each group of that many samples has statistics of its own.

    Bottoms: x (N, C, ...).
    Tops: y, shaped as x.
    Parameters: mean_sum (C), variance_sum (C) and count (1), as in Caffe. With `use_weight_bias`,
        weight (C), and then bias (C) unless `bias_term` is false.
    Surprises: The fork merges a Scale layer that follows into this one. Here that layer stays, and
        gets this one's fillers. Each group moves the sums once.
    """

    foreign_fields = ("scale_bias", "scale_filler")

    def configure(self) -> None:
        super().configure()
        self.refuse_foreign_fields()
        options = self.definition.batch_norm_param
        # Reading a net of this fork writes the field into each layer: see formats/intel_nets.py.
        learns = options.use_weight_bias and any(
            map(options.HasField, ("use_weight_bias", "bias_filler"))
        )
        self._fillers = self.affine_fillers("filler")[: learns * (1 + options.bias_term)]
        self.group_size = 0 if self.use_stored else options.stats_batch_size


class NVCaffeBatchNorm(AffineBatchNorm, kind="BatchNorm", fork=NVCAFFE):
    """y = weight (x - mean) / sqrt(variance + eps) + bias, by channel.

    Bottoms: x (N, C, ...).
    Tops: y, shaped as x.
    Parameters: mean_sum (C) and variance_sum (C), which are running averages here, and count (1),
        which is 1. With `scale_bias` or a filler, weight (C) and bias (C).
    Surprises: The phase alone chooses the statistics. The first pass replaces the stored ones.
        `param` blocks are overruled: weight and bias have an lr_mult and a decay_mult of 1. eps is
        1e-5 at least. `engine: CAFFE` stores the biased variance plus eps, replaces the statistics
        in two passes, and overwrites the diffs of weight and bias.
    """

    foreign_fields = ("filler", "use_weight_bias", "bias_term", "stats_batch_size")

    def configure(self) -> None:
        self.refuse_foreign_fields()
        options = self.definition.batch_norm_param
        self.use_stored, self._refines = not self.training, False
        if options.HasField("use_global_stats") and options.use_global_stats != self.use_stored:
            self.warn("use_global_stats is ignored, as in NVCaffe. The phase decides.")
        self._decay, self.eps = options.moving_average_fraction, max(options.eps, 1e-5)
        learns = options.scale_bias or any(map(options.HasField, ("scale_filler", "bias_filler")))
        self._fillers = self.affine_fillers("scale_filler") if learns else []
        self._without_cudnn = self.overwrites_diffs = options.engine == options.CAFFE
        self._passes, self._fresh_passes = 0, 1 + self._without_cudnn
        self._is_0_15 = self.training and self.context.dialect.nvcaffe_release() == NVCAFFE_15
        if self._is_0_15:
            self._follow_0_15()
        else:
            self._overrule_specs()

    def _overrule_specs(self) -> None:
        specs = self.definition.param
        rates = [0, 0, 0] + [1] * len(self._fillers)
        if self.training and any(
            spec.lr_mult != rate or (rate and spec.decay_mult != 1)
            for spec, rate in zip(specs, rates, strict=False)
        ):
            self.warn(
                "its `param` blocks are overruled, as in NVCaffe from 0.16 on. "
                f"See --dialect {NVCAFFE_15}."
            )
        for index, rate in enumerate(rates):
            spec = specs[index] if index < len(specs) else specs.add()
            spec.lr_mult = spec.decay_mult = rate

    def _follow_0_15(self) -> None:
        """There the blocks are in the order weight, bias, mean, variance, and all count."""
        if self._without_cudnn:
            raise DefinitionError(
                f"`engine: CAFFE` of {NVCAFFE_15}, which clips the variance, is not supported."
            )
        options, specs = self.definition.batch_norm_param, self.definition.param
        self._fillers, self._fresh_passes = [options.scale_filler, options.bias_filler], 0
        written = [*specs, *[ParamSpec()] * (5 - len(specs))]
        moved = [*written[2:4], ParamSpec(lr_mult=0), *written[:2], *written[5:]]
        copies = [ParamSpec.FromString(spec.SerializeToString()) for spec in moved]
        del specs[:]
        specs.extend(copies)

    def setup(self, shapes: Shapes) -> None:
        super().setup(shapes)
        if not self.given_blobs:
            self.params[2].data = self.context.filled(fillers.constant(1), (1,))

    def hidden_parts(self) -> Mapping[str, Stateful]:
        return {"start": Attributes(self, ("_passes",), self.context.device)}

    def normalize(self, x: Tensor, params: Tensors) -> Normalized:
        self._values = x.numel() // x.shape[1]
        if not self.use_stored and self._passes < self._fresh_passes:
            self._passes += 1
            params[1].zero_()
        return super().normalize(x, params)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        if self._without_cudnn:
            self._values = inputs[0].numel() // inputs[0].shape[1]
        return super().compute(inputs, params)

    def accumulate(self, totals: Tensors, kept: Tensors) -> None:
        """Statistics whose variances are all 0 count as none, and are replaced."""
        if self.use_stored:
            return
        mean, variance = kept[0].detach(), kept[1].detach()
        if self._without_cudnn:
            variance = variance * ((self._values - 1) / self._values) + self.eps
        share = torch.where(totals[1].any() | self._is_0_15, 1 - self._decay, 1)
        totals[0].lerp_(mean, share)
        totals[1].lerp_(variance, share)
