"""The Lstm of junhyukoh/caffe-lstm, and its form in caffe_ocr and CTPN."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.checks import positive
from pycaffe_lite.core.layer import Blobs, Flags, Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.caffe_pb2 import LSTMParameter
from pycaffe_lite.formats.fork_table import CAFFE_LSTM, OCR
from pycaffe_lite.layer_types.recurrent import lstm_cell, lstm_slopes

_OWN_FIELDS = {"num_output", "clipping_threshold", "weight_filler", "bias_filler", "batch_size"}
NODE_FIELDS = set(LSTMParameter.DESCRIPTOR.fields_by_name) - _OWN_FIELDS


class Lstm(Layer, kind="Lstm", fork=OCR):
    """c = f c + i g and h = o tanh(c), step by step, with the gates of LSTM.

    The gates are the parts of W_x x + W_h h + b. D is `num_output`.

    Bottoms: x (T, M, K); optionally flags (T, or T M), 0 where the state restarts. An x of two axes
        can only be caffe-lstm's, and is read as there.
    Tops: h (T, M, D).
    Parameters: W_x (4 D, K); W_h (4 D, D); b (4 D).
    Surprises: It follows the fork's GPU code; the CPU code gives all of a batch the first
        sequence's h. `clipping_threshold` bounds each gate's diff. With flags, the state carries
        over to the next pass, sequence m reads flag t + m, and W_h's gradient ignores restarts.
    """

    bottom_count = (1, 2)
    reads_bottom = reads_top = True
    carried = ("state",)
    param_names = ("param0", "param1", "param2")
    time_first = True
    skip_tag = "lstm_layer.cpp:26"

    def configure(self) -> None:
        self.options = self.definition.lstm_param
        for field, _ in self.options.ListFields():
            if field.name in NODE_FIELDS:
                raise DefinitionError(f"{field.name} is a field of LSTMNode, and not of Lstm.")
        self.size = positive(self.options, "num_output")
        self.coded_bottom = 1 if self.definition.bottom[1:] else None
        self.own_gradient = bool(self.coded_bottom or self.options.clipping_threshold)
        self.state: Tensors = ()

    def setup(self, shapes: Shapes) -> None:
        self.top_shapes(shapes)
        for inputs in (self.inputs, self.size):
            self.add_param((4 * self.size, inputs), self.options.weight_filler)
        self.add_param((4 * self.size,), self.options.bias_filler)
        if self.streams > 1 and shapes[1:]:
            self.warn("as in the fork, step t of sequence m reads flag t + m of the second bottom.")
        if self.streams > 1 and self.context.first_time(self.kind):
            glog.note("Lstm follows its fork's GPU code. The CPU code mixes a batch's sequences.")

    def top_shapes(self, shapes: Shapes) -> Shapes:
        x = shapes[0]
        self.is_flat = self.fork == CAFFE_LSTM or len(x) < 3
        if self.is_flat:
            self.streams, self.inputs = positive(self.options, "batch_size"), math.prod(x[1:])
            if not x or not x[0] or x[0] % self.streams:
                raise DefinitionError(f"the rows of {x} are no multiple of batch_size.")
            self.steps = x[0] // self.streams
        else:
            self.steps, self.streams, self.inputs = x[:3]
            if math.prod(x[3:]) != 1 or not x[0]:
                raise DefinitionError(
                    f"it needs x as (steps, batch, values), not {x}. For the Lstm that takes a row "
                    f"for each step, pass --dialect {CAFFE_LSTM}."
                )
        if self.params and self.inputs != self.params[0].shape[1]:
            raise DefinitionError(
                f"its weights take {self.params[0].shape[1]} inputs, but x now has the shape {x}."
            )
        needed = self.steps + self.streams - 1
        for flags in shapes[1:]:
            if math.prod(flags[1:]) != 1 or math.prod(flags) < needed:
                raise DefinitionError(
                    f"x of shape {x} needs {needed} flags in a list, not {flags}."
                )
        return [(*x[: 1 if self.is_flat else 2], self.size)]

    def multiplications(self, bottom: Shapes, top: Shapes) -> int:
        return 4 * math.prod(top[0]) * (self.inputs + self.size)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0].reshape(self.steps, -1, self.inputs)
        drive, recurrent = torch.nn.functional.linear(x, params[0], params[2]), params[1].T
        cont, state = self._cont(x, inputs[1:]), self.state
        if not state or state[0].shape[0] != x.shape[1]:
            state = [x.new_zeros(x.shape[1], self.size)] * 2
        hs, cs, gates = [state[0]], [state[1]], []
        for step, keep in zip(drive, cont, strict=True):
            gates.append(torch.addmm(step, hs[-1] * keep, recurrent))
            c, h = lstm_cell(cs[-1], gates[-1], keep)
            cs.append(c)
            hs.append(h)
        y = torch.stack(hs[1:])
        kept = hs[-1], hs[0], torch.stack(cs), torch.stack(gates), cont
        return [y.flatten(0, 1) if self.is_flat else y, *kept]

    def _cont(self, x: Tensor, flags: Tensors) -> Tensor:
        steps, streams = (torch.arange(size, device=x.device) for size in x.shape[:2])
        if not flags:
            return (steps > 0).to(x.dtype)[:, None, None]
        return (flags[0].flatten()[steps[:, None] + streams] != 0).to(x.dtype)[..., None]

    def forward(self, bottom: Blobs, top: Blobs) -> None:
        super().forward(bottom, top)
        if bottom[1:]:
            self.state = self.kept[0], self.kept[2][-1].clone()

    def backward(self, top: Blobs, propagate_down: Flags, bottom: Blobs) -> None:
        _, first, c, gates, cont = self.kept
        through, forget, d_gates = lstm_slopes(c[:-1], c[1:], gates, cont)
        # The fork adds to the top's diff where it lies.
        top[0].diff = dh = top[0].diff.reshape(through.shape).clone()
        dc, bound = torch.zeros_like(first), self.options.clipping_threshold
        for t in reversed(range(len(dh))):
            dc.addcmul_(dh[t], through[t])
            d_gates[t].mul_(torch.cat([dc, dc, dh[t], dc], 1))
            if bound > 0:
                d_gates[t].clamp_(-bound, bound)
            if t:
                dh[t - 1].addcmul_(d_gates[t] @ self.params[1].data, cont[t])
                dc.mul_(forget[t])
        d, streams = d_gates.flatten(0, 1), len(first)
        if self.wants_gradient[0]:
            self.params[0].add_to_diff(d.T @ bottom[0].data.reshape(len(d), -1))
        if self.wants_gradient[1]:  # Of the first step, the fork takes one sequence.
            before = top[0].data.reshape(len(d), -1)[:-streams]
            self.params[1].add_to_diff(torch.addr(d[streams:].T @ before, d[0], first[0]))
        if self.wants_gradient[2]:
            self.params[2].add_to_diff(d.sum(0))
        if propagate_down[0]:
            bottom[0].diff = d @ self.params[0].data


class FlatLstm(Lstm, kind="Lstm", fork=CAFFE_LSTM):
    """h = that of caffe_ocr's Lstm, for rows that hold step after step of `batch_size` sequences.

    Bottoms: x (T M, ...), with K values to a row; optionally flags (T M).
    Tops: h (T M, D).
    Parameters: W_x (4 D, K); W_h (4 D, D); b (4 D).
    Surprises: Those of caffe_ocr's.
    """

    time_first = False
