"""Write a solver with its nets as a PyTorch project that trains on without this package."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

from pycaffe_lite import glog
from pycaffe_lite.core.context import Context
from pycaffe_lite.errors import DefinitionError, OutputError
from pycaffe_lite.export.pytorch import model_file, optimizer_options, project
from pycaffe_lite.export.pytorch.project import dataset_file, readme, solver_file, verification
from pycaffe_lite.export.pytorch.project.phases import Phase, model_text
from pycaffe_lite.formats import output_files, paths
from pycaffe_lite.formats.dialects import Dialect
from pycaffe_lite.formats.moves import Data
from pycaffe_lite.rng import RandomStream
from pycaffe_lite.runtime import machine
from pycaffe_lite.runtime.arguments import File, Files, stage_list
from pycaffe_lite.runtime.starting_point import Start
from pycaffe_lite.solver.solver import Solver, check_settings
from pycaffe_lite.workflows.training import read_solver


@paths.following_data
def export_project(
    solver: File,
    output: File,
    *,
    weights: Files = (),
    snapshot: File | None = None,
    verify: bool = True,
    stage: str | Sequence[str] = (),
    level: int = 0,
    dialect: str | None = None,
    plugins: Sequence[str] = (),
    data: Data = (),
) -> float | None:
    """Write a recipe as a PyTorch project, as `pycaffe-lite export --solver` does.

    Args:
        solver: The solver's prototxt. The data of its nets must be there.
        output: The folder to write. It must be new or empty.
        weights: Weight files to start from. By default the solver's, or its fillers.
        snapshot: A solver state to go on from, with its iteration and its history.
        verify: Compare the project's data, tests and first ten steps with our solver's.
        stage: Stages of the training net.
        level: Its level.
        dialect: The fork to follow where forks disagree. By default, what the files show.
        plugins: Modules or .py files that add layer types.
        data: Where the recipe's files are now, as for `train`.

    Returns:
        The largest difference in a weight after those steps. None if it was not verified.

    Raises:
        DefinitionError: The recipe cannot be run, or has a part that cannot be written as source.
        DataError: Its data cannot be read.
        WeightsError: The weights or the snapshot do not fit it.
        OutputError: The folder holds files, or the project differs from our solver. After any
            error, nothing is written.

    Example:
        >>> pycaffe_lite.export_project("solver.prototxt", "project", verify=False)
        >>> import os
        >>> os.path.exists("project/train.py")
        True
    """
    folder = Path(os.path.realpath(output))
    with output_files.failing_as(os.fspath(output)):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise OutputError(f"{output} exists, and is no empty folder. Choose another name.")
    with (
        glog.only_our_remarks(),
        output_files.failing_as(os.fspath(output)),
        output_files.scratch_folder(folder) as staged,
    ):
        definition = read_solver(os.fspath(solver), stage_list(stage), level, plugins)
        check_settings(definition)
        optimizer_options.of(definition)
        start = Start(definition, weights=weights, snapshot=snapshot)
        context = Context(RandomStream(start.seed()), dialect=Dialect(dialect, start.weights))
        options, interval = definition.message, definition.message.snapshot
        options.snapshot, options.snapshot_after_train = 0, False  # So it needs no folder for them.
        with Solver(definition, context, []) as run:
            options.snapshot = interval
            start.apply(run)
            run.lint()
            difference = _write(run, staged, verify)
        if folder.exists():
            for file in staged.iterdir():
                output_files.publish(file, folder / file.name)
        else:
            output_files.publish(staged, folder)
    return difference


def _write(run: Solver, folder: Path, verify: bool) -> float | None:
    for borrowing in run.tester.borrowings:
        borrowing.share()
    tests = [f"test_{n}" if n > 1 else "test" for n in range(1, len(run.test_nets) + 1)]
    phases = list(map(Phase, ["train", *tests], [run.net, *run.test_nets]))
    if not phases[0].loss_weights:
        raise DefinitionError(f"{run.definition.place}: its training net has no loss.")
    about = [f"{run.net.name or 'A net'} with its losses, exported from Caffe by pycaffe_lite."]
    code, model = model_text(phases, [*about, "dataset.py has the preprocessing."])
    sources = {
        "model.py": model,
        "dataset.py": dataset_file.text(phases, folder),
        "solver.py": solver_file.text(run, code, phases[0].loss_weights, tests),
        "train.py": resources.files(project).joinpath("train.py.in").read_text(encoding="utf-8"),
    }
    for name, text in (
        sources | {"requirements.txt": readme.requirements(sources.values())}
    ).items():
        (folder / name).write_bytes(text.encode())
    model_file.write_weights(folder / "model.safetensors", code)
    if first := run.iteration:
        model_file.write_arrays(folder / solver_file.HISTORY, solver_file.history(run, code))
    difference, end = None, run.options.max_iter
    if verify:
        # Both sides use the plainest kernels. Other rounding would flip a ReLU now and then.
        plain = machine.tuned_for(run.net.context.device, machine.Tuning(engine="native"))
        with output_files.scratch_folder(folder / "batches") as scratch, plain:
            difference = verification.verify(run, phases, folder, scratch)
    text = readme.text(model_file.class_name(run.net.name), code, first, end, difference)
    (folder / "README.md").write_bytes(text.encode())
    return difference
