"""NVCaffe, Intel Caffe, C3D and video-caffe."""

NORM = "batch_norm_param { %s }"

CASES = [
    ("BatchNorm", NORM % "scale_bias: true eps: 0.1"),
    ("BatchNorm", NORM % "scale_filler { value: 2 } engine: CAFFE", [(3, 5)]),
    ("BatchNorm", NORM % "use_weight_bias: true stats_batch_size: 1"),
    ("BatchNorm", NORM % "use_weight_bias: true bias_term: false use_global_stats: false"),
]
CLIP, CUBE = [(2, 2, 5, 6, 7)], "kernel_size: 3 kernel_depth: 2 stride: 2"
SHAPES = (
    "kernel_shape { dim: [2, 3, 3] } stride_shape { dim: [2, 1, 3] } pad_shape { dim: [0, 1, 1] }"
)
CASES += [
    ("Convolution3D", f"convolution_param {{ num_output: 3 {CUBE} temporal_pad: 1 }}", CLIP),
    ("Convolution3D", f"convolution3d_param {{ num_output: 3 {CUBE} bias_term: false }}", CLIP),
    ("Deconvolution3D", f"convolution_param {{ num_output: 3 {CUBE} pad: 1 }}", CLIP),
    ("NdConvolution", f"convolution_param {{ num_output: 4 group: 2 {SHAPES} }}", CLIP),
    ("Pooling3D", f"pooling_param {{ {CUBE} temporal_stride: 2 }}", CLIP),
    ("Pooling3D", f"pooling3d_param {{ {CUBE} pool: AVE pad: 1 temporal_stride: 2 }}", CLIP),
    ("NdPooling", f"pooling_param {{ {SHAPES} }}", CLIP),
    ("NdPooling", f"pooling_param {{ {SHAPES} pool: AVE }}", CLIP),
]
CLIPS = 'video_data_param { source: "clips/source" batch_size: 2 new_length: 2 %s }'
TRAINING_CASES = [
    ("VideoData", CLIPS % "use_image: true", [], 2),
    # Only another layer of the file tells video-caffe's from TSN's.
    ("VideoData", CLIPS % "" + '} layer { type: "NdPooling" include { phase: TEST }', [], 2),
    (
        "DetectNetTransformation",
        """detectnet_groundtruth_param { image_size_x: 8 image_size_y: 8 stride: 2 }
        detectnet_augmentation_param { scale_prob: 0 flip_prob: 1 rotation_prob: 0
          hue_rotation_prob: 0 desaturation_prob: 0 }""",
        [(2, 3, 8, 8), (2, 1, 3, 16)],
        2,
    ),
]
