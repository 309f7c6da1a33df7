"""The forks for faces: caffe-windows, L-Softmax, MTCNN's training and ArcFace."""

LABELLED = [(6, 4), (6,)]
IMAGES = 'image_data_param { source: "images/source" batch_size: 2 %s }'
HOTSPOT = "hotspot_param { data_height: 4 data_width: 3 %s }"

CASES = [
    ("BatchNorm", "batch_norm_param { disable_mean: true use_global_stats: false }"),
    ("BatchNorm", "batch_norm_param { disable_variance: true }"),
    ("Hotspot", HOTSPOT % "output_height: 4 output_width: 5 gaussian_std: 2", [(2, 4)]),
    ("InnerDistance", "param {} param {} inner_distance_param { num_output: 3 }"),
]
TRAINING_CASES = [
    ("CombinedMargin", "", LABELLED),
    ("CosinAddm", "", LABELLED),
    ("GlobalLSEMargin", "", LABELLED, 2),
    ("GlobalLSEMargin", "", [*LABELLED, (6,)]),
    ("ImageData", IMAGES % "balance_class: true", [], 3),
    ("LabelMargin", "label_margin_param { bias: 1 }", LABELLED),
    (
        "LabelSpecificRescale",
        "label_specific_rescale_param { positive_weight_base: -3 gamma: 1 for_ip: true }",
        LABELLED,
    ),
    (
        "LargeMarginInnerProduct",
        "largemargin_inner_product_param { num_output: 4 gamma: 1 type: DOUBLE }",
        LABELLED,
        2,
    ),
    ("MTCNNData", 'data_param { source: "faces/source" batch_size: 2 backend: LMDB }', [], 3),
    ("MTCNNEuclideanLoss", "loss_param { ignore_label: 0 }", [(6, 4), *LABELLED]),
    ("MultiLabelImageData", IMAGES % "", [], 2),
    ("SoftmaxWithLoss", "softmax_param { class_weight: [1, 1, 2, 3] }", [*LABELLED, (6,)]),
]
