"""NVCaffe and Intel Caffe."""

NORM = "batch_norm_param { %s }"

CASES = [
    ("BatchNorm", NORM % "scale_bias: true eps: 0.1"),
    ("BatchNorm", NORM % "scale_filler { value: 2 } engine: CAFFE", [(3, 5)]),
    ("BatchNorm", NORM % "use_weight_bias: true stats_batch_size: 1"),
    ("BatchNorm", NORM % "use_weight_bias: true bias_term: false use_global_stats: false"),
]
TRAINING_CASES = []
