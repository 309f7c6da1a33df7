"""Which of the optimizers in helpers/ stands for a solver, and with which options."""

from __future__ import annotations

from typing import Any

from pycaffe_lite.errors import DefinitionError
from pycaffe_lite.export.pytorch.helpers import optimizers
from pycaffe_lite.formats.place import LocatedSolver
from pycaffe_lite.solver.vendor_updater import DECOUPLED

_RULES: dict[str, tuple[type[optimizers.CaffeOptimizer], tuple[str, ...]]] = {
    "SGD": (optimizers.CaffeSGD, ("momentum",)),
    "Nesterov": (optimizers.CaffeNesterov, ("momentum",)),
    "AdaGrad": (optimizers.CaffeAdaGrad, ("delta",)),
    "RMSProp": (optimizers.CaffeRMSProp, ("rms_decay", "delta")),
    "AdaDelta": (optimizers.CaffeAdaDelta, ("momentum", "delta")),
    "Adam": (optimizers.CaffeAdam, ("momentum", "momentum2", "delta")),
}
# Those that are followed, and those that play no part in an update.
_KNOWN = """net net_param train_net train_net_param train_state weights test_net test_net_param
    test_state test_iter test_interval test_initialization test_compute_loss max_iter iter_size
    random_seed display average_loss debug_info base_lr lr_policy gamma power stepsize stepvalue
    stagelr stageiter plateau_winsize type momentum momentum2 rms_decay delta weight_decay
    regularization_type clip_gradients solver_type snapshot snapshot_prefix snapshot_diff
    snapshot_after_train snapshot_format solver_mode device_id layer_wise_reduce eval_type
    ap_version show_per_class_result"""


def of(solver: LocatedSolver) -> tuple[type[optimizers.CaffeOptimizer], dict[str, Any]]:
    """The solver's settings must have been checked."""
    o = solver.message
    for field, value in o.ListFields():
        is_decoupled = field.name == "regularization_type" and value == DECOUPLED
        if is_decoupled or (field.name not in _KNOWN.split() and value != field.default_value):
            raise DefinitionError(
                f"{solver.place.of(field.name)}: {field.name} has no counterpart in the PyTorch "
                "optimizers. Remove it, or train with `pycaffe-lite train`."
            )
    kind, names = _RULES[o.type]
    options = {name: getattr(o, name) for name in names}
    more = {
        "weight_decay": o.weight_decay or None,
        "l1": o.regularization_type == "L1" or None,
        "clip_gradients": o.clip_gradients if o.clip_gradients >= 0 else None,
        "iter_size": o.iter_size if o.iter_size > 1 else None,
    }
    return kind, options | {name: value for name, value in more.items() if value is not None}
