"""Turn a pair of MNIST's IDX files into a database."""

from __future__ import annotations

from tqdm import tqdm

from pycaffe_lite.data import datum, lmdb_files
from pycaffe_lite.errors import DataError
from pycaffe_lite.formats import idx
from pycaffe_lite.logs import glog


def convert(images_path: str, labels_path: str, database: str) -> None:
    images, labels = idx.read(images_path, axes=3), idx.read(labels_path, axes=1)
    if len(images) != len(labels):
        raise DataError(
            f"{images_path} holds {len(images)} images, but {labels_path} {len(labels)} labels."
        )
    count, rows, columns = images.shape
    glog.caffe("convert_mnist_data.cpp:88", f"A total of {count} items.")
    glog.caffe("convert_mnist_data.cpp:89", f"Rows: {rows} Cols: {columns}")
    with tqdm(range(count), unit="image", leave=False, disable=None) as numbers:
        records = ((b"%08d" % i, datum.encode(images[i, None], int(labels[i]))) for i in numbers)
        lmdb_files.write(database, records)
    glog.caffe("convert_mnist_data.cpp:108", f"Processed {count} files.")
