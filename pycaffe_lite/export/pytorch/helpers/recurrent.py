"""For Caffe's recurrent layers, which `cont` can restart at any step."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def lstm_cell(c: Tensor, gates: Tensor, cont: Tensor) -> tuple[Tensor, Tensor]:
    """The next c and h. Caffe's gates are in the order i, f, o, g."""
    i, f, o, g = gates.chunk(4, -1)
    c = f.sigmoid() * cont.unsqueeze(-1) * c + i.sigmoid() * g.tanh()
    return c, o.sigmoid() * c.tanh()


@torch.fx.wrap
def lstm_steps(
    drive: Tensor, cont: Tensor, weight: Tensor, h: Tensor, c: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    steps = []
    for t in range(drive.size(0)):
        c, h = lstm_cell(c, drive[t] + (h * cont[t, :, None]) @ weight.T, cont[t])
        steps.append(h)
    return torch.cat(steps), h, c


@torch.fx.wrap
def rnn_steps(drive: Tensor, cont: Tensor, weight: Tensor, h: Tensor) -> Tensor:
    steps = []
    for t in range(drive.size(0)):
        h = (drive[t] + (h * cont[t, :, None]) @ weight.T).tanh()
        steps.append(h)
    return torch.cat(steps)


class CaffeLSTM(nn.Module):
    """Time comes first, and the state is forgotten where `cont` is 0.

    It gives h at each step, and the last h and c.
    """

    def __init__(self, inputs: int, size: int, static: int = 0) -> None:
        super().__init__()
        self.size = size
        self.input = nn.Linear(inputs, 4 * size)
        self.static = nn.Linear(static, 4 * size, bias=False) if static else None
        self.hidden = nn.Linear(size, 4 * size, bias=False)

    def forward(
        self,
        x: Tensor,
        cont: Tensor,
        static: Tensor | None = None,
        state: Sequence[Tensor] = (),
    ) -> tuple[Tensor, Tensor, Tensor]:
        drive = self.input(x.flatten(2))
        if self.static is not None and static is not None:
            drive = drive + self.static(static.reshape(static.size(0), -1))
        h, c = state or [torch.zeros_like(drive[:1, :, : self.size])] * 2
        y, h, c = lstm_steps(drive, cont, self.hidden.weight, h, c)
        return y, h, c


class Carrying(nn.Module):
    """A recurrent layer that goes on from its last state, as Caffe's do.

    Training and testing each have their own.
    """

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer
        self.states: dict[tuple[bool, int], list[Tensor]] = {}

    def forward(
        self, x: Tensor, cont: Tensor, static: Tensor | None = None
    ) -> list[Tensor]:
        key = self.training, x.size(1)
        y, *state = self.layer(x, cont, static, self.states.get(key, ()))
        self.states[key] = [each.detach() for each in state]
        return [y, *state]


class CaffeRNN(nn.Module):
    """Time comes first, and the state is forgotten where `cont` is 0.

    It gives a further layer on h at each step, and the last h.
    """

    def __init__(self, inputs: int, size: int, static: int = 0) -> None:
        super().__init__()
        self.input = nn.Linear(inputs, size)
        self.static = nn.Linear(static, size, bias=False) if static else None
        self.hidden = nn.Linear(size, size, bias=False)
        self.output = nn.Linear(size, size)

    def forward(
        self,
        x: Tensor,
        cont: Tensor,
        static: Tensor | None = None,
        state: Sequence[Tensor] = (),
    ) -> tuple[Tensor, Tensor]:
        drive = self.input(x.flatten(2))
        if self.static is not None and static is not None:
            drive = drive + self.static(static.reshape(static.size(0), -1))
        (first,) = state or [torch.zeros_like(drive[:1])]
        h = rnn_steps(drive, cont, self.hidden.weight, first)
        return self.output(h).tanh(), h[-1:]
