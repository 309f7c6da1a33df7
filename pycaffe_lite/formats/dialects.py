"""Which fork to follow, where forks give one name different meanings.

People mix forks in one build, so each shared name is resolved by itself.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from google.protobuf.message import Message

from pycaffe_lite import glog
from pycaffe_lite.errors import CaffeError, DefinitionError, not_one_of
from pycaffe_lite.formats import plugin_fields, schema
from pycaffe_lite.formats.caffe_pb2 import BatchNormParameter, LayerParameter
from pycaffe_lite.formats.intel_nets import shows_intel_batch_norm

BVLC, WINDOWS, FACE, SSD = "bvlc", "caffe-windows", "caffe-face", "ssd"
SEGNET, YOLO = "segnet", "yolo"
PSPNET, TSN, LSOFTMAX, HED, RCF = "pspnet", "tsn", "l-softmax", "hed", "rcf"
C3D, VIDEO_CAFFE = "c3d", "video-caffe"
INTEL, NVCAFFE = "intel", "nvcaffe"
NVCAFFE_15, NVCAFFE_16 = "nvcaffe-0.15", "nvcaffe-0.16"  # Each implies NVCAFFE.
FASTER_RCNN, RFCN, OCR, CAFFE_LSTM = "faster-rcnn", "r-fcn", "ocr", "caffe-lstm"
UP_DOWN = "up-down"
# These two choose only the random stream and the log's wording.
BEFORE_1_0, SINCE_1_0 = _ERAS = "bvlc-rc3", "bvlc-1.0"

# The shared names that are not layer types.
_FRACTION, _NAN = "BatchNorm's default moving_average_fraction", "What a NaN loss does"
_LABELS = "What Data and ImageData read"
_ERA = "The random stream, with the log's wording,"
_RELEASE = "NVCaffe's release"
_OF_C3D_VIDEOS = ("use_image", "use_temporal_jitter", "sampling_rate", "use_sampling_rate_jitter")

SSD_VIDEO_FIELDS = ("video_type", "device_id", "video_file", "skip_frames")


class Fork(NamedTuple):
    # The layer types, filler types and fields that betray it. Related forks may share a sign.
    signs: str
    # The shared names to which it gives a meaning of its own. Each may have a test that tells
    # from a layer's definition that this meaning is intended.
    meanings: Mapping[str, Callable[[LayerParameter], bool] | None]
    # Whether it left Caffe before January 2017. None if its layers went into builds of any age.
    before_1_0: bool | None = None
    # Caffe's types to which it only adds options, each with a test for a layer that uses any.
    extends: Mapping[str, Callable[[LayerParameter], bool]] = {}


def softmax_additions(layer: LayerParameter) -> list[str]:
    """The fields that caffe-windows adds to the softmax loss, as far as they are written."""
    added = [
        "class_weight",
        "cutting_point",
        "hard_mining_label",
        "hard_ratio",
        "label_smooth_factor",
    ]
    return [field.name for field, _ in layer.softmax_param.ListFields() if field.name in added]


def list_additions(layer: LayerParameter) -> list[str]:
    """The same for `image_data_param`, as far as they are switched on."""
    return [
        field.name
        for field, value in layer.image_data_param.ListFields()
        if (field.name == "balance_class" or field.number // 100 == 98)
        and value != field.default_value
    ]


def _shows_yolo_data(layer: LayerParameter) -> bool:
    added = any(field.number > 3 for field, _ in layer.annotated_data_param.ListFields())
    options = layer.transform_param
    return added or len(layer.top) > 2 or len(options.resize_param) > 1 or options.cvt_bgr2rgb


_FOUR_BLOBS = """BNParameter.slope_filler BNParameter.bias_filler BNParameter.momentum
    BNParameter.eps BNParameter.frozen"""


def _is_faster_rcnn_loss(layer: LayerParameter) -> bool:
    return len(layer.bottom) > 3 or layer.HasField("smooth_l1_loss_param")


def _is_rfcn_loss(layer: LayerParameter) -> bool:
    options = layer.loss_param
    divides = len(layer.bottom) == 3 and options.HasField("normalization")
    return divides or len(layer.top) > 1 or options.normalization == options.PRE_FIXED


def _shows_nvcaffe_batch_norm(layer: LayerParameter) -> bool:
    options = layer.batch_norm_param
    return options.scale_bias or options.HasField("scale_filler") or _is_of_both(layer)


def _is_of_both(layer: LayerParameter) -> bool:
    """Both forks have a bias_filler."""
    fields = {field.name for field, _ in layer.batch_norm_param.ListFields()}
    shown = fields & {"scale_bias", "scale_filler"} or shows_intel_batch_norm(layer)
    return "bias_filler" in fields and not shown


FORKS = {
    BVLC: Fork(
        "Swish PoolingParameter.round_mode SolverParameter.layer_wise_reduce", {}, before_1_0=False
    ),
    WINDOWS: Fork(
        """ChannelScale Flip GeneralContrastiveLoss GeneralTripletLoss InnerDistance Insanity
        LabelSpecificAdd gaussian_unitball LayerParameter.normalize_param
        AccuracyParameter.min_is_better InnerProductParameter.normalize
        CenterLossParameter.distance_type ParameterParameter.blob_filler ScaleParameter.min_value
        ScaleParameter.max_value SoftmaxParameter.normalize_type SolverParameter.clip_weights
        GlobalLSEMargin LabelSpecificRescale LabelMargin MTCNNData MTCNNEuclideanLoss
        SolverParameter.clamp_weights_lower SolverParameter.clamp_weights_upper""",
        {
            "Normalize": lambda layer: layer.HasField("normalize_param"),
            "CenterLoss": None,
            _FRACTION: None,
            _NAN: None,
        },
        before_1_0=False,
        extends={
            "SoftmaxWithLoss": lambda x: len(x.bottom) == 3 or bool(softmax_additions(x)),
            "ImageData": lambda x: len(x.top) == 3 or bool(list_additions(x)),
            "BatchNorm": lambda x: (
                x.batch_norm_param.disable_mean or x.batch_norm_param.disable_variance
            ),
        },
    ),
    FASTER_RCNN: Fork("", {"SmoothL1Loss": _is_faster_rcnn_loss}),
    RFCN: Fork("", {"SmoothL1Loss": _is_rfcn_loss}),
    OCR: Fork(
        """CTCGreedyDecoder DenseBlock Reverse ReverseTime Transpose WarpCTCLoss
        ImageDataParameter.regression""",
        {"Lstm": None, _LABELS: None},
    ),
    UP_DOWN: Fork("BeamSearchNode LSTMNode", {"Embed": None, "Softmax": None}),
    CAFFE_LSTM: Fork("LSTMParameter.batch_size", {"Lstm": None}),
    FACE: Fork("", {"CenterLoss": None}, before_1_0=True),
    SSD: Fork(
        """AnnotatedData DetectionEvaluate DetectionOutput MultiBoxLoss PriorBox
        LayerParameter.norm_param SolverParameter.ap_version SolverParameter.eval_type
        SolverParameter.plateau_winsize TransformationParameter.resize_param
        TransformationParameter.noise_param VideoDataParameter.video_type""",
        {
            "Normalize": lambda layer: layer.HasField("norm_param"),
            "VideoData": lambda layer: not layer.video_data_param.HasField("source"),
        },
        before_1_0=True,
    ),
    SEGNET: Fork(
        """DenseImageData BNParameter.scale_filler BNParameter.shift_filler BNParameter.bn_mode
        DropoutParameter.sample_weights_test LossParameter.weight_by_label_freqs
        LossParameter.class_weighting""",
        {
            "Upsample": lambda layer: len(layer.bottom) > 1,
            "BN": lambda layer: (
                len(layer.top) > 1
                or any(map(layer.bn_param.HasField, ("scale_filler", "shift_filler", "bn_mode")))
            ),
            "SoftmaxWithLoss": lambda layer: (
                bool(layer.loss_param.class_weighting) or layer.loss_param.weight_by_label_freqs
            ),
        },
        before_1_0=True,
    ),
    PSPNET: Fork(
        f"""{_FOUR_BLOBS} ImageSegData Interp SegAccuracy BatchNormParameter.update_global_stats""",
        {"BN": None},
        before_1_0=True,
    ),
    TSN: Fork(
        f"""{_FOUR_BLOBS} VideoDataParameter.modality VideoDataParameter.num_segments
        VideoDataParameter.name_pattern TransformationParameter.fix_crop
        TransformationParameter.multi_scale TransformationParameter.is_flow""",
        {"BN": None, "VideoData": None},
        before_1_0=True,
    ),
    LSOFTMAX: Fork(f"{_FOUR_BLOBS} LargeMarginInnerProduct", {"BN": None}, before_1_0=True),
    HED: Fork(
        "ImageLabelmapData",
        {
            "Crop": lambda layer: layer.crop_param.aligned,
            "SigmoidCrossEntropyLoss": None,
            "ImageLabelmapData": None,
        },
        before_1_0=True,
    ),
    RCF: Fork(
        "ImageLabelmapData AutoCrop",
        {"Crop": None, "SigmoidCrossEntropyLoss": None, "ImageLabelmapData": None},
        before_1_0=True,
    ),
    YOLO: Fork(
        """AssistedExcitation SegmentationEvaluate YoloDetectionOutput YoloSeg Yolov3
        Yolov3DetectionOutput""",
        {"Upsample": lambda layer: len(layer.bottom) <= 1, "AnnotatedData": _shows_yolo_data},
    ),
    NVCAFFE: Fork(
        """DetectNetTransformation SolverParameter.larc_eta SolverParameter.larc_policy
        SolverParameter.momentum_policy SolverParameter.rampup_interval
        TransformationParameter.img_rand_resize_lower""",
        {"BatchNorm": _shows_nvcaffe_batch_norm, _RELEASE: None},
    ),
    NVCAFFE_16: Fork("", {_RELEASE: None}),
    NVCAFFE_15: Fork("", {_RELEASE: None}),
    INTEL: Fork("", {"BatchNorm": lambda x: shows_intel_batch_norm(x) or _is_of_both(x)}),
    C3D: Fork(
        "Convolution3D Deconvolution3D Pooling3D",
        {"VideoData": lambda x: any(map(x.video_data_param.HasField, _OF_C3D_VIDEOS))},
    ),
    VIDEO_CAFFE: Fork("NdConvolution NdPooling", {"VideoData": None}),
}
DIALECTS = (*FORKS, *_ERAS)
# For files without any sign. A name that is not here needs a sign, or --dialect.
DEFAULTS = {"Normalize": WINDOWS, "CenterLoss": WINDOWS, _FRACTION: BVLC, _NAN: BVLC}
# Caffe's own types that a fork has changed. Nothing is said where they keep Caffe's meaning.
_CHANGED = (
    _LABELS,
    "Embed",
    "Softmax",
    "BatchNorm",
    "Crop",
    "ImageData",
    "SigmoidCrossEntropyLoss",
    "SoftmaxWithLoss",
)
DEFAULTS |= dict.fromkeys(_CHANGED, BVLC)
DEFAULTS["AnnotatedData"] = SSD  # MobileNet-YOLO has all of SSD's signs too, so those say nothing.
# Forks whose BN has the same fields. Where the signs leave several, the first of them holds.
_BN_KIN = (PSPNET, TSN, LSOFTMAX)
DEFAULTS |= {_RELEASE: NVCAFFE, "VideoData": TSN}
DEFAULTS |= {"SmoothL1Loss": FASTER_RCNN, "Lstm": OCR}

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
        if self._follow(_FRACTION) == WINDOWS:
            options.moving_average_fraction = 0.99
        return float(options.moving_average_fraction)

    @property
    def shows_nvcaffe(self) -> bool:
        if self._chosen and not set(self._names()) <= set(_ERAS):
            return NVCAFFE in self._names()
        return any(NVCAFFE in forks for forks in (*self._signs.values(), *self._examples.values()))

    def nvcaffe_release(self) -> str:
        """For what only NVCaffe has. No file tells its releases apart."""
        return self._follow(_RELEASE)

    @property
    def skips_nan(self) -> bool:
        """Whether an iteration whose loss is NaN is left out."""
        return self._resolve(_NAN)[0] == WINDOWS

    def is_in_doubt(self, name: str) -> bool:
        """Whether a shared name has its default only for want of any word on it."""
        return not (set(self._names()) - set(_ERAS) or self._evidence(name))

    def _is_one_of(self, *forks: str) -> bool:
        """For a habit of whole forks: whether one is chosen, or a sign leaves no other."""
        if not self.is_before_1_0:
            return False
        if chosen := set(self._names()) - set(_ERAS):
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
        return self._follow(_LABELS) == OCR

    def explain_nan(self) -> None:
        self._follow(_NAN)

    @property
    def is_before_1_0(self) -> bool:
        """Whether a Data layer takes one more random draw, and the log lacks its timings."""
        if _ERA not in self._settled:
            old, reason = self._era()
            self._settled[_ERA] = BEFORE_1_0 if old else SINCE_1_0
            if old:
                glog.note(
                    f"{_ERA} follows {BEFORE_1_0}, since {reason}. See --dialect {SINCE_1_0}."
                )
        return self._settled[_ERA] == BEFORE_1_0

    def _era(self) -> tuple[bool, str]:
        """Later forks took the layers of earlier ones, so one sign of a later fork decides."""
        for name in sorted(self._names(), key=lambda name: name not in _ERAS):
            old = name == BEFORE_1_0 if name in _ERAS else FORKS[name].before_1_0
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
            if name not in (*_CHANGED, "AnnotatedData") or fork != DEFAULTS[name]:
                glog.note(f"{name} follows {fork}, since {reason}. See --dialect {others}.")
        return self._settled[name]

    def _resolve(self, name: str) -> tuple[str, str]:
        """The fork whose meaning holds, and why."""
        rivals = _rivals(name)
        chosen = [fork for fork in self._names() if fork not in _ERAS]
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
            fitting = fitting[:1] if set(fitting) <= set(_BN_KIN) else fitting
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
