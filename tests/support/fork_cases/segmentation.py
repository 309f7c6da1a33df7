"""SegNet, PSPNet, HED, RCF, TSN and waifu2x."""

X = (2, 4, 7, 6)
MAPS = [X, (2, 1, 7, 6)]
WEIGHTS = "weight_by_label_freqs: true class_weighting: [1, 1, 0.5, 3]"

CASES = [
    ("Gather", "", MAPS, 2),
    ("Gather", ""),
    ("Scatter", ""),
    ("AutoCrop", "", MAPS),
    ("BN", "bn_param { bn_mode: INFERENCE }"),
    ("BN", "bn_param { bn_mode: INFERENCE }", [(3, 4)], 3),
    ("BN", "bn_param { scale_filler { value: 1 } }", [X], 3),
    ("BN", "bn_param { momentum: 0.5 }"),
    ("BN", "bn_param { frozen: true eps: 0.1 }", [(3, 4)]),
    ("CropCenter", "crop_center_param { crop_size: [0, 1, 0, 1] }"),
]
PAIRS = 'source: "maps/source" batch_size: 2'
TRAINING_CASES = [
    ("DenseImageData", f"dense_image_data_param {{ {PAIRS} }}", [], 2),
    ("ImageSegData", f"image_data_param {{ {PAIRS} label_type: PIXEL }}", [], 3),
    ("ImageLabelmapData", f"image_data_param {{ {PAIRS} }}", [], 2),
    (
        "VideoData",
        """video_data_param {
            source: "frames/source" batch_size: 2 modality: RGB name_pattern: "%d.png" }""",
        [],
        2,
    ),
    ("SegAccuracy", "seg_accuracy_param { ignore_label: 0 }", MAPS),
    ("SoftmaxWithLoss", f"loss_param {{ {WEIGHTS} }}", [(6, 4), (6,)]),
]
