"""SSD's training layers."""

BOXES = [(2, 80), (2, 60), (1, 2, 80)]
LABELS = (1, 1, 3, 8)
CLASSES = "{ num_classes: 3 background_label_id: 2 }"  # So zeros are valid labels.

CASES = [("DetectionOutput", "detection_output_param { num_classes: 3 clip: true }", BOXES)]
TRAINING_CASES = [
    ("AnnotatedData", 'data_param { source: "boxes/source" batch_size: 2 backend: LMDB }', [], 2),
    (
        "VideoData",
        """data_param { batch_size: 2 }
        video_data_param { video_type: VIDEO video_file: "video/source.avi" }""",
        [],
        2,
    ),
    ("MultiBoxLoss", f"multibox_loss_param {CLASSES}", [*BOXES, LABELS]),
    ("DetectionEvaluate", f"detection_evaluate_param {CLASSES}", [(1, 1, 4, 7), LABELS]),
]
