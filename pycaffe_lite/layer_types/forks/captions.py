"""The steps from which Up-Down-Captioner unrolls its nets (peteanderson80/caffe)."""

from __future__ import annotations

import math

import torch
from numpy.random import Generator
from numpy.typing import ArrayLike
from torch import Tensor

from pycaffe_lite.core import fillers
from pycaffe_lite.core.checks import canonical_axis, positive
from pycaffe_lite.core.layer import Layer, Shapes, Tensors
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.fork_table import UP_DOWN
from pycaffe_lite.layer_types.activations import Softmax
from pycaffe_lite.layer_types.forks.lstm import NODE_FIELDS
from pycaffe_lite.layer_types.linear import Embed
from pycaffe_lite.layer_types.recurrent import lstm_cell

LOWEST = torch.finfo(torch.float32).min
_GATES = ("input_gate", "forget_gate", "output_gate", "input")


class LSTMNode(Layer, kind="LSTMNode", fork=UP_DOWN):
    """One step of an LSTM: c = f cont c + i g and h = o tanh(c), with the gates from W x + b.

    D is `num_cells`. Each gate has fillers of its own.

    Bottoms: x (N, ...), with K values, among which the net puts the last h; the last c (N, D);
        optionally cont (N).
    Tops: h and c (N, D).
    Parameters: W (4 D, K); with `bias_term`, b (4 D).
    """

    bottom_count = (2, 3)
    top_count = (2, 2)
    param_names = ("weight", "bias")
    reads_bottom = True

    def configure(self) -> None:
        self.options = self.definition.lstm_param
        for field, _ in self.options.ListFields():
            if field.name not in NODE_FIELDS:
                raise DefinitionError(f"{field.name} is a field of Lstm, and not of LSTMNode.")
        self.size = positive(self.options, "num_cells")
        self.coded_bottom = 2 if self.definition.bottom[2:] else None

    def setup(self, shapes: Shapes) -> None:
        self._inputs = math.prod(shapes[0][1:])
        parts: list[tuple[str, Shape]] = [("weight", (self._inputs,)), ("bias", ())]
        for part, rest in parts[: 1 + self.options.bias_term]:
            blob = self.add_param((4 * self.size, *rest), fillers.constant(0))
            starts = (getattr(self.options, f"{gate}_{part}_filler") for gate in _GATES)
            blob.data = torch.cat([self.context.filled(x, (self.size, *rest)) for x in starts])

    def top_shapes(self, shapes: Shapes) -> Shapes:
        num = shapes[0][0] if shapes[0] else 0
        wanted = [num * self._inputs, num * self.size, num][: len(shapes)]
        if list(map(math.prod, shapes)) != wanted:
            raise DefinitionError(f"its bottoms need the counts {wanted}, but are {list(shapes)}.")
        return [(num, self.size)] * 2

    def multiplications(self, bottom: Shapes, top: Shapes) -> int:
        return 4 * math.prod(top[0]) * self._inputs

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        gates = torch.nn.functional.linear(inputs[0].reshape(-1, self._inputs), *params)
        cont = inputs[2].detach().reshape(-1, 1) if inputs[2:] else gates.new_ones(())
        return lstm_cell(inputs[1].reshape(-1, self.size), gates, cont)[::-1]


class BeamSearchNode(Layer, kind="BeamSearchNode", fork=UP_DOWN):
    """beams = the `beam_size` best of all beams of a sample, each with one more word.

    A beam's score is the sum of its words' scores. One that has reached `end_of_sequence` stays as
    it is. N is the number of samples times `beam_size`.

    Bottoms: After the first step, the scores (N, 1) and the words so far (N, t). Then the scores of
        the next word (N, V), and any states (N, ...).
    Tops: the scores (N, 1); the words (N, t + 1); the new word (N, 1); the states, each from the
        beam that was extended, or zeros if that had ended.
    Surprises: It follows the fork's GPU code. The first step extends only a sample's first beam.
        If `allowed_multiple` lists any words, all others may come only once.
    """

    bottom_count = (1, None)
    top_count = (3, None)
    discontinuous = reads_bottom = True

    def configure(self) -> None:
        self.options = self.definition.beam_search_param
        self.beams = positive(self.options, "beam_size")
        more = len(self.definition.top) - len(self.definition.bottom)
        if more not in (0, 2):
            raise DefinitionError(
                "it needs as many tops as bottoms, or at the first step two more."
            )
        self.is_first = bool(more)
        self.coded_bottom = None if more else 1

    def top_shapes(self, shapes: Shapes) -> Shapes:
        if any(len(shape) != 2 or shape[0] != shapes[0][0] for shape in shapes):
            raise DefinitionError(f"its bottoms need two axes and one batch: {list(shapes)}.")
        total, earlier, (num, self.words), *states = [(0, 1), (0, 0)] * self.is_first + [*shapes]
        if num % self.beams or self.words < self.beams or total[1] != 1:
            raise DefinitionError(
                f"it needs {self.beams} rows for each sample, at least as many words, and one "
                f"score for each beam, but has {list(shapes)}."
            )
        if self.options.end_of_sequence >= self.words:
            raise DefinitionError(f"end_of_sequence is none of the {self.words} words.")
        return [(num, 1), (num, earlier[1] + 1), (num, 1), *states]

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        before = [inputs[0].new_zeros(inputs[0].shape[0], size) for size in (1, 0)]
        total, earlier, scores, *states = before * self.is_first + [*inputs]
        earlier, rows = earlier.detach(), torch.arange(scores.shape[0], device=scores.device)
        ended = (earlier[:, -1:] == self.options.end_of_sequence).any(1, keepdim=True)
        totals = total + scores.masked_fill(ended, 0)
        ranked = totals.clamp(min=LOWEST).masked_fill(self._barred(earlier, rows, ended), -math.inf)
        order = ranked.view(-1, self.beams * self.words).argsort(descending=True, stable=True)
        best = order[:, : self.beams].flatten()
        source, word = rows - rows % self.beams + best // self.words, best % self.words
        new = word[:, None].to(scores.dtype)
        states = [state.masked_fill(ended, 0)[source] for state in states]
        return [totals[source, word][:, None], torch.cat([earlier[source], new], 1), new, *states]

    def _barred(self, earlier: Tensor, rows: Tensor, ended: Tensor) -> Tensor:
        """The words with which each beam may not go on."""
        if self.is_first:
            return rows[:, None] % self.beams > 0
        options, words = self.options, torch.arange(self.words, device=rows.device)
        barred = (earlier[:, -1:] == words) & options.prevent_repeats
        if options.allowed_multiple:
            free = torch.isin(words, words.new_tensor(list(options.allowed_multiple)))
            barred = barred | ((earlier[..., None] == words).any(1) & ~free)
        return torch.where(ended, words != options.end_of_sequence, barred)

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> ArrayLike:
        return random.integers(self.words, size=shape)


class WordEmbed(Embed, kind="Embed", fork=UP_DOWN):
    """y = weight[index] + bias, as in Caffe, but a last axis of size 1 is dropped.

    Bottoms: index (...) or (..., 1), from 0 to input_dim - 1.
    Tops: y (..., num_output).
    Parameters: weight (input_dim, num_output); bias (num_output), if `bias_term`.
    """

    def top_shapes(self, shapes: Shapes) -> Shapes:
        return super().top_shapes([shapes[0][:-1]] if shapes[0][-1:] == (1,) else shapes)

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        return super().compute([inputs[0].squeeze(-1)], params)


class PartialSoftmax(Softmax, kind="Softmax", fork=UP_DOWN):
    """y = the softmax of the first `width` values along `axis`, and 0 for the rest.

    Bottoms: x (A..., classes, B...); optionally a width for each place in A and B.
    Tops: y, shaped as x.
    """

    bottom_count = (1, 2)

    def configure(self) -> None:
        self.coded_bottom = 1 if self.definition.bottom[1:] else None

    def top_shapes(self, shapes: Shapes) -> Shapes:
        self.axis = canonical_axis(self.definition.softmax_param.axis, shapes[0])
        self._widths = (*shapes[0][: self.axis], 1, *shapes[0][self.axis + 1 :])
        if shapes[1:] and math.prod(shapes[1]) != math.prod(self._widths):
            raise DefinitionError(f"it needs widths for {self._widths}, but has {shapes[1]}.")
        return super().top_shapes(shapes[:1])

    def compute(self, inputs: Tensors, params: Tensors) -> Tensors:
        x = inputs[0]
        if inputs[1:]:
            places = torch.ones_like(x, dtype=torch.long).cumsum(self.axis) - 1
            x = x.masked_fill(places >= inputs[1].reshape(self._widths), -math.inf)
        return super().compute([x], params)

    def sample_values(self, shape: Shape, bottoms: Shapes, random: Generator) -> ArrayLike:
        return 1 + random.integers(bottoms[0][self.axis], size=shape)
