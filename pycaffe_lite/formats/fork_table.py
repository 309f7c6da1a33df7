"""The forks: the signs that show each, and the shared names to which each gives its own meaning."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from pycaffe_lite.formats.caffe_pb2 import LayerParameter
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
BEFORE_1_0, SINCE_1_0 = ERAS = "bvlc-rc3", "bvlc-1.0"

# The shared names that are not layer types.
FRACTION, NAN = "BatchNorm's default moving_average_fraction", "What a NaN loss does"
LABELS = "What Data and ImageData read"
ERA = "The random stream, with the log's wording,"
RELEASE = "NVCaffe's release"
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
            FRACTION: None,
            NAN: None,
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
        {"Lstm": None, LABELS: None},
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
        {"BatchNorm": _shows_nvcaffe_batch_norm, RELEASE: None},
    ),
    NVCAFFE_16: Fork("", {RELEASE: None}),
    NVCAFFE_15: Fork("", {RELEASE: None}),
    INTEL: Fork("", {"BatchNorm": lambda x: shows_intel_batch_norm(x) or _is_of_both(x)}),
    C3D: Fork(
        "Convolution3D Deconvolution3D Pooling3D",
        {"VideoData": lambda x: any(map(x.video_data_param.HasField, _OF_C3D_VIDEOS))},
    ),
    VIDEO_CAFFE: Fork("NdConvolution NdPooling", {"VideoData": None}),
}
DIALECTS = (*FORKS, *ERAS)
# For files without any sign. A name that is not here needs a sign, or --dialect.
DEFAULTS = {"Normalize": WINDOWS, "CenterLoss": WINDOWS, FRACTION: BVLC, NAN: BVLC}
# Caffe's own types that a fork has changed. Nothing is said where they keep Caffe's meaning.
CHANGED = (
    LABELS,
    "Embed",
    "Softmax",
    "BatchNorm",
    "Crop",
    "ImageData",
    "SigmoidCrossEntropyLoss",
    "SoftmaxWithLoss",
)
DEFAULTS |= dict.fromkeys(CHANGED, BVLC)
DEFAULTS["AnnotatedData"] = SSD  # MobileNet-YOLO has all of SSD's signs too, so those say nothing.
# Forks whose BN has the same fields. Where the signs leave several, the first of them holds.
BN_KIN = (PSPNET, TSN, LSOFTMAX)
DEFAULTS |= {RELEASE: NVCAFFE, "VideoData": TSN}
DEFAULTS |= {"SmoothL1Loss": FASTER_RCNN, "Lstm": OCR}
