"""LSTM, RNN and LSTMUnit. Time comes first, and `cont` is 0 where a sequence starts.

Caffe unrolls these into a net of small layers. Here all that does not depend on the previous step
is one matrix product over all steps, forward and backward, and the loop does the rest.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.blob import Blob
from pycaffe_lite.core.checks import positive
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import FillerParameter, RecurrentParameter


class Recurrent(Layer):
    """Bottoms: x, cont, [static x], [first states]. Tops: the output, [last states].

    Unless it is exposed, the state carries over to the next pass. It never has a gradient.
    """

    bottom_count = (2, 5)
    top_count = (1, 3)
    label_bottoms = (1,)
    reads_bottom = True
    carried = ("state",)
    states: ClassVar[int]
    gates: ClassVar[int]
    caffe_names: ClassVar[tuple[str, ...]]  # of the parameters; the third is for the static input
    param_names = tuple(f"param{index}" for index in range(6))
    coded_bottom = 1
    time_first = True

    def configure(self) -> None:
        options = self.definition.recurrent_param
        self.size = positive(options, "num_output")
        self.exposed = self.states if options.expose_hidden else 0
        extra = len(self.definition.bottom) - 2 - self.exposed
        if extra not in (0, 1) or len(self.definition.top) != 1 + self.exposed:
            raise DefinitionError(
                f"with expose_hidden {str(options.expose_hidden).lower()} it takes "
                f"{2 + self.exposed} bottoms, or one more for a static input, and "
                f"{1 + self.exposed} tops."
            )
        self.static = bool(extra)
        self.state: Tensors = ()
        # Backward reads this blob's diff, which the top shares until a Flatten gives it another.
        self._output = Blob(self.context.device)
        if options.debug_info:
            self.warn("its own debug_info prints nothing, since the layer is not unrolled.")
        if self.given_blobs:
            self.warn("its `blobs` are ignored, as in Caffe. Load them with --weights.")
            self.given_blobs = []

    def step_params(self, options: RecurrentParameter) -> list[tuple[Shape, FillerParameter]]:
        """The shapes and fillers of the parameters that each step uses."""
        return [((self.gates * self.size, self.size), options.weight_filler)]

    def setup(self, shapes: Shapes) -> None:
        options, width = self.definition.recurrent_param, self.gates * self.size
        self.top_shapes(shapes)
        steps, streams = shapes[0][:2]
        glog.caffe(
            "recurrent_layer.cpp:20",
            f"Initializing recurrent layer: assuming input batch contains {steps} timesteps of "
            f"{streams} independent streams.",
        )
        self.add_param((width, math.prod(shapes[0][2:])), options.weight_filler)
        self.add_param((width,), options.bias_filler)
        if self.static:
            self.add_param((width, math.prod(shapes[2][1:])), options.weight_filler)
        for shape, filler in self.step_params(options):
            self.add_param(shape, filler)
        for shape, filler in self.step_params(options) * (steps - 1):
            self.context.filled(filler, shape)  # Caffe fills a copy for every step, and keeps one.
        names = (name for i, name in enumerate(self.caffe_names) if self.static or i != 2)
        for index, name in enumerate(names):
            glog.caffe("recurrent_layer.cpp:150", f"Adding parameter {index}: {name}")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        x, cont = shapes[:2]
        if len(x) < 3 or cont != x[:2] or not x[0]:
            raise DefinitionError(
                f"it needs x as (steps, streams, ...) and cont as (steps, streams), "
                f"but they have the shapes {x} and {cont}."
            )
        state = (1, x[1], self.size)
        if self.static and shapes[2][:1] != x[1:2]:
            raise DefinitionError(f"its static input needs {x[1]} streams, but has {shapes[2]}.")
        if any(shape != state for shape in shapes[2 + self.static :]):
            raise DefinitionError(f"its states need the shape {state}, but it has {list(shapes)}.")
        sizes = {0: math.prod(x[2:])} | ({2: math.prod(shapes[2][1:])} if self.static else {})
        for index, size in sizes.items() if self.params else ():
            if size != self.params[index].shape[1]:
                raise DefinitionError(
                    f"its weights take {self.params[index].shape[1]} inputs, "
                    f"but bottom {index} now has the shape {shapes[index]}."
                )
        return [(*x[:2], self.size), *[state] * self.exposed]

    def multiplications(self, bottom: Shapes, top: Shapes) -> int:
        steps, streams = bottom[0][:2]
        uses = [1 if self.static and i == 2 else steps for i in range(len(self.params))]
        matrices = (p.count * n for p, n in zip(self.params, uses, strict=True) if p.shape[1:])
        return streams * sum(matrices)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x, cont = inputs[0].flatten(2), inputs[1][..., None]
        drive = torch.nn.functional.linear(x, params[0], params[1])
        if self.static:
            drive = drive + inputs[2].reshape(x.shape[1], -1) @ params[2].T
        state = inputs[-self.states :] if self.exposed else self.state
        if not state or state[0].shape[1] != x.shape[1]:
            state = [x.new_zeros(1, x.shape[1], self.size)] * self.states
        return self.run(drive, cont, [s[0] for s in state], params[2 + self.static :])

    def reshape(self, bottom: Blobs, top: Blobs) -> None:
        super().reshape(bottom, top)
        self._output.reshape(top[0].shape)
        top[0].share_diff(self._output)

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        top[0].share_diff(self._output)
        results = self.compute([blob.data for blob in bottom], [blob.data for blob in self.params])
        self.store(top, results)
        self.state, self.kept = results[1 : 1 + self.states], results[1 + self.states :]

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        """As in Caffe, it works out every diff, wanted or not."""
        first = 2 + self.static
        weights = [blob.data for blob in self.params[first:]]
        d_drive, gradients = self.run_back(self._output.diff, bottom[1].data[..., None], weights)
        for blob, gradient in zip(self.params[first:], gradients, strict=True):
            blob.add_to_diff(gradient)
        self.params[1].add_to_diff(d_drive.sum((0, 1)))
        for index, d in ((0, d_drive.flatten(0, 1)), (2, d_drive.sum(0)))[: 1 + self.static]:
            self.params[index].add_to_diff(d.T @ bottom[index].data.reshape(len(d), -1))
            bottom[index].diff = d @ self.params[index].data

    def run(self, drive: Tensor, cont: Tensor, state: Tensors, weights: Tensors) -> Tensors:
        """The output, the last states, and what `run_back` needs. `drive` is W_x x + b."""
        raise NotImplementedError

    def run_back(self, dy: Tensor, cont: Tensor, weights: Tensors) -> tuple[Tensor, Tensors]:
        """The gradients of the drive and of the weights."""
        raise NotImplementedError


def _over_all_steps(d: Tensor, x: Tensor) -> Tensor:
    return d.flatten(0, 1).T @ x.flatten(0, 1)


def lstm_cell(c: Tensor, gates: Tensor, cont: Tensor) -> tuple[Tensor, Tensor]:
    """The next c and h. The gates are in the order i, f, o, g."""
    size = c.shape[-1]
    i, f, o = gates[..., : 3 * size].sigmoid().chunk(3, -1)
    c = torch.addcmul(i * gates[..., 3 * size :].tanh(), f * cont, c)
    return c, o * c.tanh()


def lstm_slopes(before: Tensor, c: Tensor, gates: Tensor, cont: Tensor) -> Sequence[Tensor]:
    """dh/dc; dc/dc_before; and for the four gates the slope of c, or of h in the case of o."""
    size = c.shape[-1]
    i, f, o = gates[..., : 3 * size].sigmoid().chunk(3, -1)
    g, f, squashed = gates[..., 3 * size :].tanh(), f * cont, c.tanh()
    slopes = [g * i * (1 - i), before * f * (1 - f), squashed * o * (1 - o), i * (1 - g * g)]
    return o * (1 - squashed * squashed), f, torch.cat(slopes, -1)


class LSTM(Recurrent, kind="LSTM"):
    """c = f cont c + i g and h = o tanh(c), step by step.

    The gates i, f, o and g are, in this order, the parts of W_xc x + b_c + W_hc (cont h). The first
    three go through a sigmoid, and g through tanh. D is `num_output`.

    Bottoms: x (T, N, ...), with K values to a step; cont (T, N); optionally a static input
        (N, ...), with S values; with `expose_hidden`, the first h and c (1, N, D).
    Tops: h (T, N, D); with `expose_hidden`, the last h and c (1, N, D).
    Parameters: W_xc (4 D, K); b_c (4 D); W_xc_static (4 D, S), for a static input; W_hc (4 D, D).
    Surprises: Time comes first. Unless it is exposed, the state carries over to the next pass. It
        never has a gradient.
    """

    states, gates = 2, 4
    caffe_names = ("W_xc", "b_c", "W_xc_static", "W_hc")

    def run(self, drive: Tensor, cont: Tensor, state: Tensors, weights: Tensors) -> Tensors:
        hs, cs, gates, recurrent = [state[0]], [state[1]], [], weights[0].T
        for step, keep in zip(drive, cont, strict=True):
            gates.append(torch.addmm(step, hs[-1] * keep, recurrent))
            c, h = lstm_cell(cs[-1], gates[-1], keep)
            cs.append(c)
            hs.append(h)
        h, c = torch.stack(hs), torch.stack(cs)
        return [h[1:], h[-1:], c[-1:], h[:-1], c, torch.stack(gates)]

    def run_back(self, dy: Tensor, cont: Tensor, weights: Tensors) -> tuple[Tensor, Tensors]:
        h_before, c, gates = self.kept
        through, forget, d_gates = lstm_slopes(c[:-1], c[1:], gates, cont)
        dh, dc = dy[-1], torch.zeros_like(dy[-1])
        for t in reversed(range(len(dy))):
            dc = dc.addcmul_(dh, through[t])
            d_gates[t].mul_(torch.cat([dc, dc, dh, dc], 1))
            if t:
                dh, dc = torch.addcmul(dy[t - 1], d_gates[t] @ weights[0], cont[t]), dc * forget[t]
        return d_gates, [_over_all_steps(d_gates, h_before * cont)]


class RNN(Recurrent, kind="RNN"):
    """h = tanh(W_xh x + b_h + W_hh (cont h)) and y = tanh(W_ho h + b_o), step by step.

    Bottoms: x (T, N, ...), with K values to a step; cont (T, N); optionally a static input
        (N, ...), with S values; with `expose_hidden`, the first h (1, N, D), where D is
        `num_output`.
    Tops: y (T, N, D); with `expose_hidden`, the last h (1, N, D).
    Parameters: W_xh (D, K); b_h (D); W_xh_static (D, S), for a static input; W_hh (D, D); W_ho
        (D, D); b_o (D).
    Surprises: The top is not h, but a further layer on it. Time comes first. Unless it is exposed,
        the state carries over to the next pass. It never has a gradient.
    """

    states, gates = 1, 1
    caffe_names = ("W_xh", "b_h", "W_xh_static", "W_hh", "W_ho", "b_o")

    def step_params(self, options: RecurrentParameter) -> list[tuple[Shape, FillerParameter]]:
        return [*super().step_params(options) * 2, ((self.size,), options.bias_filler)]

    def run(self, drive: Tensor, cont: Tensor, state: Tensors, weights: Tensors) -> Tensors:
        hs, recurrent = [state[0]], weights[0].T
        for step, keep in zip(drive, cont, strict=True):
            hs.append(torch.addmm(step, hs[-1] * keep, recurrent).tanh())
        h = torch.stack(hs)
        y = torch.nn.functional.linear(h[1:], weights[1], weights[2]).tanh()
        return [y, h[-1:], h, y]

    def run_back(self, dy: Tensor, cont: Tensor, weights: Tensors) -> tuple[Tensor, Tensors]:
        h, y = self.kept
        d_out = dy * (1 - y * y)
        d, slopes = d_out @ weights[1], 1 - h[1:].square()
        for t in reversed(range(len(d))):
            d[t].mul_(slopes[t])
            if t:
                d[t - 1].addcmul_(d[t] @ weights[0], cont[t])
        return d, [
            _over_all_steps(d, h[:-1] * cont),
            _over_all_steps(d_out, h[1:]),
            d_out.sum((0, 1)),
        ]


class LSTMUnit(Layer, kind="LSTMUnit"):
    """One step of an LSTM: c = f cont c + i g and h = o tanh(c).

    Bottoms: c (1, N, D); the gates i, f, o and g before their sigmoid or tanh (1, N, 4 D); cont
        (1, N).
    Tops: the next c and h (1, N, D).
    """

    bottom_count = (3, 3)
    top_count = (2, 2)
    label_bottoms = (2,)
    reads_bottom = reads_top = True
    coded_bottom = 2
    time_first = True

    def top_shapes(self, shapes: Shapes) -> Shapes:
        c = shapes[0]
        if len(c) != 3 or list(shapes) != [(1, *c[1:]), (1, c[1], 4 * c[2]), (1, c[1])]:
            raise DefinitionError(
                f"it needs the shapes (1, N, D), (1, N, 4 D) and (1, N), not {list(shapes)}."
            )
        return [c, c]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return lstm_cell(inputs[0], inputs[1], inputs[2][..., None])

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        if any(propagate_down):
            before, gates, cont = (blob.data for blob in bottom)
            through, forget, slopes = lstm_slopes(before, top[0].data, gates, cont[..., None])
            dh = top[1].diff
            dc = top[0].diff + dh * through
            bottom[0].diff, bottom[1].diff = dc * forget, slopes * torch.cat([dc, dc, dh, dc], -1)
