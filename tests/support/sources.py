"""Small sources of each kind."""

from pathlib import Path

import h5py
import numpy as np

from pycaffe_lite.data import images
from pycaffe_lite.data.sources.db import databases, datum
from pycaffe_lite.formats.caffe_pb2 import AnnotatedDatum, MTCNNDatum

from support import tfrecords

KINDS = ["lmdb", "leveldb", "images", "hdf5", "tfrecord"]


def write_source(kind, folder, labels, shade=0):
    """One image of 3 x 2 x 2 for each label, in a new folder."""
    Path(folder).mkdir()
    pixels = [np.full((3, 2, 2), (i + shade) % 256, np.uint8) for i in range(len(labels))]
    pairs = list(zip(pixels, labels, strict=True))
    if kind in ("lmdb", "leveldb"):
        entries = [(b"%08d" % i, datum.encode(*pair)) for i, pair in enumerate(pairs)]
        databases.write(f"{folder}/source", kind, entries)
    elif kind == "video":
        write_video(f"{folder}/source.avi", [20 * label for label in labels])
    elif kind == "faces":
        box, points = {"xmin": 0.25, "ymax": 0.5}, range(10)
        faces = [MTCNNDatum(datum=datum.encode(*x), rois=box, pts=points) for x in pairs]
        entries = [(b"%08d" % i, face.SerializeToString()) for i, face in enumerate(faces)]
        databases.write(f"{folder}/source", "lmdb", entries)
    elif kind == "boxes":
        write_annotated(f"{folder}/source", [(x, [(1 + n, 0, 0, 0.5, 1)]) for x, n in pairs])
    elif kind == "hdf5":
        with h5py.File(f"{folder}/rows.h5", "w") as file:
            for suffix in ("", "2"):
                file[f"data{suffix}"], file[f"label{suffix}"] = pixels, labels
        Path(folder, "source").write_text("rows.h5\n")
    elif kind == "tfrecord":
        records = [{"data": image.astype(int), "label": label} for image, label in pairs]
        tfrecords.write(f"{folder}/source", records)
    else:
        lines = []
        for i, (image, label) in enumerate(pairs):
            Path(folder, f"{i}.png").write_bytes(images.encode(image, "png"))
            for name in (f"{i + 1:06}.jpg", f"image_{i + 1:04}.jpg") if kind == "clips" else ():
                Path(folder, name).write_bytes(images.encode(image, "png"))
            window = f"# {i} {i}.png 3 2 2 1 {label} {min(label, 1)} 0 0 1 1"
            own = {
                "images": f"{i}.png {label}",
                "maps": f"{i}.png {i}.png",
                "frames": f"{folder} 3 {label}",
                "clips": f"{folder} {1 + i // 2} {label}",
            }
            lines.append(own.get(kind, window))
        Path(folder, "source").write_text("\n".join(lines))


def write_video(path, shades):
    cv2 = images.opencv()
    writer = cv2.VideoWriter(path, cv2.VideoWriter_fourcc(*"MJPG"), 10, (16, 16))
    for shade in shades:
        writer.write(np.full((16, 16, 3), shade, np.uint8))
    writer.release()


def write_annotated(path, samples, encoded=True):
    """From images with the channels first, and rows of class, corners and perhaps difficult."""
    entries = []
    for image, objects in samples:
        record = AnnotatedDatum(type=AnnotatedDatum.BBOX)
        record.datum.ParseFromString(datum.encode(image, -1))
        if encoded:
            record.datum.data, record.datum.encoded = images.encode(image, "png"), True
        for label, *box in objects:
            fields = dict(zip(("xmin", "ymin", "xmax", "ymax", "difficult"), box, strict=False))
            record.annotation_group.add(group_label=label).annotation.add(bbox=fields)
        entries.append((b"%08d" % len(entries), record.SerializeToString()))
    databases.write(path, "lmdb", entries)


def source_layer(kind, folder, size=2, options="", suffix="", rest=""):
    """Its tops are data and label, each with the suffix."""
    features = 'feature { name: "data" shape { dim: [3, 2, 2] } } feature { name: "label" }'
    type_, block, own = {
        "lmdb": ("Data", "data_param", "backend: LMDB"),
        "leveldb": ("Data", "data_param", ""),
        "images": ("ImageData", "image_data_param", ""),
        "windows": ("WindowData", "transform_param { crop_size: 2 } window_data_param", ""),
        "hdf5": ("HDF5Data", "hdf5_data_param", ""),
        "tfrecord": ("TFRecordData", "tfrecord_data_param", features),
    }[kind]
    return f"""layer {{
      name: "source{suffix}" type: "{type_}" top: "data{suffix}" top: "label{suffix}" {rest}
      {block} {{ source: "{folder}/source" batch_size: {size} {own} {options} }} }}\n"""
