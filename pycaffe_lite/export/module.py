"""A net as an ordinary torch.nn.Module, on the layers' own `compute`."""

from __future__ import annotations

import copy
import functools
import inspect
import keyword
import os
import re
import uuid
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, SupportsIndex, TypeAlias

import torch
from torch import Tensor

from pycaffe_lite import glog
from pycaffe_lite.core.blob import Blob, Buffer, to_array
from pycaffe_lite.core.layer import Layer, Shapes
from pycaffe_lite.core.random_tensors import ModuleContext
from pycaffe_lite.errors import DefinitionError, WeightsError, at
from pycaffe_lite.export import module_optimizers, own_passes
from pycaffe_lite.export.module_optimizers import Held
from pycaffe_lite.export.net_draft import NetDraft
from pycaffe_lite.export.plan import Plan, Step, Value
from pycaffe_lite.export.training_net import Training, is_noise
from pycaffe_lite.formats.blobs import Floats, Shape
from pycaffe_lite.formats.caffe_pb2 import TEST, TRAIN, FillerParameter, LayerParameter
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.place import Located, Place
from pycaffe_lite.kernels import memory_order
from pycaffe_lite.net import weights as net_weights
from pycaffe_lite.net.net import Net
from pycaffe_lite.net.param_names import module_names, param_names
from pycaffe_lite.net.params import Param
from pycaffe_lite.rng import RandomStream
from pycaffe_lite.runtime.arguments import File

# Of what `torch.save(module)` stores. Version 1 had no number, and another form of the Dialect.
# Saved files name _blank, _Layers, _Wire, LayerModule, Constants and Noise, so those must stay.
STATE_VERSION = 2


class _Wire(NamedTuple):
    """One step, with values by their numbers."""

    module: str
    reads: tuple[int, ...]
    writes: tuple[int, ...]
    frees: tuple[int, ...]


# The steps that can be compiled; those from the first that cannot; the numbers of the results.
_Wiring: TypeAlias = tuple[list[_Wire], list[_Wire], list[int]]


class _Layers:
    """One list of layers, set up for each phase, without weights. A copy builds them anew."""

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
            for step in (*self.test.steps, *self.train.steps):
                if own_passes.scores(step.layer) and not step.layer.params:
                    step.layer.setup([x.blob.shape for x in step.inputs])  # now with values
        self._set_up: dict[Layer, tuple[Shapes, Shapes]] = {}  # for these bottoms, with these tops

    @classmethod
    def of(cls, draft: NetDraft, dialect: Dialect) -> _Layers:
        sources = [(each.message.SerializeToString(), each.place) for each in draft.layers]
        return cls(draft.name, sources, draft.outputs, dialect)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Layers, self._arguments

    def run(self, index: int, training: bool, tensors: Sequence[Tensor]) -> list[Tensor]:
        """`tensors` are the bottoms, the parameters, and the counters."""
        step = (self.train if training else self.test).steps[index]
        layer, count = step.layer, len(step.inputs)
        inputs, shapes = list(tensors[:count]), [tuple(x.shape) for x in tensors[:count]]
        for place, propagates in enumerate(layer.definition.propagate_down):
            inputs[place] = inputs[place] if propagates else inputs[place].detach()
        held, counters = tensors[count:][: len(layer.params)], tensors[count + len(layer.params) :]
        params = [p.reshape(b.shape) for p, b in zip(held, layer.params, strict=True)]
        with at(layer.description):
            # A traced tensor has symbols for sizes, which must not outlast the trace.
            real = own_passes.are_real(inputs)
            known = self._set_up.pop(layer, None)
            tops = known[1] if real and known and known[0] == shapes else layer.top_shapes(shapes)
            if real:
                self._set_up[layer] = shapes, tops
            if own_passes.applies(layer, training, real):
                tops = tops[: len(step.outputs)]
                return own_passes.run(layer, training, inputs, held, counters, tops)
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

    _twin: tuple[_Layers, int] | None = None  # the TRAIN net's layer, if that net is another
    _counters: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())  # their names, in each mode

    def __init__(self, layers: _Layers, index: int, tensors: Mapping[str, Tensor]) -> None:
        super().__init__()
        self._layers, self._index, self._names = layers, index, tuple(tensors)
        for name, tensor in tensors.items():
            if isinstance(tensor, torch.nn.Parameter):
                self.register_parameter(name, tensor)
            else:
                self.register_buffer(name, tensor)

    def forward(self, *bottoms: Tensor) -> Tensor | tuple[Tensor, ...]:
        layers, index = self._twin if self.training and self._twin else (self._layers, self._index)
        names = self._names + self._counters[1 if self.training else 0]
        held = [getattr(self, name) for name in names]
        tops: list[Tensor] = _run(layers.key, index, self.training, *bottoms, *held)
        return tops[0] if len(tops) == 1 else tuple(tops)

    def set_up_training(self, twin: tuple[_Layers, int] | None) -> None:
        self._twin = twin
        test = own_passes.counters_of(self._layers.test.steps[self._index].layer)
        train = own_passes.counters_of(self._learner()[1])
        self._counters = tuple(test), tuple(train)
        for name, tensor in (test | train).items():
            self.register_buffer(name, tensor)

    def _learner(self) -> tuple[Net, Layer]:
        layers, index = self._twin or (self._layers, self._index)
        return layers.train.net, layers.train.steps[index].layer

    def solver_params(self) -> dict[str, Param]:
        """How the solver sees each of its parameters, by name."""
        net, layer = self._learner()
        params = {param.blob.data_buffer: param for param in net.params.learnable}
        return {n: params[b.data_buffer] for n, b in zip(self._names, layer.params, strict=True)}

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


class Noise(torch.nn.Module):
    """A random source of the TRAIN net. A top with the declared batch size takes that of a call."""

    def __init__(self, step: Step, batch: Shape) -> None:
        super().__init__()
        fillers = list(step.layer.definition.dummy_data_param.data_filler) * len(step.outputs)
        self._tops = [
            (top.blob.shape, top.blob.shape[:1] == batch, *self._line(filler))
            for top, filler in zip(step.outputs, fillers, strict=False)
        ]

    @staticmethod
    def _line(filler: FillerParameter) -> tuple[bool, float, float]:
        """Whether the draws are normal, and their factor and shift."""
        if filler.type == "uniform":
            return False, filler.max - filler.min, filler.min
        return (
            (True, filler.std, filler.mean)
            if filler.type == "gaussian"
            else (False, 0, filler.value)
        )

    def forward(self, first_input: Tensor) -> tuple[Tensor, ...]:
        tops = []
        dtype = first_input.dtype if first_input.is_floating_point() else None
        for shape, follows, is_normal, factor, shift in self._tops:
            size = (*first_input.shape[:1], *shape[1:]) if follows else shape
            draw = torch.randn if is_normal else torch.rand
            tops.append(draw(size, dtype=dtype, device=first_input.device) * factor + shift)
        return tuple(tops)


class CaffeModule(torch.nn.Module):
    """A net as a `torch.nn.Module`. `load_module` makes one.

    Each layer is a submodule of its name. `train()` runs the TRAIN net's layers, and `eval()` the
    TEST net's. The module can be copied, compiled, exported, and saved whole with `torch.save`.

    Attributes:
        inputs: The declared shape of each input, by blob name. Any batch size works.
        outputs: The names of the blobs that it returns.
        loss_weights: The weight of each output that is a loss. The outputs are not yet weighted.

    Example:
        >>> model = pycaffe_lite.load_module("deploy.prototxt", "trained.caffemodel")
        >>> model.inputs, model.outputs
        ({'data': (1, 1, 28, 28)}, ['scores'])
        >>> model.conv1.weight.shape
        torch.Size([16, 1, 5, 5])
    """

    # If the TRAIN net has other layers than the TEST net.
    _train_layers: _Layers | None = None
    _train_wiring: _Wiring | None = None

    def __init__(
        self, draft: NetDraft, net: Net, every_value: bool = False, training: Training | None = None
    ) -> None:
        super().__init__()
        self._layers = _Layers.of(draft, net.context.dialect)
        plan = Plan(net, draft.outputs)
        plan.shapes(plan.declared)
        results = {f"{i}": v for i, v in enumerate(plan.written)} if every_value else plan.outputs
        self.inputs: dict[str, tuple[int, ...]] = dict(plan.declared)
        self.outputs: list[str] = list(results)
        self.loss_weights: dict[str, float] = {}
        plans = {self._layers: plan}
        if training:
            self._train_layers = _Layers.of(training.draft, net.context.dialect)
            train = plans[self._train_layers] = Plan(training.net, training.draft.outputs)
        names, tensors = _names([*plans.values()]), _tensors([x.net for x in plans.values()])
        for layers, each in plans.items():
            for index, step in enumerate(each.steps):
                held = zip(param_names(step.layer), step.layer.params, strict=True)
                module, twin = self._modules.get(names[step.layer]), None
                if module is not None:
                    twin = layers, index
                elif step.inputs or step.layer.params:
                    module = LayerModule(
                        layers, index, {n: tensors[b.data_buffer] for n, b in held}
                    )
                elif is_noise(step.layer.definition):
                    module = Noise(step, next(iter(each.declared.values()))[:1])
                else:
                    module = Constants([value.blob.data for value in step.outputs])
                if isinstance(module, LayerModule):
                    module.set_up_training(twin)
                self.add_module(names[step.layer], module)
        if training:
            given = {training.aliases.get(name, name): v for name, v in train.inputs.items()}
            self.inputs |= {n: v.blob.shape for n, v in given.items() if n not in self.inputs}
            wanted = [train.outputs[name] for name in self.outputs]
            self._train_wiring = _wiring(train, names, [*map(given.get, self.inputs)], wanted)
        self._wiring = _wiring(
            plan, names, [*map(plan.inputs.get, self.inputs)], [*results.values()]
        )
        self.__class__ = _class_taking(tuple(self.inputs))
        self.eval()

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = {"loss_weights": {}} | state  # Version 1 has none.
        super().__setstate__(state)  # type: ignore[no-untyped-call]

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
        steady, unsteady, results = (self.training and self._train_wiring) or self._wiring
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

    def parameter_groups(self) -> list[dict[str, Any]]:
        """The parameters that learn, grouped by `lr_mult` and `decay_mult`.

        An optimizer of `torch.optim` multiplies its `lr` and `weight_decay` by these. Both are 1
        for the parameters of a submodule that has been added, or has replaced a layer.

        Returns:
            New groups, for one optimizer.

        Example:
            >>> model = pycaffe_lite.load_module("deploy.prototxt", "trained.caffemodel")
            >>> optimizer = torch.optim.SGD(model.parameter_groups(), lr=0.01, weight_decay=5e-4)
            >>> all(g["lr"] == 0.01 * g["lr_mult"] for g in optimizer.param_groups)
            True
        """
        return module_optimizers.groups(self._held(), self._used_in_training())

    def optimizer(self, solver: File, snapshot: File | None = None) -> torch.optim.Optimizer:
        """An optimizer with a solver's update rule, decay, clipping and schedule.

        Call its `step()` after every `iter_size` backward passes. It sets its own rate.

        Args:
            solver: The solver's prototxt. The net that it names is not read.
            snapshot: A solver state to go on from. The optimizer takes its history and iteration,
                and the module its weights and counters.

        Returns:
            The optimizer. It also has the attributes `iteration` and `iter_size`.

        Raises:
            DefinitionError: The solver cannot be read, or has a setting that only `train` follows.
            WeightsError: The snapshot cannot be read, or does not fit the module.

        Example:
            >>> model = pycaffe_lite.load_module("net.prototxt", outputs="loss").train()
            >>> optimizer = model.optimizer("solver.prototxt")
            >>> model(torch.rand(5, 1, 28, 28), torch.arange(5)).backward()
            >>> optimizer.step()
            >>> optimizer.iteration
            1
        """
        optimizer = module_optimizers.for_solver(
            os.fspath(solver), self._held(), self._used_in_training()
        )
        if snapshot is not None:
            plans = [x.train for x in (self._layers, self._train_layers) if x]
            names = _names(plans)
            modules = {x.layer: self._modules[names[x.layer]] for x in plans[-1].steps}
            module_optimizers.resume(optimizer, os.fspath(snapshot), plans[-1].net, modules)
        return optimizer

    def _held(self) -> Held:
        """The solver's view of the parameters that come from the prototxt."""
        held: Held = {}
        for module in (each for each in self.modules() if isinstance(each, LayerModule)):
            params = module.solver_params()
            for path, tensor in module.named_parameters():  # Pruning and its like rename them.
                name = path.removeprefix("parametrizations.").split(".")[0].removesuffix("_orig")
                if name in params and (tensor not in held or module._twin):
                    held[tensor] = params[name]
        return held

    def _used_in_training(self) -> Iterator[Tensor]:
        test, train = (
            {wire.module for wire in (*wiring[0], *wiring[1])}
            for wiring in (self._wiring, self._train_wiring or self._wiring)
        )
        for path, tensor in self.named_parameters(remove_duplicate=False):
            if path.split(".")[0] not in test - train:
                yield tensor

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
        plans = [each.test for each in (self._layers, self._train_layers) if each]
        names, net = _names(plans), copy.copy(plans[0].net)
        saved = {layer.name for layer in net.layers if layer.params}
        more = [layer for layer in names if layer.params and layer.name not in saved]
        unsaved = {layer.name for layer in more}
        net.layers = [layer for layer in net.layers if layer.name not in unsaved] + more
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
        net_weights.save(os.fspath(path), net, values)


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


def _names(plans: Sequence[Plan]) -> dict[Layer, str]:
    """Twins in two plans are one submodule, if they are called alike."""
    firsts: dict[object, Layer] = {}
    twins: dict[Layer, Layer] = {}
    for plan in plans:
        seen: Counter[object] = Counter()
        for step in plan.steps:
            layer = step.layer
            form = layer.name, len(step.inputs), len(step.outputs), len(layer.params)
            seen[form] += 1
            is_source = not (step.inputs or layer.params)
            twins[layer] = layer if is_source else firsts.setdefault((form, seen[form]), layer)
    names = module_names(dict.fromkeys(twins.values()))
    return {layer: names[twin] for layer, twin in twins.items()}


def _tensors(nets: Sequence[Net]) -> dict[Buffer, Tensor]:
    """One for each parameter, however many layers share it. The last net says if it learns."""
    statistics = {b for net in nets for each in net.layers for b in each.statistics}
    tensors = {}
    for param in {p.blob.data_buffer: p for net in nets for p in net.params.learnable}.values():
        data = memory_order.row_major(param.blob.data)
        learns = bool(param.spec.lr_mult)
        tensors[param.blob.data_buffer] = (
            data if param.blob in statistics else torch.nn.Parameter(data, requires_grad=learns)
        )
    return tensors


def _wiring(
    plan: Plan, names: Mapping[Layer, str], inputs: Sequence[Value | None], results: Sequence[Value]
) -> _Wiring:
    """`inputs` are in the order of a call, with None for one that this plan does not read."""
    numbers = {value: i for i, value in enumerate([*inputs, *plan.written])}
    needed, wires = set(results), []
    for step in reversed(plan.steps):
        reads = [*plan.inputs.values()][:1] if is_noise(step.layer.definition) else step.inputs
        last_used = {*reads, *step.outputs} - needed
        needed |= last_used
        groups = (reads, step.outputs, last_used)
        wires.append(_Wire(names[step.layer], *(tuple(numbers[v] for v in g) for g in groups)))
    wires.reverse()
    layers = (step.layer for step in plan.steps)
    unsteady = (x.data_dependent_axis is not None or own_passes.scores(x) for x in layers)
    cut = next((index for index, found in enumerate(unsteady) if found), len(wires))
    return wires[:cut], wires[cut:], [numbers[value] for value in results]
