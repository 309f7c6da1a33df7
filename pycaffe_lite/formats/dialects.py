"""Which fork to follow, where forks give one name different meanings.

People mix forks in one build, so each shared name is resolved by itself.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from google.protobuf.message import Message

from pycaffe_lite import glog
from pycaffe_lite.errors import CaffeError, DefinitionError, not_one_of
from pycaffe_lite.formats import plugin_fields, schema
from pycaffe_lite.formats.caffe_pb2 import BatchNormParameter, LayerParameter
from pycaffe_lite.formats.fork_table import (
    BEFORE_1_0,
    BN_KIN,
    CHANGED,
    DEFAULTS,
    DIALECTS,
    ERA,
    ERAS,
    FORKS,
    FRACTION,
    HED,
    LABELS,
    LSOFTMAX,
    NAN,
    NVCAFFE,
    NVCAFFE_15,
    NVCAFFE_16,
    OCR,
    PSPNET,
    RCF,
    RELEASE,
    SEGNET,
    SINCE_1_0,
    TSN,
    WINDOWS,
)

# No plugin could replace these when the first format of a saved CaffeModule was written.
_BUILT_IN_AT_V1 = """Axpy CenterLoss ChannelScale ConvolutionDepthwise DepthwiseConvolution
    DetectionOutput Flip GeneralContrastiveLoss GeneralTripletLoss InnerDistance Insanity Interp
    LabelSpecificAdd MarginInnerProduct Normalize NormalizeBBox Permute PriorBox ROIPooling ReLU6
    ShuffleChannel SmoothL1Loss Upsample"""


class Dialect:
    """The meanings that one run gives the shared names. Each is settled at its first use.

    A saved CaffeModule pickles this, so it holds only plain values.
    """

    _weights: Sequence[str] = ()

    def __init__(self, chosen: str | None = None, weights: Sequence[str] = ()) -> None:
        """`chosen` may have several names, with commas. The first with a meaning decides.

        `weights` are the files that the nets will get. They are read only if a BN is in doubt.
        """
        self._weights, self._bn_layers = weights, set[str]()
        for name in () if chosen is None else chosen.split(","):
            if name not in DIALECTS:
                raise not_one_of("dialect", name, DIALECTS)
        self._chosen = chosen
        self._signs: dict[str, list[str]] = {}  # those in the files, with the forks that have them
        self._examples: dict[str, dict[str, str]] = {}  # type -> fork -> a layer that is the fork's
        self._settled: dict[str, str] = {}  # shared name -> fork
        self._from_plugin: dict[str, bool] = {}  # by type

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_weights": (), "_bn_layers": set()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_name" in state:  # In the first format one fork, chosen or found, settled all names.
            state = vars(Dialect(state["_name"]))
            state["_from_plugin"] = dict.fromkeys(_BUILT_IN_AT_V1.split(), False)
        vars(self).update({"_bn_layers": set()} | state)

    def observe(self, definition: Message) -> None:
        """Collect the signs of forks in a net or a solver."""
        names: dict[str, None] = {}
        for part in _parts(definition):
            names |= dict.fromkeys(_names(part))
            if isinstance(part, LayerParameter):
                self._bn_layers.update([part.name] * (part.type == "BN"))
                for fork in _forks_shown_by(part):
                    self._examples.setdefault(part.type, {}).setdefault(fork, part.name)
        for name in names:
            if forks := [fork for fork, row in FORKS.items() if name in row.signs.split()]:
                self._signs[name] = forks
        if "ImageLabelmapData" in names and "CropParameter.offset" in names:
            self._signs["crop_param"] = [RCF]  # HED has none.

    def uses_plugin(self, kind: str) -> bool:
        """Whether the type is a plugin's. A saved module keeps the answer that it was built by."""
        loaded = kind in plugin_fields.BLOCKS
        if self._from_plugin.setdefault(kind, loaded) and not loaded:
            raise DefinitionError(
                f"this module was saved with a plugin's {kind}. Import that plugin before loading."
            )
        return self._from_plugin[kind]

    def fork_of(self, layer: LayerParameter) -> str:
        """Whose layer is meant, where several forks have one of this type."""
        for fork, row in FORKS.items():
            if layer.type in row.extends and row.extends[layer.type](layer):
                return fork
        shown = _forks_shown_by(layer)
        return shown[0] if len(shown) == 1 else self._follow(layer.type)

    def batch_norm_fraction(self) -> float:
        options = BatchNormParameter()
        if self._follow(FRACTION) == WINDOWS:
            options.moving_average_fraction = 0.99
        return float(options.moving_average_fraction)

    @property
    def shows_nvcaffe(self) -> bool:
        if self._chosen and not set(self._names()) <= set(ERAS):
            return NVCAFFE in self._names()
        return any(NVCAFFE in forks for forks in (*self._signs.values(), *self._examples.values()))

    def nvcaffe_release(self) -> str:
        """For what only NVCaffe has. No file tells its releases apart."""
        return self._follow(RELEASE)

    @property
    def skips_nan(self) -> bool:
        """Whether an iteration whose loss is NaN is left out."""
        return self._resolve(NAN)[0] == WINDOWS

    def is_in_doubt(self, name: str) -> bool:
        """Whether a shared name has its default only for want of any word on it."""
        return not (set(self._names()) - set(ERAS) or self._evidence(name))

    def _is_one_of(self, *forks: str) -> bool:
        """For a habit of whole forks: whether one is chosen, or a sign leaves no other."""
        if not self.is_before_1_0:
            return False
        if chosen := set(self._names()) - set(ERAS):
            return not chosen.isdisjoint(forks)
        return any(set(allowed) <= set(forks) for allowed in self._signs.values())

    @property
    def restarts_readers(self) -> bool:
        """Whether data layers start a thread for each batch, and seed it, as until mid-2015."""
        return self._is_one_of(SEGNET, TSN)

    @property
    def averages_last_loss(self) -> bool:
        """Whether `average_loss` applies to the line after the last iteration, as since 2016."""
        return not self._is_one_of(HED, TSN)

    @property
    def reads_all_labels(self) -> bool:
        """Whether an image may have several labels, and Data obeys `rand_skip`."""
        return self._follow(LABELS) == OCR

    def explain_nan(self) -> None:
        self._follow(NAN)

    @property
    def is_before_1_0(self) -> bool:
        """Whether a Data layer takes one more random draw, and the log lacks its timings."""
        if ERA not in self._settled:
            old, reason = self._era()
            self._settled[ERA] = BEFORE_1_0 if old else SINCE_1_0
            if old:
                glog.note(f"{ERA} follows {BEFORE_1_0}, since {reason}. See --dialect {SINCE_1_0}.")
        return self._settled[ERA] == BEFORE_1_0

    def _era(self) -> tuple[bool, str]:
        """Later forks took the layers of earlier ones, so one sign of a later fork decides."""
        for name in sorted(self._names(), key=lambda name: name not in ERAS):
            old = name == BEFORE_1_0 if name in ERAS else FORKS[name].before_1_0
            if old is not None:
                return old, f"the dialect is {name}"
        shown = {kind: list(forks) for kind, forks in self._examples.items()}
        reasons = []
        for sign, forks in (shown | self._signs).items():
            ages = {FORKS[fork].before_1_0 for fork in forks}
            if ages == {False}:
                return False, ""
            if True in ages:
                reasons.append(_marks(sign, [x for x in forks if FORKS[x].before_1_0]))
        return bool(reasons), reasons[0] if reasons else ""

    def _names(self) -> list[str]:
        names = self._chosen.split(",") if self._chosen else []
        return names + [NVCAFFE] * (NVCAFFE_15 in names or NVCAFFE_16 in names)

    def _follow(self, name: str) -> str:
        if name not in self._settled:
            fork, reason = self._resolve(name)
            self._settled[name] = fork
            others = " or ".join(other for other in _rivals(name) if other != fork)
            if name not in (*CHANGED, "AnnotatedData") or fork != DEFAULTS[name]:
                glog.note(f"{name} follows {fork}, since {reason}. See --dialect {others}.")
        return self._settled[name]

    def _resolve(self, name: str) -> tuple[str, str]:
        """The fork whose meaning holds, and why."""
        rivals = _rivals(name)
        chosen = [fork for fork in self._names() if fork not in ERAS]
        for fork in filter(rivals.__contains__, chosen):
            return fork, f"the dialect is {fork}"
        evidence = {} if chosen and name in DEFAULTS else self._evidence(name)
        if not evidence and name in DEFAULTS:
            unmarked = "nothing marks the files as those of a fork that differs"
            return DEFAULTS[name], f"the dialect is {self._chosen}" if chosen else unmarked
        fitting = [fork for fork in rivals if all(fork in forks for forks in evidence)]
        reason = " and ".join(evidence.values()) or "nothing in the files tells them apart"
        if name == "BN" and len(fitting) > 1:
            stored = self._forks_of_stored_bn() if SEGNET in fitting else ()
            if narrowed := [fork for fork in fitting if fork in stored]:
                fitting, reason = narrowed, f"the weights have the blobs of {' or '.join(narrowed)}"
            fitting = fitting[:1] if set(fitting) <= set(BN_KIN) else fitting
        if len(fitting) != 1:
            raise DefinitionError(
                f"{name} differs between {' and '.join(rivals)}, and {reason}. "
                f"Choose with --dialect {' or '.join(rivals)}."
            )
        return fitting[0], reason

    def _forks_of_stored_bn(self) -> Sequence[str]:
        """Those whose BN has blobs like the first in the weights."""
        from pycaffe_lite.formats import weight_files  # It needs NumPy, which the CLI loads late.

        for source in self._weights:
            with glog.diverted(), suppress(CaffeError):  # Loading them will tell of any fault.
                layers = weight_files.arrays_by_layer(weight_files.read(source))
                for name in filter(self._bn_layers.__contains__, layers):
                    axes = tuple(values.ndim for values in layers[name].values())
                    known = {(4, 4): [SEGNET], (4,) * 4: [PSPNET], (2,) * 4: [TSN, LSOFTMAX]}
                    return known.get(axes, ())
        return ()

    def _evidence(self, name: str) -> dict[tuple[str, ...], str]:
        """Each finding in words, by the forks that it allows.

        Other layers of the type count before all else, since a build has one class of a name.
        """
        if examples := self._examples.get(name):
            return {(fork,): f'layer "{x}" is that of {fork}' for fork, x in examples.items()}
        found: dict[tuple[str, ...], str] = {}
        for sign, forks in self._signs.items():
            if allowed := tuple(fork for fork in forks if name in FORKS[fork].meanings):
                found.setdefault(allowed, _marks(sign, allowed))
        return found


def _marks(sign: str, forks: Iterable[str]) -> str:
    return f"{sign.rpartition('.')[2]} marks the files as {' or '.join(forks)}"


def _rivals(name: str) -> list[str]:
    """The forks that each give the name another meaning."""
    forks = [fork for fork, row in FORKS.items() if name in row.meanings]
    return [DEFAULTS[name], *forks] if DEFAULTS.get(name) not in (None, *forks) else forks


def _forks_shown_by(layer: LayerParameter) -> list[str]:
    tests = {fork: row.meanings.get(layer.type) for fork, row in FORKS.items()}
    return [fork for fork, test in tests.items() if test and test(layer)]


def _parts(message: Message) -> Iterator[Message]:
    """The message and all those inside it. A plugin's layer says nothing of any fork."""
    if isinstance(message, LayerParameter) and message.type in plugin_fields.BLOCKS:
        return
    yield message
    for field, value in message.ListFields():
        if field.message_type and field.name != "blobs":
            for part in value if schema.is_repeated(field) else [value]:
                yield from _parts(part)


def _names(message: Message) -> Iterator[str]:
    """Each field that is written, with its message's name, and the value of `type`."""
    for field, value in message.ListFields():
        yield f"{message.DESCRIPTOR.name}.{field.name}"
        if field.name == "type" and isinstance(value, str):
            yield value
