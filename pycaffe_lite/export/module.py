"""A net as an ordinary torch.nn.Module, on the layers' own `compute`."""

from __future__ import annotations

import functools
import inspect
import keyword
import os
import re
import uuid
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, SupportsIndex

import torch
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.blob import Blob, Buffer, to_array
from pycaffe_lite.core.layer import Layer, Shapes
from pycaffe_lite.core.random_tensors import ModuleContext
from pycaffe_lite.errors import DefinitionError, WeightsError, at
from pycaffe_lite.export import preprocessing, trained_net
from pycaffe_lite.export.net_draft import NetDraft
from pycaffe_lite.export.plan import Plan, Value
from pycaffe_lite.export.trained_net import InputShape
from pycaffe_lite.formats import paths
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.formats.caffe_pb2 import TEST, TRAIN, LayerParameter
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.moves import Data
from pycaffe_lite.formats.place import Located, Place
from pycaffe_lite.kernels import memory_order
from pycaffe_lite.net import weights as net_weights
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.param_names import module_names, param_names
from pycaffe_lite.rng import RandomStream
from pycaffe_lite.runtime.arguments import File, Files, stage_list

# Of what `torch.save(module)` stores. Version 1 had no number, and another form of the Dialect.
# Saved files name _blank, _Layers, _Wire, LayerModule and Constants, so those names must stay.
STATE_VERSION = 2


class _Wire(NamedTuple):
    """One step, with values by their numbers."""

    module: str
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    frees: tuple[int, ...]


class _Layers:
    """The layers of both phases, without weights. A copy or a pickle builds them anew."""

    by_key: ClassVar[weakref.WeakValueDictionary[str, _Layers]] = weakref.WeakValueDictionary()

    def __init__(
        self, name: str, layers: list[tuple[bytes, Place]], outputs: list[str], dialect: Dialect
    ) -> None:
        self._arguments = name, layers, outputs, dialect
        self.key = uuid.uuid4().hex  # Never reused, since torch.compile finds its graphs by it.
        self.by_key[self.key] = self
        sources = [Located(LayerParameter.FromString(text), at) for text, at in layers]
        context = ModuleContext(RandomStream(0), torch.device("meta"), dialect=dialect)
        with glog.diverted():
            self.test, self.train = (
                Plan(NetDraft(name, sources, outputs).build(context, phase), outputs)
                for phase in (TEST, TRAIN)
            )
        context.device = torch.device("cpu")
        self._set_up: dict[Layer, tuple[Shapes, Shapes]] = {}  # for these bottoms, with these tops

    def __reduce__(self) -> tuple[Any, ...]:
        return _Layers, self._arguments

    def run(self, index: int, training: bool, tensors: Sequence[Tensor]) -> list[Tensor]:
        step = (self.train if training else self.test).steps[index]
        layer, count = step.layer, len(step.inputs)
        inputs, shapes = tensors[:count], [tuple(x.shape) for x in tensors[:count]]
        params = [p.reshape(b.shape) for p, b in zip(tensors[count:], layer.params, strict=True)]
        with at(layer.description):
            # A traced tensor has symbols for sizes, which must not outlast the trace.
            real = all(type(x) is Tensor for x in inputs) and not torch.compiler.is_compiling()
            known = self._set_up.pop(layer, None)
            tops = known[1] if real and known and known[0] == shapes else layer.top_shapes(shapes)
            if real:
                self._set_up[layer] = shapes, tops
            results = layer.compute(inputs, params)
        if layer.keeps_statistics and training:
            layer.accumulate(params, results[1:])
        pairs = zip(results[: len(step.outputs)], tops, strict=False)
        return [y if y.dim() == len(shape) else y.reshape(shape) for y, shape in pairs]


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _run(key: str, index: int, training: bool, *tensors: Tensor) -> list[Tensor]:
    """torch.compile cannot read code that uses protobuf. With this mark it traces only tensors."""
    return _Layers.by_key[key].run(index, training, tensors)


class LayerModule(torch.nn.Module):
    """One layer: from its bottoms to its top, or to a tuple of tops."""

    def __init__(self, layers: _Layers, index: int, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self._layers, self._index, self._names = layers, index, tuple(tensors)
        for name, tensor in tensors.items():
            if isinstance(tensor, torch.nn.Parameter):
                self.register_parameter(name, tensor)
            else:
                self.register_buffer(name, tensor)

    def forward(self, *bottoms: Tensor) -> Tensor | tuple[Tensor, ...]:
        params = [getattr(self, name) for name in self._names]
        tops: list[Tensor] = _run(self._layers.key, self._index, self.training, *bottoms, *params)
        return tops[0] if len(tops) == 1 else tuple(tops)

    def extra_repr(self) -> str:
        shapes = (f"{name}={tuple(getattr(self, name).shape)}" for name in self._names)
        return ", ".join([self._layers.test.steps[self._index].layer.kind, *shapes])


class Constants(torch.nn.Module):
    """A source of constants. Its tops are buffers, so that they follow the module to a device."""

    def __init__(self, tops: Sequence[Tensor]) -> None:
        super().__init__()
        for index, top in enumerate(tops):
            self.register_buffer(f"top{index}", top.clone(), persistent=False)

    def forward(self) -> tuple[Tensor, ...]:
        return tuple(self.buffers())


class CaffeModule(torch.nn.Module):
    """A net as a `torch.nn.Module`. `load_module` makes one.

    Each layer is a submodule of its name. `train()` turns on Dropout and BatchNorm's updates. The
    module can be copied, compiled, exported, and saved whole with `torch.save`.

    Attributes:
        inputs: The declared shape of each input, by blob name. Any batch size works.
        outputs: The names of the blobs that it returns.

    Example:
        >>> model = pycaffe_lite.load_module("deploy.prototxt", "trained.caffemodel")
        >>> model.inputs, model.outputs
        ({'data': (1, 1, 28, 28)}, ['scores'])
        >>> model.conv1.weight.shape
        torch.Size([16, 1, 5, 5])
    """

    def __init__(self, draft: NetDraft, net: Net, every_value: bool = False) -> None:
        super().__init__()
        sources = [(each.message.SerializeToString(), each.place) for each in draft.layers]
        self._layers = _Layers(draft.name, sources, draft.outputs, net.context.dialect)
        plan = Plan(net, draft.outputs)
        plan.shapes(plan.declared)
        names = module_names(step.layer for step in plan.steps)
        tensors = _tensors(net)
        for index, step in enumerate(plan.steps):
            held = zip(param_names(step.layer), step.layer.params, strict=True)
            self.add_module(
                names[step.layer],
                Constants([value.blob.data for value in step.outputs])
                if not (step.inputs or step.layer.params)
                else LayerModule(self._layers, index, {n: tensors[b.data_buffer] for n, b in held}),
            )
        results = {f"{i}": v for i, v in enumerate(plan.written)} if every_value else plan.outputs
        self.inputs: dict[str, tuple[int, ...]] = dict(plan.declared)
        self.outputs: list[str] = list(results)
        self._wiring = _wiring(plan, names, list(results.values()))
        self.__class__ = _class_taking(tuple(self.inputs))
        self.eval()

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _blank, (tuple(self.inputs), STATE_VERSION), torch.nn.Module.__getstate__(self)

    def forward(self, *inputs: Tensor, **named: Tensor) -> Tensor | dict[str, Tensor]:
        """Run the net. Calling the module does this.

        Args:
            *inputs: The first inputs, in the order of `self.inputs`.
            **named: The other inputs, by blob name.

        Returns:
            The output; or if there are several, a dict of them by blob name.

        Raises:
            TypeError: An input is missing, unknown or given twice.
            DefinitionError: A layer cannot take the shapes.

        Example:
            >>> model = pycaffe_lite.load_module("deploy.prototxt", "trained.caffemodel")
            >>> model(data=torch.zeros(5, 1, 28, 28)).shape
            torch.Size([5, 10])
        """
        rest = list(self.inputs)[len(inputs) :]
        if len(inputs) > len(self.inputs) or sorted(named) != sorted(rest):
            raise TypeError(f"the net takes each of these inputs once: {', '.join(self.inputs)}")
        values = dict(enumerate([*inputs, *(named[name] for name in rest)]))
        steady, unsteady, results = self._wiring
        self._walk(steady, values)
        if unsteady:
            self._walk_uncompiled(unsteady, values)
        outputs = [values[number].contiguous() for number in results]
        return outputs[0] if len(outputs) == 1 else dict(zip(self.outputs, outputs, strict=True))

    def _walk(self, wires: Sequence[_Wire], values: dict[int, Tensor]) -> None:
        for wire in wires:
            tops = getattr(self, wire.module)(*(values[number] for number in wire.reads))
            tops = [tops] if isinstance(tops, Tensor) else tops
            values.update(zip(wire.writes, tops, strict=True))
            for number in wire.frees:
                values.pop(number)  # Older releases of torch.compile cannot follow `del`.

    _walk_uncompiled = torch.compiler.disable(_walk)

    def save_weights(self, path: File) -> None:
        """Write the parameters as they are now, for use with the prototxt.

        Args:
            path: The file. Its suffix picks the format: .caffemodel, .h5, .safetensors or .npz.

        Raises:
            DefinitionError: A submodule has been replaced by one that does not fit the prototxt.
            OutputError: The file cannot be written.

        Example:
            >>> model = pycaffe_lite.load_module("deploy.prototxt", "trained.caffemodel")
            >>> model.save_weights("tuned.caffemodel")
            >>> pycaffe_lite.read_weights("tuned.caffemodel")["fc"][1].shape
            (10,)
        """
        plan = self._layers.test
        names = module_names(step.layer for step in plan.steps)
        values: dict[Blob, Floats] = {}
        shapes: dict[Buffer, tuple[int, ...]] = {}
        for layer, module in names.items():
            for name, blob in zip(param_names(layer), layer.params, strict=True):
                tensor = getattr(getattr(self, module), name, None)
                # A shared parameter has the shape of its first layer.
                shape = shapes.setdefault(blob.data_buffer, blob.shape)
                if not isinstance(tensor, Tensor) or tensor.shape != shape:
                    raise DefinitionError(
                        f"{layer.description}: it has been replaced by a module without a {name} "
                        f"of shape {shape}, so the weights would not fit the prototxt. Make the "
                        "change in the prototxt, or save the state dict."
                    )
                values[blob] = to_array(tensor.detach().float()).reshape(blob.shape)
        net_weights.save(os.fspath(path), plan.net, values)


@functools.cache
def _class_taking(inputs: tuple[str, ...]) -> type[CaffeModule]:
    """With these in the signature of `forward`, by which torch.export reads `dynamic_shapes`."""

    def forward(self: CaffeModule, *inputs: Tensor, **named: Tensor) -> Any:
        return CaffeModule.forward(self, *inputs, **named)

    names = ["self"]
    for blob in inputs:
        name = re.sub(r"\W|^(?=\d)|^$", "_", blob, flags=re.ASCII)
        while name in names or keyword.iskeyword(name):
            name += "_"
        names.append(name)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    vars(forward)["__signature__"] = inspect.Signature([inspect.Parameter(n, kind) for n in names])
    return type(CaffeModule.__name__, (CaffeModule,), {"forward": forward, "__module__": __name__})


def _blank(inputs: tuple[str, ...], version: int = 1) -> CaffeModule:
    """What a copy or a pickle fills in. Pickle calls this before it reads any of the state."""
    if version > STATE_VERSION:
        raise WeightsError(
            f"this CaffeModule was saved in version {version} of its format, and this release of "
            f"pycaffe_lite reads versions up to {STATE_VERSION}. Upgrade pycaffe_lite."
        )
    return object.__new__(_class_taking(inputs))


def _tensors(net: Net) -> dict[Buffer, Tensor]:
    """One for each parameter, however many layers share it."""
    statistics = {b for each in net.layers for b in each.statistics}
    tensors = {}
    for param in net.params.learnable:
        data = memory_order.row_major(param.blob.data)
        learns = bool(param.spec.lr_mult)
        tensors[param.blob.data_buffer] = (
            data if param.blob in statistics else torch.nn.Parameter(data, requires_grad=learns)
        )
    return tensors


def _wiring(
    plan: Plan, names: Mapping[Layer, str], results: Sequence[Value]
) -> tuple[list[_Wire], list[_Wire], list[int]]:
    """The steps that can be compiled; those from the first data-dependent size on; the results."""
    numbers = {value: i for i, value in enumerate([*plan.inputs.values(), *plan.written])}
    needed, wires = set(results), []
    for step in reversed(plan.steps):
        last_used = {*step.inputs, *step.outputs} - needed
        needed |= last_used
        groups = (step.inputs, step.outputs, last_used)
        wires.append(_Wire(names[step.layer], *(tuple(numbers[v] for v in g) for g in groups)))
    wires.reverse()
    axes = (step.layer.data_dependent_axis for step in plan.steps)
    cut = next((i for i, axis in enumerate(axes) if axis is not None), len(wires))
    return wires[:cut], wires[cut:], [numbers[value] for value in results]


@paths.following_data
def load_module(
    model: File | None = None,
    weights: Files = (),
    *,
    input_shape: InputShape = None,
    outputs: str | Sequence[str] = (),
    expose_hidden: bool = False,
    stage: str | Sequence[str] = (),
    level: int = 0,
    dialect: str | None = None,
    plugins: Sequence[str] = (),
    data: Data = (),
    new_layers: str | Sequence[str] = (),
) -> CaffeModule:
    """Make a PyTorch module of a net, without its data layers and losses.

    Args:
        model: The net's prototxt, for training or deploying. Or a caffemodel, which holds its net;
            by default the first of `weights`.
        weights: Weight files, of which later ones win. A layer that they do not cover starts
            from its fillers, by PyTorch's seed, with a warning.
        input_shape: The shape of the first input, or shapes by blob name.
        outputs: The blobs to return. By default, the net's results and its losses' predictions.
        expose_hidden: Make the states of LSTM and RNN layers inputs and outputs.
        stage: The net's stages.
        level: The net's level.
        dialect: The fork to follow where forks disagree. By default, what the files show.
        plugins: Modules or .py files that add layer types.
        data: Where the recipe's files are now: "OLD=NEW" replaces the start of its paths, and a
            folder is searched for their ends. One of these, or a list.
        new_layers: Layers that are to start from their fillers although the files hold unused
            weights that fit them, as a head does that is renamed to be trained anew.

    Returns:
        The module, in eval mode.

    Raises:
        DefinitionError: The net cannot be read or built, or the shape of an input is not known.
        WeightsError: The files do not fit the net or are not finite, or they hold a layer's
            weights under another name.

    Example:
        >>> model = pycaffe_lite.load_module("deploy.prototxt", "trained.caffemodel")
        >>> model(torch.zeros(5, 1, 28, 28)).shape
        torch.Size([5, 10])
    """
    with glog.only_our_remarks():
        draft, net, data_layers = trained_net.load(
            model,
            weights,
            input_shape=input_shape,
            outputs=outputs,
            expose_hidden=expose_hidden,
            stage=stage,
            level=level,
            seed=int(torch.randint(2**31, ())),
            dialect=dialect,
            plugins=plugins,
            new_layers=stage_list(new_layers),
        )
        preprocessing.warn_of_the_rest(data_layers, None)
        return CaffeModule(draft, net)
