"""What we know of the forks' fields and layer types that we do not support."""

from __future__ import annotations

from pycaffe_lite.formats.text_syntax import Entry, Scalar

# Fields that cannot change a result, by message. "" stands for any message.
# FIELD=VALUE changes nothing while it holds that value.
_HARMLESS = {
    "": "engine richness show_data",
    "BatchNormParameter": "relu=false",
    "AnnotatedDataParameter": "difficult_label_warmup=false",
    "ConvolutionParameter": """cudnn_convolution_algo_seeker conv_algos_override conv_algorithm
        relu=false fusion_type=NONE_FUSION""",
    "ConcatParameter": "per_fla_fuse=false",
    "DataParameter": "task_class_num=1 threads parser_threads precache",
    "BeamSearchParameter": "ignore_label",
    "DenseBlockParameter": "gpuIdx workspace_MB BC_ultra_space_efficient",
    "DropoutParameter": "random_seed=-1",
    "ImageDataParameter": "threads cache precache task_class_num=1",
    "InnerProductParameter": "relu=false",
    "LayerParameter": """debug forward_type=FLOAT backward_type=FLOAT forward_math=FLOAT
        backward_math=FLOAT cudnn_math_override""",
    "MemoryDataParameter": "transpose=false",
    "NetParameter": """mem_param eltwise_mem_sharing reduce_buckets default_conv_algos_override
        default_forward_type=FLOAT default_backward_type=FLOAT default_forward_math=FLOAT
        default_backward_math=FLOAT default_cudnn_math_override compile_net_state
        global_grad_scale global_grad_scale_adaptive""",
    "PoolingParameter": "torch_pooling=false avg_include_pad=true",
    "ReLUParameter": "fuse=false",
    "SolverParameter": """show_pr_value solver_data_type=FLOAT per_parameter_reduce
        store_blobs_in_old_format group_id disabled_update=false test_and_snapshot_last_epochs=0""",
    "TransformationParameter": """use_gpu_transform forward_packing=NCHW display
        bgr2rgb=false random_seed=-1""",
}

# NVCaffe's fields for the type of numbers, by message.
_TYPES = {
    "LayerParameter": "forward_type backward_type forward_math backward_math",
    "NetParameter": """default_forward_type default_backward_type default_forward_math
        default_backward_math""",
    "SolverParameter": "solver_data_type",
    "Yolov3DetectionOutputParameter": "gaussian_box=false",
}

_ORIGINS = {
    "SSD (weiliu89/caffe)": "skip_frames video_file video_type",
    "NVCaffe (NVIDIA/caffe)": """TRT dataset_share_per_node forward_packing short_side
        test_and_snapshot_last_epochs torch_pooling trt_param""",
    "Intel Caffe (intel/caffe)": """avg_include_pad bgr2rgb disabled_update fusion_type min_height
        min_width kernel_size_3d pad_3d stride_3d per_fla_fuse pixelshuffler quantization_param""",
    "C3D (facebook/C3D)": "num_of_labels num_truth_channels use_label use_multiple_label",
    "NVCaffe or Intel Caffe": "label_smoothing",
    "caffe-windows (happynear/caffe-windows)": """BatchContrastiveLoss Covariance EltwiseAffine
        Gram LabelSpecificAffine LabelSpecificHardMargin LabelSpecificMargin LabelSpecificStatistics
        NCALoss PredictBox SubRegion erase_ratio label_specific_affine_param
        label_specific_margin_param shape_offset smoothl1_param sub_region_param""",
    "Up-Down-Captioner (peteanderson80/caffe)": """BeamSearch beam_search_connection
        recurrent_connection""",
    "several forks, in each of which it samples in another way": "ROIAlign roi_align_param",
    "MobileNet-YOLO (eric612/MobileNet-YOLO)": """GaussianYolov3 LaneData difficult_label_warmup
        enable_classf_aug gaussian_box""",
    "the YOLOv2 ports of Intel Caffe and others": "BoxData class_map softmax_tree",
    "AdaCos (xialuxi/arcface-caffe)": "AdaCosAddmScale NormL2 adacos_add_m_scale_param",
    "DeepLab or PSPNet (hszhao/PSPNet)": """AdaptiveBiasChannel BiasChannel DenseCRF DomainTransform
        DomainTransformForwardOnly MatRead MatWrite SpatialProduct UniqueLabel
        adaptive_bias_channel_param bias_channel_param dense_crf_param domain_transform_param
        mat_read_param mat_write_param unique_label_param""",
    "TSN (yjxiong/caffe)": """BatchReduction SegData SyncBN batch_reduction_param
        group_id original_image seg_data_param upper_height upper_size upper_width""",
}


def changes_nothing(message_name: str, entry: Entry) -> bool:
    harmless = f"{_HARMLESS['']} {_HARMLESS.get(message_name, '')}".split()
    value = entry.value.text if isinstance(entry.value, Scalar) else ""
    return entry.name in harmless or f"{entry.name}={value}" in harmless


def changes_precision(message_name: str, entry: Entry) -> bool:
    """Whether the field changes only how numbers are rounded."""
    if not isinstance(entry.value, Scalar):  # Intel Caffe's nodes may exchange rounded gradients.
        return message_name in ("NetParameter", "LayerParameter") and entry.name == "multinode"
    is_type = entry.name in _TYPES.get(message_name, "").split()
    return is_type and entry.value.text in ("FLOAT16", "DOUBLE")


def origin(name: str) -> str:
    """A sentence on the fork that has this type or field, with a space in front; or nothing."""
    forks = (fork for fork, names in _ORIGINS.items() if name in names.split())
    return next((f" It comes from {fork}." for fork in forks), "")
