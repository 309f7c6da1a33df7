"""The layers of the detectors that work on regions."""

X, LABELLED = (2, 4, 7, 6), [(6, 4), (6,)]
ANCHORS = "feat_stride: 4 base_size: 4 ratio: [0.5, 1] scale: 2 min_size: 3 nms_thresh: 0.4"

CASES = [
    ("ROIPooling", "roi_pooling_param { pooled_size: 2 }", [X, (9, 5)]),
    (
        "PSROIPooling",
        "psroi_pooling_param { output_dim: 3 group_size: 2 spatial_scale: 0.5 }",
        [(2, 12, 7, 6), (9, 5)],
    ),
    (
        "Proposal",
        f"proposal_param {{ {ANCHORS} pre_nms_topn: 50 post_nms_topn: 40 }}",
        [(1, 4, 7, 6), (1, 8, 7, 6), (1, 3)],
        2,
    ),
]
TRAINING_CASES = [
    (
        "BoxAnnotatorOHEM",
        "box_annotator_ohem_param { roi_per_img: 2 }",
        [(6, 5), (6,), (6,), (6, 4)],
        2,
    ),
    ("FocalLoss", "", LABELLED),
    ("L1Loss", "", [X, X]),
    ("SmoothL1Loss", "loss_param { normalization: PRE_FIXED }", [X, X]),
    ("SmoothL1LossOHEM", "loss_weight: [1, 0]", [X, X, X], 2),
    ("SoftmaxWithLossOHEM", "loss_weight: [1, 0, 0]", LABELLED, 3),
]
