"""Export a net and its weights to ONNX, to PyTorch or to another format of weights.

The suffix of --output picks the format: .py, .onnx, .pt2, .safetensors, .npz, .caffemodel or .h5.
In a training net, data layers become inputs and the losses go. The file is run and compared with
our forward pass, and appears only if they agree. Example:

  pycaffe-lite export --model net.prototxt --weights run_iter_5000.caffemodel --output net.onnx

With --solver it writes a PyTorch project, which trains on without this package.
"""

from __future__ import annotations

import argparse
import inspect
import os
from contextlib import suppress

from pycaffe_lite.cli import flags
from pycaffe_lite.cli.terminal import complain, show
from pycaffe_lite.errors import DefinitionError, one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    flags.add_model_flag(parser)
    kinds = "caffemodel, HDF5, safetensors, npz or state dict"
    flags.add_list_flag(parser, "weights", f"{kinds}; FILE@MAP renames by a name map")
    add("--output", metavar="FILE", help="the file to write; with --solver, the folder")
    add("--solver", metavar="FILE", help="write this recipe as a PyTorch project")
    add("--snapshot", metavar="FILE", help="with --solver: the solver state to go on from")
    flags.add_input_shape_flag(parser)
    flags.add_list_flag(parser, "outputs", "the blobs to return (default: the net's results)")
    flags.add_switch(parser, "expose_hidden", "make the states of LSTM and RNN inputs and outputs")
    flags.add_switch(parser, "softmax", "put a Softmax in the place of each softmax loss")
    flags.add_switch(parser, "dynamic_size", "leave the inputs' height and width free")
    flags.add_switch(parser, "fold", "merge BatchNorm, Scale and Bias into the layer before them")
    flags.add_switch(parser, "transform", "build in the mean and scale of the data layer")
    add(
        "--channel_swap",
        type=flags.integers,
        default=[],
        metavar="2,1,0",
        help="first reorder the channels",
    )
    add("--raw_scale", type=float, default=1, metavar="X", help="then multiply the input by this")
    add(
        "--mean",
        type=flags.mean,
        metavar="A,B,C|FILE",
        help="then subtract these values, or a mean image",
    )
    add("--scale", type=float, metavar="X", help="then multiply by this")
    add("--deploy", metavar="FILE", help="write the exported net as a prototxt")
    add(
        "--tolerance",
        type=float,
        default=1e-3,
        metavar="X",
        help="the difference allowed, as a share of an output's range (default: 0.001)",
    )
    add("--noverify", dest="verify", action="store_false", help="do not run the export")
    flags.add_data_flag(parser)
    flags.add_net_flags(parser, "net")


def run(options: argparse.Namespace) -> None:
    if options.solver:
        _export_project(options)
        return
    if options.snapshot:
        raise DefinitionError("--snapshot needs --solver. To export a net, give its --weights.")

    from pycaffe_lite.export.axes import in_words
    from pycaffe_lite.export.exporter import export_model

    options.input_shape = dict(options.input_shape)
    result = export_model(**flags.keywords(options, but=("solver", "snapshot")))
    written = list(filter(None, (options.output, options.deploy)))
    lines = [f"Wrote {' and '.join(written)}"]
    for role, shapes in (("Input", result.inputs), ("Output", result.outputs)):
        lines += [f"{role} {one_line(name)} {in_words(shape)}" for name, shape in shapes.items()]
    if result.difference is None:
        lines += ["Not verified."] * bool(options.output)
    else:
        lines.append(
            f"Largest difference from our forward pass: {result.difference:.3g} "
            f"({result.relative_difference:.3g} of the output's range)"
        )
    taken = any(map(_is_standard_output, written))
    (complain if taken else show)("\n".join(lines))


def _export_project(options: argparse.Namespace) -> None:
    from pycaffe_lite.workflows.project_export import export_project

    given, taken = flags.keywords(options), inspect.signature(export_project).parameters
    add_arguments(usual := argparse.ArgumentParser())
    for name, value in given.items():
        if name not in taken and value != usual.get_default(name):
            raise DefinitionError(f"--{name} is for a net. Leave it out with --solver.")
    if not options.output:
        raise DefinitionError("name the project's folder with --output.")
    difference = export_project(**{name: given[name] for name in taken})
    show(f"Wrote {options.output}. To train, run its train.py.")
    verdict = f"Largest difference from our solver's weights after ten steps: {difference or 0:.3g}"
    show("Not verified." if difference is None else verdict)


def _is_standard_output(path: str) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.stat(path), os.fstat(1))  # noqa: PTH116
    return False
