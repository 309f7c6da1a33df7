"""Bring old syntax up to date, with the lines that Caffe logs about it."""

from __future__ import annotations

import enum
import logging

from pycaffe_lite import glog
from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.formats import intel_nets, old_layers
from pycaffe_lite.formats.caffe_pb2 import LayerParameter
from pycaffe_lite.formats.place import LocatedNet, LocatedSolver

_ATTEMPT = "Attempting to upgrade input file specified using deprecated "
_SUCCESS = "Successfully upgraded file specified using deprecated "
_FUTURE = "Note that future Caffe releases will "


class Upgrade(enum.Enum):
    """Each old form, in the order of upgrading, with its log lines by their source line."""

    V0 = (
        (26, _ATTEMPT + "V0LayerParameter: {}"),
        (34, _SUCCESS + "V0LayerParameter"),
        (
            37,
            _FUTURE + "not support V0NetParameter; use ./build/tools/upgrade_net_proto_text for "
            "prototxt and ./build/tools/upgrade_net_proto_binary for model weights upgrade this "
            "and any other net protos to the new format.",
        ),
    )
    TRANSFORM = (
        (44, _ATTEMPT + "transformation parameters: {}"),
        (47, _SUCCESS + "data transformation parameters."),
        (49, _FUTURE + "only support transform_param messages for transformation fields."),
    )
    V1 = ((53, _ATTEMPT + "V1LayerParameter: {}"), (61, _SUCCESS + "V1LayerParameter"))
    INPUT = (
        (67, _ATTEMPT + "input fields: {}"),
        (70, _SUCCESS + "input fields."),
        (72, _FUTURE + "only support input layers and not input fields."),
    )
    BATCH_NORM = (
        (77, "Attempting to upgrade batch norm layers using deprecated params: {}"),
        (80, "Successfully upgraded batch norm layers using deprecated params."),
    )
    SOLVER_TYPE = (
        (1082, _ATTEMPT + "'solver_type' field (enum)': {}"),
        (1089, _SUCCESS + "'solver_type' field (enum) to 'type' field (string)."),
        (1091, _FUTURE + "only support 'type' field (string) for a solver's type."),
    )


def log_upgrades(done: set[Upgrade], path: str) -> None:
    for upgrade in Upgrade:
        for line, text in upgrade.value if upgrade in done else ():
            level = logging.WARNING if text.startswith(_FUTURE) else logging.INFO
            glog.caffe(f"upgrade_proto.cpp:{line}", text.format(path), level)


def upgrade_net(net: LocatedNet) -> bool:
    """Returns whether there was anything to do."""
    steps = {
        Upgrade.V0: old_layers.v0_to_v1,
        Upgrade.TRANSFORM: old_layers.move_transform_fields,
        Upgrade.V1: old_layers.v1_to_current,
        Upgrade.INPUT: _inputs_to_layer,
        Upgrade.BATCH_NORM: _freeze_batch_norm,
    }
    done = {upgrade for upgrade, step in steps.items() if step(net)}
    log_upgrades(done, net.place.path)
    intel_nets.settle_batch_norms(net.message)
    return bool(done)


def upgrade_solver(solver: LocatedSolver) -> bool:
    message = solver.message
    if not message.HasField("solver_type"):
        return False
    if message.HasField("type"):
        raise DefinitionError(
            f"{solver.place.of('solver_type')}: solver_type is the old spelling of type, "
            "which is set too. Keep only one."
        )
    names = ("SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam")
    message.type = names[message.solver_type]
    message.ClearField("solver_type")
    log_upgrades({Upgrade.SOLVER_TYPE}, solver.place.path)
    return True


def _inputs_to_layer(net: LocatedNet) -> bool:
    message, place = net.message, net.place.of("input")
    if not message.input:
        return False
    sizes = list(message.input_dim)
    shapes = [list(shape.dim) for shape in message.input_shape]
    has_clips = any(layer.type.endswith("3D") for layer in message.layer)  # C3D 1.0 has five axes.
    axes = 5 if has_clips and len(sizes) == 5 * len(message.input) else 4
    shapes = shapes or [sizes[i : i + axes] for i in range(0, len(sizes) - axes + 1, axes)]
    if shapes or sizes:  # Old training nets may name inputs without shapes; those are dropped.
        if len(shapes) < len(message.input):
            raise DefinitionError(
                f"{place}: each input needs one input_shape or four input_dim values, "
                f"but only {len(shapes)} of the {len(message.input)} inputs have that."
            )
        layer = LayerParameter(name="input", type="Input", top=message.input)
        for shape in shapes[: len(message.input)]:
            layer.input_param.shape.add(dim=shape)
        message.layer.insert(0, layer)
        net.place.fields.setdefault("layer", []).insert(0, place)
    for name in ("input", "input_dim", "input_shape"):
        message.ClearField(name)
    return True


def _freeze_batch_norm(net: LocatedNet) -> bool:
    old = [each for each in net.message.layer if each.type == "BatchNorm" and len(each.param) == 3]
    for layer in old:
        for spec in layer.param:
            spec.lr_mult = spec.decay_mult = 0
    return bool(old)
