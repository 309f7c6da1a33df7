"""The YOLO ports."""

MAP, LABELS, ROWS = (2, 14, 3, 3), (2, 1, 300, 5), (1, 1, 3, 8)
DETECT = "num_classes: 2 num_box: 2 confidence_threshold: 0.25 nms_threshold: 0.2"
ANCHORS = "biases: [1, 1, 2, 1.5]"

CASES = [
    ("Reorg", "reorg_param { stride: 2 }", [(2, 8, 4, 6)]),
    ("Reorg", "reorg_param { stride: 2 reverse: true }"),
    ("YoloDetectionOutput", f"yolo_detection_output_param {{ {DETECT} {ANCHORS} }}", [MAP]),
    (
        "Yolov3DetectionOutput",
        f"yolov3_detection_output_param {{ {DETECT} {ANCHORS} "
        "mask: [1, 0, 0, 1] anchors_scale: [2, 1] }",
        [MAP, (2, 14, 4, 5)],
    ),
]
TRAINING_CASES = [
    (
        "AnnotatedData",
        'data_param { source: "boxes/source" batch_size: 2 backend: LMDB } '
        "annotated_data_param { yolo_data_type: 1 yolo_data_jitter: 0 }",
        [],
        2,
    ),
    ("AssistedExcitation", "", [MAP, LABELS, (2, 3, 3)]),
    (
        "EvalDetection",
        f"eval_detection_param {{ side: 2 num_class: 2 num_object: 5 nms: 1 biases: {[1] * 10} }}",
        [(2, 35, 2, 2), ROWS],
    ),
    ("RegionLoss", f"region_loss_param {{ num: 2 num_class: 2 {ANCHORS} }}", [MAP, LABELS]),
    ("RegionLoss", f"region_loss_param {{ num: 2 num_class: 2 side: 3 {ANCHORS} }}", [MAP, ROWS]),
    ("SegmentationEvaluate", "", [MAP, MAP]),
    ("YoloSeg", "", [MAP, MAP, MAP[:2]]),
    (
        "Yolov3",
        f"yolov3_param {{ num: 2 num_class: 2 anchors_scale: 1 mask: [0, 1] {ANCHORS} }}",
        [MAP, LABELS],
    ),
]
