"""Read as much of each of a project's files as a survey needs. No code of the project is run."""

from __future__ import annotations

import mmap
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pycaffe_lite.errors import CaffeError, DefinitionError, WeightsError
from pycaffe_lite.export.inputs import is_data_layer
from pycaffe_lite.formats import caffemodel, files, hdf5, prototxt, schema, upgrade
from pycaffe_lite.formats.blobs import Shape
from pycaffe_lite.formats.caffe_pb2 import TEST, LayerParameter, SolverParameter
from pycaffe_lite.formats.place import Located, LocatedNet, LocatedSolver
from pycaffe_lite.formats.project_tree import Tree
from pycaffe_lite.net import weight_fit
from pycaffe_lite.net.builder import unsupported_types
from pycaffe_lite.net.include_rules import select_layers
from pycaffe_lite.net.layer_probe import traits_of
from pycaffe_lite.workflows.survey import kinds

_MOST_OF_A_SCRIPT = 2**23  # A notebook holds pictures.
_USES_CAFFE = re.compile(
    r"\bcaffe\.(Net|Classifier|Detector|NetSpec|Layer|get_solver|\w+Solver)\b|from caffe import"
    r"|readNetFromCaffe|\bcaffe(\.bin|\.exe)?\"? +(train|test|time)\b|\.prototxt|\.caffemodel"
    r"|\b(convert_(image|anno)set|compute_image_mean|convert_\w+_data)\b"
)
_NAMED_FILE = re.compile(
    r"""(?:[A-Za-z]:)?[\w./\\${}%+~-]*\.(?:prototxt|caffemodel|binaryproto|solverstate)(?:\.h5)?\b"""
)
_TAKES_ARGUMENTS = re.compile(
    r"""\bargv\[\d|required\s*=\s*True|add_argument\(\s*["']\w|\$\{?1\b"""
)
# Such a script writes the project's prototxts, databases or weights anew.
_MAKES_INPUTS = re.compile(
    r"NetSpec|convert_\w+|compute_image_mean|\b(wget|curl)\b|\.save\(.*caffem"
)
_DOES_SOMETHING = re.compile(r"(?m)^(if |for |while |with |try:|(\w[\w, ]*=\s*)?[\w.]+\()")
_SNAPSHOT = re.compile(r"(.*)_iter_(\d{1,18})\.(caffemodel|solverstate)(\.h5)?")


@dataclass
class SurveyItem:
    """One file of a surveyed folder.

    Attributes:
        path: Where it is, from the working directory.
        kind: "solver", "net", "weights", "log", "script", "state", "mean" or "database".
        about: A few words on it, such as "deploy, 24 layers".
        related: The paths of the items that it belongs with.
        missing: The paths that it names, and that are nowhere in the folder.
        remarks: What else to know: where its files were found, and what is wrong with it.

    Example:
        >>> [x.related for x in pycaffe_lite.survey().items if x.path == "deploy.prototxt"]
        [[...'trained.caffemodel'...]]
    """

    path: str
    kind: str
    about: str = ""
    related: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


@dataclass
class NetFile:
    item: SurveyItem
    definition: LocatedNet
    is_supported: bool

    @cached_property
    def for_testing(self) -> LocatedNet:
        """With the layers of the TEST phase alone."""
        net = self.definition.copy()
        net.message.state.phase = TEST
        with suppress(CaffeError):
            layers = [schema.copy_of(layer.message) for layer in select_layers(net)]
            net.message.ClearField("layer")
            net.message.layer.extend(layers)
        return net

    @cached_property
    def sources(self) -> list[LayerParameter]:
        """Those of the TEST phase, or else of any."""
        tested, written = (
            [x for x in net.message.layer if not (x.bottom or traits_of(x).param_names)]
            for net in (self.for_testing, self.definition)
        )
        return tested or written

    @cached_property
    def is_deploy(self) -> bool:
        has_loss = any(traits_of(x).is_loss for x in self.definition.message.layer)
        return not has_loss and not any(map(is_data_layer, self.sources))

    @property
    def modules(self) -> list[str]:
        """Those of its Python layers."""
        names = (layer.python_param.module for layer in self.definition.message.layer)
        return list(dict.fromkeys(filter(None, names)))

    @cached_property
    def learning(self) -> dict[str, int]:
        """The layers that need weights of their own, each with its number of outputs or 0."""
        found, shared = {}, set[str]()
        for layer in self.for_testing.message.layer:
            names = {spec.name for spec in layer.param if spec.name}
            if traits_of(layer).param_names and len(layer.bottom) < 2 and not names & shared:
                found[layer.name] = weight_fit.stated_outputs(layer)
            shared |= names
        return found


@dataclass
class WeightsFile:
    item: SurveyItem
    shapes: dict[str, Shape]  # of each layer's first blob
    has_definitions: bool


@dataclass
class LogFile:
    item: SurveyItem
    head: str

    def setting(self, name: str) -> str:
        """A field of its solver, as written."""
        found = re.search(rf'(?m)^{name}: "?([^"\n]*)', self.head)
        return found[1].strip() if found else ""


@dataclass
class ScriptFile:
    item: SurveyItem
    names: list[str]  # the files that its text names
    is_ready: bool  # It does something when it is run without arguments.


def snapshot_of(path: str) -> tuple[str, int]:
    """The name of its prefix, and its iteration; or "" and -1."""
    found = _SNAPSHOT.fullmatch(Path(path).name)
    return (found[1], int(found[2])) if found else ("", -1)


class Contents:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.items: dict[str, SurveyItem] = {}
        self.solvers: dict[str, LocatedSolver] = {}
        self.nets: dict[str, NetFile] = {}
        self.weights: list[WeightsFile] = []
        self.logs: list[LogFile] = []
        self.scripts: list[ScriptFile] = []
        self._by_real_path: dict[Path, SurveyItem] = {}
        readers = {
            "text": self._read_recipe,
            "weights": self._read_weights,
            "log": self._read_log,
            "script": self._read_script,
        }
        for path, kind in kinds.classify(tree):
            item = SurveyItem(path, kind)
            try:
                is_caffes = readers[kind](item) if kind in readers else True
            except CaffeError as error:
                is_caffes = kind == "text" or ".caffemodel" in path.lower()
                item.about, item.remarks = "unreadable", [str(error).partition("\n")[0]]
                if item.kind == "text":
                    is_solver = re.search(rb"base_lr|max_iter", kinds.head(path))
                    item.kind = "solver" if is_solver else "net"
            if is_caffes:
                self.items[path] = self._by_real_path[Path(path).resolve()] = item

    def at(self, path: str) -> SurveyItem | None:
        """By any spelling of a path that exists."""
        return self._by_real_path.get(Path(path).resolve())

    def _read_recipe(self, item: SurveyItem) -> bool:
        faults: list[str] = []
        text = files.read_text(item.path, DefinitionError)
        recipe = prototxt.parse_either(text, item.path, faults)
        if isinstance(recipe.message, SolverParameter):
            solver = Located(recipe.message, recipe.place)
            upgrade.upgrade_solver(solver)
            item.kind, self.solvers[item.path] = "solver", solver
            item.about = f"{solver.message.type}, {solver.message.max_iter:,} iterations"
        else:
            net = Located(recipe.message, recipe.place)
            upgrade.upgrade_net(net)
            faults = unsupported_types(net.children("layer")) + faults
            item.kind, self.nets[item.path] = "net", NetFile(item, net, not faults)
            role = "deploy" if self.nets[item.path].is_deploy else "training"
            item.about = f"{role}, {len(net.message.layer)} layers"
        if faults:
            more = f" `check` on the file lists {len(faults) - 1} more." * (len(faults) > 1)
            item.remarks.append(faults[0] + more)
        return True

    def _read_weights(self, item: SurveyItem) -> bool:
        """A binary file is mapped, so that its values are never read."""
        path = item.path
        if hdf5.is_hdf5(path, WeightsError) or not kinds.head(path, 1):
            weights = caffemodel.read(path)
        else:
            with files.reading(path, WeightsError) as file:
                pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            weights = caffemodel.parse(memoryview(pages), path)
        layers = [layer for layer in weights.layers if layer.blobs]
        count = sum(blob.data.size for layer in layers for blob in layer.blobs.values())
        shapes = {layer.name: layer.blobs[min(layer.blobs)].data.shape for layer in layers}
        item.about = f"{len(layers)} layers, {count:,} parameters"
        self.weights += [WeightsFile(item, shapes, weights.has_definitions)] * bool(count)
        return bool(count)

    def _read_log(self, item: SurveyItem) -> bool:
        self.logs.append(log := LogFile(item, kinds.text_of(kinds.head(item.path, 2**16))))
        if iterations := log.setting("max_iter"):
            item.about = f"training, max_iter {iterations}"
        return True

    def _read_script(self, item: SurveyItem) -> bool:
        text = kinds.text_of(kinds.head(item.path, _MOST_OF_A_SCRIPT))
        text = re.sub(r"(?m)^[ \t]*#.*", "", text)
        if not _USES_CAFFE.search(text):
            return False
        # Only short words are searched: a notebook has lines of megabytes.
        words = re.findall(r"""(?<![^\s"'=(,])[^\s"'=(,]{1,300}(?![^\s"'=(,])""", text)
        found = (_NAMED_FILE.search(word) for word in words if re.search("proto|caffem|solv", word))
        names = list(dict.fromkeys(name[0] for name in found if name))
        is_layer = bool(re.search(r"\(\s*caffe\.Layer\s*\)", text))
        is_batch = item.path.lower().endswith((".bat", ".cmd"))
        is_module = is_layer or (item.path.endswith(".py") and not _DOES_SOMETHING.search(text))
        needs_thought = _TAKES_ARGUMENTS.search(text) or _MAKES_INPUTS.search(text)
        is_ready = not (is_module or is_batch or needs_thought)
        item.about = "Python layers" * is_layer or "a Windows batch file" * is_batch
        self.scripts.append(ScriptFile(item, names, is_ready))
        return True
