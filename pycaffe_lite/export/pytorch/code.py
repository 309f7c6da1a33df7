"""Turn a plan's steps into the two methods of a module. The layers' emitters write into it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import torch
from google.protobuf.message import Message

from pycaffe_lite.core.blob import Blob, Buffer, to_array
from pycaffe_lite.core.layer import Layer, Shapes
from pycaffe_lite.errors import DefinitionError, at
from pycaffe_lite.export.plan import Plan, Step, Value
from pycaffe_lite.export.pytorch import helper_source
from pycaffe_lite.export.pytorch.spelling import call, identifier, literal, quoted
from pycaffe_lite.export.pytorch.variables import Variables
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.net.net import Net

Emitter: TypeAlias = Callable[..., str | Sequence[str]]
_Emitter = TypeVar("_Emitter", bound=Emitter)

EMITTERS: dict[type[Layer], Emitter] = {}
_OF_A_MODULE = frozenset({*dir(torch.nn.Module()), "train_outputs", "test_outputs"})


def emits(*kinds: type[Layer]) -> Callable[[_Emitter], _Emitter]:
    """Register the emitter of these classes. A subclass computes something else, and needs its own.

    It takes the code, the layer and the variable of each bottom. It gives an expression for each
    top, or one that gives them all as a tuple.
    """

    def register(emitter: _Emitter) -> _Emitter:
        EMITTERS.update(dict.fromkeys(kinds, emitter))
        return emitter

    return register


def not_emitted(what: str) -> DefinitionError:
    return DefinitionError(f"{what} cannot be written as PyTorch source.")


def only(options: Message, *known: str) -> None:
    """Refuse every other option that differs from its default."""
    for field, value in options.ListFields():
        if field.name not in known and value != field.default_value:
            raise not_emitted(field.name)


class Held(NamedTuple):
    """An entry of the state dict."""

    blob: Blob
    # From Caffe's layout to PyTorch's, for the values and for a solver's history alike.
    arrange: Callable[[Floats], Floats] = np.asarray
    learns: bool = True  # It is a parameter, and no buffer.

    @property
    def values(self) -> Floats:
        return self.arrange(to_array(self.blob.data))


def reshaped(blob: Blob, shape: Shape) -> Held:
    return Held(blob, lambda values: values.reshape(shape))


def computed(blob: Blob | None, values: np.ndarray) -> Held:
    """A buffer whose values follow from the blob's, or from the layer's own state."""
    return Held(blob or Blob(torch.device("cpu"), (1,)), lambda _: values, learns=False)


class Method(NamedTuple):
    arguments: list[str]
    statements: list[str]
    results: list[str]  # the variables


class Code:
    """One class. Its methods may come from several nets that share their parameters."""

    def __init__(self, net: Net, for_training: bool = False) -> None:
        """`for_training`: the gradients must be Caffe's too."""
        self.for_training = for_training
        self.members: list[tuple[str, str]] = []  # of `__init__`; and Caffe's name, if it differs
        self.state: dict[str, Held] = {}
        self.owners: dict[Buffer, str] = {}  # the first key of each of Caffe's parameters
        self.in_eval: list[str] = []  # the members that `train()` leaves in eval mode
        self.differing: dict[str, str] = {}  # the members whose buffers leave Caffe's, and how
        self._frozen = {p.blob.data_buffer for p in net.params.learnable if not p.spec.lr_mult}
        self._attributes = set(_OF_A_MODULE)
        self._twins: dict[tuple[object, ...], str] = {}

    def method(
        self,
        plan: Plan,
        steps: Sequence[Step],
        inputs: Sequence[Value],
        results: Sequence[Value],
    ) -> Method:
        self._shapes = plan.shapes(plan.declared)
        self._variables = Variables(steps, results, helper_source.reserved_names())
        arguments = [self._variables.name(value) for value in inputs]
        self._statements: list[str] = []
        self._waiting = list(reversed(steps))
        while self._waiting:
            self._step = self._waiting.pop()
            with at(self._step.layer.description):
                self._emit()
        return Method(arguments, self._statements, [self._variables[value] for value in results])

    # What an emitter may use.

    @property
    def bottom(self) -> Shapes:
        """As declared. Emitted code may rely on their ranks and channels alone."""
        return [self._shapes[value] for value in self._step.inputs]

    @property
    def top(self) -> Shapes:
        return [self._shapes[value] for value in self._step.outputs]

    def module(self, made: str, **held: Held) -> str:
        """Add a member of the layer's name, whose parameters and buffers are `held`."""
        # A layer that shares all its parameters is the same module, called again.
        shared: list[object] = [each.blob.data_buffer for each in held.values()]
        shared = shared or [self._step.layer.name]
        if (twin := (re.sub(r"momentum=[^,)]*", "", made), *shared)) in self._twins:
            return self._twins[twin]
        member = self._twins[twin] = self._member("")
        self._add(f"{member} = {made}")
        learning = {f"{member}.{name}": each for name, each in held.items() if each.learns}
        frozen = [x for x, each in learning.items() if each.blob.data_buffer in self._frozen]
        for name, each in held.items():
            if first := self._hold(f"{member}.{name}", each):
                self.members.append((f"{member}.{name} = {first}", ""))
        for target in [member] if frozen and len(frozen) == len(learning) else frozen:
            self.members.append((f"{target}.requires_grad_(False)", ""))
        return member

    def parameter(self, held: Held, suffix: str = "") -> str:
        """Add a member that is a parameter itself."""
        if first := self._earlier(held):
            return first
        member, frozen = self._member(suffix), held.blob.data_buffer in self._frozen
        blank = call("torch.zeros", held.values.shape)
        made = call("nn.Parameter", blank, requires_grad=False if frozen else None)
        self._hold(member, held)
        self._add(f"{member} = {made}")
        return member

    def constant(self, made: str) -> str:
        """Add a buffer, which so follows the module to a device."""
        member = self._member("")
        self._add(call("self.register_buffer", quoted(_key(member)), made, persistent=False))
        return member

    def absorb(self, fits: Callable[[Layer], bool]) -> Layer | None:
        """If the next layer fits and is all that reads the top, this emitter stands for it too."""
        step = self._step
        if not self._is_passing(step.outputs[0]) or not fits((reader := self._waiting[-1]).layer):
            return None
        self._waiting.pop()
        self._step = replace(step, outputs=reader.outputs)
        return reader.layer

    def loss_weight(self) -> float:
        return self._step.node.loss_weights[0] if self._step.node else 0

    def _emit(self) -> None:
        step, variables = self._step, self._variables
        if (emitter := EMITTERS.get(type(step.layer))) is None:
            advice = "" if self.for_training else " End the net before it with --outputs."
            raise DefinitionError(f"{not_emitted('this type')}{advice}")
        bottoms = [variables[value] for value in step.inputs]
        for index, passes in enumerate(step.layer.definition.propagate_down):
            bottoms[index] += ".detach()" * (not passes and index not in step.layer.label_bottoms)
        made = emitter(self, step.layer, *bottoms)
        tops = self._step.outputs
        expressions = [made] if isinstance(made, str) else list(made[: len(tops)])
        if len(expressions) == 1:  # Otherwise a later expression may still read a bottom.
            variables.release(step)
        if len(expressions) < len(tops):
            names = [variables.name(top) if variables.is_needed(top) else "_" for top in tops]
            self._statements.append(f"{', '.join(names)} = {made}")
            return
        for top, expression in zip(tops, expressions, strict=True):
            if re.fullmatch(r"self\.[\w.]+", expression):
                variables.alias(top, expression)
            elif variables.is_needed(top):
                name = variables.name(top, len(expressions) == 1 and self._is_passing(top))
                self._statements += [f"{name} = {expression}"] * (name != expression)
        variables.release(step)

    def _is_passing(self, value: Value) -> bool:
        return bool(self._waiting) and self._variables.is_read_only_by(value, self._waiting[-1])

    def _member(self, suffix: str) -> str:
        layer = self._step.layer
        wish = layer.name or layer.kind.lower()
        name = identifier(wish + suffix, self._attributes, layer.kind.lower())
        self._attributes.add(name)
        is_plain = re.sub(r"[/. -]", "_", wish + suffix) == name
        self._remark = "" if is_plain else quoted(layer.name[:200])
        return f"self.{name}"

    def _add(self, statement: str) -> None:
        self.members.append((statement, self._remark))

    def _hold(self, target: str, held: Held) -> str | None:
        """Gives the member that it is to be, if Caffe shares the parameter with an earlier one."""
        first = self._earlier(held)
        self.state[_key(target)] = held
        self.owners.setdefault(held.blob.data_buffer, _key(target))
        return first

    def _earlier(self, held: Held) -> str | None:
        if (first := self.owners.get(held.blob.data_buffer)) is None:
            return None
        if held.learns and _is_arranged_alike(held, self.state[first]):
            return f"self.{first}"
        if self.for_training and held.blob is not self.state[first].blob:
            raise not_emitted("a parameter that is shared in another layout")
        return None


def _key(member: str) -> str:
    return member.removeprefix("self.")


def _is_arranged_alike(a: Held, b: Held) -> bool:
    places = np.arange(a.blob.count, dtype=np.float32)
    return np.array_equal(
        a.arrange(places.reshape(a.blob.shape)), b.arrange(places.reshape(b.blob.shape))
    )


def weight_and_bias(layer: Layer) -> Mapping[str, Held]:
    """The parameters as they are."""
    return dict(zip(("weight", "bias"), map(Held, layer.params), strict=False))


def affine(x: str, factor: float, shift: float = 0) -> str:
    """`x` must bind as tightly as a product."""
    x = x if factor == 1 else f"-{x}" if factor == -1 else f"{x} * {literal(factor)}"
    return f"{x} {'-' if shift < 0 else '+'} {literal(abs(shift))}" if shift else x


def bracketed(expression: str) -> str:
    """So that a method or a power applies to all of it."""
    return expression if expression.isidentifier() else f"({expression})"


def with_axes(x: str, more: int) -> str:
    """With that many axes of size 1 at the end."""
    return f"{x}[..., {', '.join(['None'] * more)}]" if more > 0 else x
