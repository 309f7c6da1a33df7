"""Layers with a matrix of weights: InnerProduct and Embed."""

from __future__ import annotations

import math

import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from torch import Tensor

from pycaffe_lite.core.blob import Blob
from pycaffe_lite.core.checks import canonical_axis, check_indices, positive
from pycaffe_lite.core.deferred import OuterProduct
from pycaffe_lite.core.layer import Blobs, Doubles, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import (
    InnerDistanceParameter,
    InnerProductParameter,
    LayerParameter,
    MarginInnerProductParameter,
)
from pycaffe_lite.kernels import memory_order, products


class Dense(Layer):
    """Each output compares the bottom, flattened from `axis` on, with one row of a matrix.

    The matrix is a parameter or, in caffe-windows, may be the second bottom.
    """

    reads_bottom = True
    # Set by `configure`.
    options: InnerProductParameter | InnerDistanceParameter | MarginInnerProductParameter
    matrix_is_bottom = transposed = False
    unit_rows = False  # Each pass first overwrites the parameter's rows with rows of length 1.

    def setup(self, shapes: Shapes) -> None:
        self.axis = canonical_axis(self.options.axis, shapes[0])
        self.inputs = math.prod(shapes[0][self.axis :])
        if not self.matrix_is_bottom:
            self.outputs = positive(self.options, "num_output")
            shape = (self.outputs, self.inputs)
            self.add_param(shape[::-1] if self.transposed else shape, self.options.weight_filler)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if math.prod(shapes[0][self.axis :]) != self.inputs:
            raise DefinitionError(
                f"its weights take {self.inputs} inputs, "
                f"but its bottom now has the shape {shapes[0]}."
            )
        if self.matrix_is_bottom:
            if not shapes[1] or math.prod(shapes[1][1:]) != self.inputs:
                raise DefinitionError(
                    f"its second bottom needs rows of {self.inputs} weights, "
                    f"but has the shape {shapes[1]}."
                )
            self.outputs = shapes[1][0]
        return [(*shapes[0][: self.axis], self.outputs)]

    def multiplications(self, bottom: Shapes, top: Shapes) -> int:
        return math.prod(top[0]) * self.inputs

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        if self.unit_rows and not self.matrix_is_bottom:
            params = [self.with_unit_rows(params[0]), *params[1:]]
        return self.compare(inputs, params)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        params = [blob.data for blob in self.params]
        if self.unit_rows and not self.matrix_is_bottom:
            params[0].copy_(self.with_unit_rows(params[0]))
        self.store(top, self.compare([blob.data for blob in bottom], params))

    def with_unit_rows(self, matrix: Tensor) -> Tensor:
        rows = matrix.reshape(self.outputs, self.inputs)
        return (rows * (rows.square().sum(1, keepdim=True) + 1e-6).rsqrt()).view(matrix.shape)

    def compare(self, inputs: Tensors, params: Tensors) -> Tensors:
        """`compute`, given the rows as they are to be used."""
        raise NotImplementedError

    def wants_matrix_gradient(self, propagate_down: Flags) -> bool:
        return propagate_down[1] if self.matrix_is_bottom else self.wants_gradient[0]

    def matrix(self, bottom: Blobs) -> Blob:
        return bottom[1] if self.matrix_is_bottom else self.params[0]

    def store_matrix_gradient(self, bottom: Blobs, gradient: Tensor) -> None:
        if self.matrix_is_bottom:
            bottom[1].diff = gradient
        else:
            self.params[0].add_to_diff(gradient)


class InnerProduct(Dense, kind="InnerProduct"):
    """y = x weight' + bias, with x flattened from `axis` on.

    Bottoms: x (A..., B...), with K values in B. In caffe-windows, the weight may be a second.
    Tops: y (A..., num_output).
    Parameters: weight (num_output, K), or the reverse with `transpose`; bias (num_output), if
        `bias_term`.
    Surprises: Without a `weight_filler` the weights are 0. With caffe-windows' `normalize`, each
        pass first overwrites the weight's rows with rows of length 1.
    """

    options: InnerProductParameter
    bottom_count = (1, 2)
    skip_tag = "inner_product_layer.cpp:24"
    param_names: tuple[str, ...] = ("weight", "bias")

    def configure(self) -> None:
        self.options = self.definition.inner_product_param
        self.transposed = self.options.transpose
        self.matrix_is_bottom = len(self.definition.bottom) == 2
        self.unit_rows = self.changes_params = self.options.normalize
        if self.matrix_is_bottom:
            self.param_names, self.changes_params = (), False
        if self.matrix_is_bottom and self.options.bias_term:
            raise DefinitionError(
                "with its weights as a second bottom, it needs `bias_term: false`."
            )

    def setup(self, shapes: Shapes) -> None:
        super().setup(shapes)
        if self.options.bias_term:
            self.add_param((self.outputs,), self.options.bias_filler)

    def compare(self, inputs: Tensors, params: Tensors) -> Tensors:
        weights = self._outputs_first(inputs[1] if self.matrix_is_bottom else params[0])
        operands = map(self.context.operand, (inputs[0].flatten(self.axis), weights, *params[1:]))
        return [self.context.result(torch.nn.functional.linear(*operands))]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        if self.matrix_is_bottom or self.unit_rows:
            super().forward(bottom, top)
            return
        weights, *bias = [blob.data for blob in self.params]
        x = bottom[0].data.flatten(self.axis)
        top[0].data = self._linear(x, self._outputs_first(weights), *bias)

    def _linear(self, *operands: Tensor) -> Tensor:
        context = self.context
        if context.tuned:
            return products.linear(*operands)
        return context.result(torch.nn.functional.linear(*map(context.operand, operands)))

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        dy = top[0].diff.reshape(-1, self.outputs)
        if self.wants_matrix_gradient(propagate_down):
            x = bottom[0].data.reshape(-1, self.inputs)
            left, right = (x, dy) if self.transposed else (dy, x)
            if self._can_defer(len(x)):  # Copies, since a bottom may be a parameter.
                self.params[0].diff_buffer.defer(OuterProduct(left.clone(), right.clone()))
            else:
                self.store_matrix_gradient(bottom, self._linear(left.T, right.T))
        if self.wants_gradient[1:] == [True]:
            self.params[1].add_to_diff(dy.sum(0))
        if propagate_down[0]:
            dx = self._linear(dy, self._outputs_first(self.matrix(bottom).data).T)
            bottom[0].give_diff(memory_order.like(dx.view(bottom[0].shape), bottom[0].data))

    def _can_defer(self, rows: int) -> bool:
        if self.matrix_is_bottom or not self.context.tuned:
            return False
        parts = rows * (self.inputs + self.outputs)
        return self.params[0].diff_buffer.is_blank and self.params[0].count > max(4 * parts, 2**20)

    def _outputs_first(self, weights: Tensor) -> Tensor:
        if self.transposed:
            return weights.reshape(self.inputs, self.outputs).T
        return weights.flatten(1)

    def takes_factors(self) -> bool:
        return self.axis == 1 and not (self.matrix_is_bottom or self.unit_rows)

    def with_factors(self, weights: Floats, factors: Doubles, changed: LayerParameter) -> Doubles:
        changed.inner_product_param.bias_term = True
        return weights * (factors if self.transposed else factors[:, None])


class Embed(Layer, kind="Embed"):
    """y = weight[index] + bias

    Bottoms: index (...), from 0 to input_dim - 1.
    Tops: y (..., num_output).
    Parameters: weight (input_dim, num_output); bias (num_output), if `bias_term`.
    Surprises: It has a bias by default.
    """

    label_bottoms = (0,)
    skip_tag = "embed_layer.cpp:19"
    follows_params = True
    reads_bottom = True
    param_names = ("weight", "bias")
    coded_bottom = 0

    def setup(self, shapes: Shapes) -> None:
        options = self.definition.embed_param
        shape = (positive(options, "input_dim"), positive(options, "num_output"))
        self.add_param(shape, options.weight_filler)
        if options.bias_term:
            self.add_param(shape[1:], options.bias_filler)

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return [shapes[0] + self.params[0].shape[1:]]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        check_indices(bottom[0].data, self.params[0].shape[0], "index", "Check input_dim.")
        super().forward(bottom, top)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        rows = torch.embedding(params[0], inputs[0].long())
        return [rows + params[1] if params[1:] else rows]

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> ArrayLike:
        return random.integers(self.params[0].shape[0], size=shape)
