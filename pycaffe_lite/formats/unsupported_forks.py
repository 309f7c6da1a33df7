"""What we know of the forks' fields and layer types that we do not support."""

from __future__ import annotations

from pycaffe_lite.formats.text_syntax import Entry, Scalar

# Fields that cannot change a result, by message. "" stands for any message.
# FIELD=VALUE changes nothing while it holds that value.
_HARMLESS = {
    "": "engine",
    "BatchNormParameter": "disable_mean=false disable_variance=false scale_bias=false",
    "ConvolutionParameter": "cudnn_convolution_algo_seeker conv_algos_override conv_algorithm",
    "DataParameter": "threads parser_threads cache precache shuffle=false",
    "DetectionOutputParameter": "save_output_param visualize visualize_threshold save_file",
    "DropoutParameter": "sqrt_scale=false",
    "ImageDataParameter": "threads cache precache balance_class=false face_transform=false",
    "LayerParameter": """debug forward_type=FLOAT backward_type=FLOAT forward_math=FLOAT
        backward_math=FLOAT""",
    "MemoryDataParameter": "transpose=false",
    "NetParameter": """mem_param eltwise_mem_sharing reduce_buckets default_conv_algos_override
        default_forward_type=FLOAT default_backward_type=FLOAT default_forward_math=FLOAT
        default_backward_math=FLOAT""",
    "SolverParameter": """richness show_pr_value
        larc=false solver_data_type=FLOAT test_offset=0""",
    "TransformationParameter": "center_crop=false",
}

_ORIGINS = {
    "SSD (weiliu89/caffe)": "VideoData video_data_param",
    "NVCaffe (NVIDIA/caffe)": """DetectNetTransformation TRT allow_upscale backward_math
        backward_type default_backward_math default_backward_type default_forward_math
        default_forward_type detectnet_augmentation_param detectnet_groundtruth_param forward_math
        forward_type global_grad_scale larc larc_eta larc_policy larc_turbo max_momentum min_lr
        momentum_policy momentum_power rampup_interval rampup_lr scale_bias scale_filler
        solver_data_type trt_param""",
    "Intel Caffe (intel/caffe)": """local_gw_ratio local_lr_auto quantization_param
        random_aspect_ratio_param random_resize_param test_offset warmup_iter warmup_start_lr""",
    "caffe-windows (happynear/caffe-windows)": """GlobalLSEMargin LabelSpecificRescale
        MultiLabelImageData balance_class center_crop class_weight disable_mean disable_variance
        erase_ratio face_transform hard_ratio label_smooth_factor label_specific_rescale_param
        shape_offset smoothl1_param sqrt_scale""",
    "several forks, in each of which it samples in another way": "ROIAlign roi_align_param",
    "MobileNet-YOLO (eric612/MobileNet-YOLO)": """RegionLoss Reorg YoloDetectionOutput Yolov3
        Yolov3DetectionOutput region_loss_param reorg_param yolo_detection_output_param
        yolov3_detection_output_param yolov3_param""",
    "DeepLab or PSPNet (hszhao/PSPNet)": """AdaptiveBiasChannel BiasChannel DenseCRF DomainTransform
        DomainTransformForwardOnly MatRead MatWrite SpatialProduct UniqueLabel
        adaptive_bias_channel_param bias_channel_param dense_crf_param domain_transform_param
        mat_read_param mat_write_param unique_label_param""",
    "TSN (yjxiong/caffe)": """BatchReduction Gather Scatter SegData SyncBN batch_reduction_param
        group_id original_image seg_data_param upper_height upper_size upper_width""",
    "L-Softmax (wy1iu/LargeMargin_Softmax_Loss)": """LargeMarginInnerProduct
        largemargin_inner_product_param""",
}


def changes_nothing(message_name: str, entry: Entry) -> bool:
    harmless = f"{_HARMLESS['']} {_HARMLESS.get(message_name, '')}".split()
    value = entry.value.text if isinstance(entry.value, Scalar) else ""
    return entry.name in harmless or f"{entry.name}={value}" in harmless


def origin(name: str) -> str:
    """A sentence on the fork that has this type or field, with a space in front; or nothing."""
    forks = (fork for fork, names in _ORIGINS.items() if name in names.split())
    return next((f" It comes from {fork}." for fork in forks), "")
