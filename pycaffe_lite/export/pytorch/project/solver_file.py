"""solver.py: the settings, the schedule, the parameter groups and the update rule."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from pycaffe_lite.core.blob import to_array
from pycaffe_lite.errors import at
from pycaffe_lite.export.pytorch import helper_source, model_file, optimizer_options
from pycaffe_lite.export.pytorch.code import Code, not_emitted
from pycaffe_lite.export.pytorch.spelling import call, literal, quoted, wrapped
from pycaffe_lite.formats.blobs import Floats
from pycaffe_lite.solver.solver import Solver

HISTORY = "history.safetensors"
_INDENT = "    "
_RESUME = f'''    history = load_file(Path(__file__).resolve().with_name("{HISTORY}"))
    for name, p in model.named_parameters():
        keys = [f"{{name}}.{{i}}" for i in range(optimizer.histories)]
        if keys[0] in history:
            optimizer.state[p]["history"] = [history[key].to(p) for key in keys]
    for group in optimizer.param_groups:
        group["iteration"] = START'''


def _rate(solver: Solver) -> str:
    o = solver.options
    base, gamma, power = map(literal, (o.base_lr, o.gamma, o.power))
    match o.lr_policy:
        case "fixed":
            return f"return {base}"
        case "step":
            return f"return {base} * {gamma} ** (iteration // {o.stepsize})"
        case "exp":
            return f"return {base} * {gamma}**iteration"
        case "inv":
            return f"return {base} * (1 + {gamma} * iteration) ** {literal(-o.power)}"
        case "poly":
            return f"return {base} * (1 - iteration / MAX_ITER) ** {power}"
        case "sigmoid":
            return f"return {base} * (1 + math.tanh({gamma} * (iteration - {o.stepsize}) / 2)) / 2"
        case "multistep":
            drops = f"drops = {literal(_drops(solver))}"
            return f"{drops}\nreturn {base} * {gamma} ** sum(iteration >= each for each in drops)"
        case "multifixed":
            stages = literal(list(zip(o.stageiter, o.stagelr, strict=True)))
            rate = "next((rate for end, rate in stages if iteration <= end), stages[-1][1])"
            return f"stages = {stages}\nreturn {rate}"
    with at(solver.definition.place.of("lr_policy")):
        raise not_emitted(f'the policy "{o.lr_policy}"')


def _drops(solver: Solver) -> list[int]:
    """Caffe takes one step an iteration at most, and a snapshot says how many are taken."""
    taken, found = solver.schedule.step, list[int]()
    for index, value in enumerate(solver.options.stepvalue):
        earliest = found[-1] + 1 if index > taken else solver.iteration
        found.append(min(value, solver.iteration) if index < taken else max(value, earliest))
    return found


def _groups(solver: Solver, code: Code) -> list[dict[str, object]]:
    members: dict[tuple[float, float], list[str]] = {}
    for param in solver.net.params.learnable:
        if param.own_rule:
            with at(param.own_rule.place):
                raise not_emitted("update_rule")
        key = code.owners.get(param.blob.data_buffer)
        if key and code.state[key].learns and param.spec.lr_mult:
            members.setdefault((param.spec.lr_mult, param.spec.decay_mult), []).append(key)
    return [
        {'"params"': [f"model.{key}" for key in keys], '"lr_mult"': lr, '"decay_mult"': decay}
        for (lr, decay), keys in members.items()
    ]


def history(solver: Solver, code: Code) -> dict[str, Floats]:
    """By a parameter's key and the number of the tensor, in PyTorch's layout."""
    params, found = solver.net.params.learnable, {}
    for index, tensor in enumerate(solver.updater.history_in_file_order()):
        number, param = index // len(params), params[index % len(params)]
        if (key := code.owners.get(param.blob.data_buffer)) and code.state[key].learns:
            found[f"{key}.{number}"] = code.state[key].arrange(to_array(tensor))
    return found


def text(
    solver: Solver, code: Code, loss_weights: Mapping[str, float], tests: Sequence[str]
) -> str:
    o = solver.options
    kind, options = optimizer_options.of(solver.definition)
    settings = {
        "START": solver.iteration or None,
        "MAX_ITER": o.max_iter,
        "DISPLAY": o.display,
        "SNAPSHOT": o.snapshot,
        "TEST_INTERVAL": o.test_interval,
        "TEST_AT_START": o.test_initialization,
        "TEST_ITER": dict(zip(map(quoted, tests), o.test_iter, strict=True)),
        "SEED": solver.net.context.random.seed,
        "LOSS_WEIGHTS": {quoted(name): weight for name, weight in loss_weights.items()},
    }
    constants = [f"{name} = {literal(x)}" for name, x in settings.items() if x is not None]
    optimizer = call(kind.__name__, "parameter_groups(model)", "learning_rate", **options)
    resuming = [*_body(f"optimizer = {optimizer}"), _RESUME, f"{_INDENT}return optimizer"]
    parts = [
        ["def learning_rate(iteration: int) -> float:", *_body(_rate(solver))],
        [
            "def parameter_groups(model: nn.Module) -> list[dict[str, Any]]:",
            *_body(f"return {literal(_groups(solver, code))}"),
        ],
        [
            "def make_optimizer(model: nn.Module) -> CaffeOptimizer:",
            *(resuming if solver.iteration else _body(f"return {optimizer}")),
        ],
    ]
    about = model_file.docstring(["The settings of Caffe's solver, and its update rule."])
    head = "\n".join(line for each in constants for line in wrapped(each))
    return helper_source.completed(about, "\n\n\n".join(map("\n".join, parts)), head)


def _body(statements: str) -> Iterator[str]:
    for statement in statements.split("\n"):
        yield from wrapped(statement, _INDENT)
