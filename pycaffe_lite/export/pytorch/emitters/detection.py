"""SSD's default boxes and its detections."""

from __future__ import annotations

import math

from pycaffe_lite.export.pytorch.code import Code, emits, not_emitted
from pycaffe_lite.export.pytorch.spelling import call, quoted, unless
from pycaffe_lite.formats import schema
from pycaffe_lite.layer_types.forks import ssd


@emits(ssd.PriorBox)
def prior_box(c: Code, layer: ssd.PriorBox, x: str, image: str) -> str:
    options = layer.definition.prior_box_param
    if any(len(shape) != 4 for shape in c.bottom):
        raise not_emitted("a map or an image without four axes")
    return call(
        "prior_boxes",
        x,
        image,
        sizes=layer.sizes,
        variance=list(options.variance) or [0.1],
        offset=unless(options.offset, 0.5),
        step=ssd.width_and_height(options, "step", "step"),
        image_size=ssd.width_and_height(options, "img_size", "img"),
        clip=unless(options.clip, False),
    )


@emits(ssd.DetectionOutput)
def detection_output(
    c: Code, layer: ssd.DetectionOutput, offsets: str, scores: str, priors: str, *_: str
) -> str:
    options = layer.definition.detection_output_param
    code = quoted(schema.enum_name(options, "code_type"))
    scaled = unless(not options.variance_encoded_in_target, True)
    return call(
        "detections",
        call("decode_boxes", offsets, priors, code, scaled=scaled) + ".clamp(0, 1)" * options.clip,
        scores,
        overlap=layer.overlap,
        threshold=unless(layer.least_score, -math.inf),
        per_class=layer.top_k,
        per_image=options.keep_top_k if options.keep_top_k >= 0 else None,
        background=unless(options.background_label_id, 0),
        eta=unless(min(options.nms_param.eta, 1.0), 1.0),
    )
