import gzip
import struct
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import TRAIN, assert_same_log, build_net, write_recipe

from pycaffe_lite import DataError
from pycaffe_lite.data import datum, hdf5_rows, lmdb_files
from pycaffe_lite.formats import schema
from pycaffe_lite.rng import GlibcRand


def write_database(values):
    lmdb_files.write("db", ((b"k%d" % i, value) for i, value in enumerate(values)))


def record(height, width, label=0):
    pixels = np.random.default_rng(label).integers(0, 256, (2, height, width), np.uint8)
    return datum.encode(pixels, label)


def data_layer(transform="", size=2):
    return f"""layer {{ name: "d" type: "Data" top: "data" top: "label"
      data_param {{ source: "db" backend: LMDB batch_size: {size} }}
      transform_param {{ {transform} }} }}"""


@pytest.mark.parametrize("size", [1, 2, 3, 7])
def test_batches_run_on_across_the_end(size):
    write_database(record(2, 2, label) for label in range(3))
    labels = []
    with build_net(data_layer(size=size)) as net:
        for _ in range(4):
            net.forward()
            labels += net.blobs["label"].data.tolist()
    assert labels == [i % 3 for i in range(4 * size)]


def test_mixed_sizes_and_float_records_are_cropped_as_in_caffe(cli, caffe):
    floats = schema.Datum(
        channels=2, height=4, width=5, float_data=np.linspace(-3, 900, 40).tolist()
    )
    write_database([record(4, 4, 1), floats.SerializeToString(), record(7, 5, 2)])
    transform = "crop_size: 3 mirror: true mean_value: [100, 90] scale: 0.1"
    write_recipe(data_layer(transform), test_iter=2, test_interval=2)
    assert_same_log(caffe(*TRAIN).ok(), cli(*TRAIN).ok(), patch=False)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"\xff\xff", "is not a Datum"),
        (record(3, 2), r"shape \(2, 3, 2\), but the first of its batch has \(2, 2, 2\)"),
        (schema.Datum(channels=2, height=2, width=2, data=b"ab").SerializeToString(), "holds 2"),
    ],
)
def test_a_bad_record_is_named_when_its_turn_comes(bad, cause):
    write_database([record(2, 2)] * 3 + [bad])
    with build_net(data_layer()) as net:
        net.forward()
        with pytest.raises(DataError, match=f'layer "d".*db: record "k3".*{cause}'):
            net.forward()


def test_reading_leaves_the_folder_as_it_was():
    write_database([record(2, 2)])
    Path("db/lock.mdb").unlink()
    before = Path("db/data.mdb").read_bytes()
    with build_net(data_layer()) as first, build_net(data_layer()) as second:
        first.forward()
        second.forward()
    assert {path.name: path.read_bytes() for path in Path("db").iterdir()} == {"data.mdb": before}


def test_cut_and_empty_databases_are_refused():
    write_database([record(30, 30)] * 20)
    content = Path("db/data.mdb").read_bytes()
    Path("db/data.mdb").write_bytes(content[:20000])
    with pytest.raises(DataError, match="db is cut short"):
        lmdb_files.LmdbReader("db")
    lmdb_files.write("empty", [])
    with pytest.raises(DataError, match="empty holds no records"):
        lmdb_files.LmdbReader("empty")


def test_fields_that_caffe_ignores_get_a_warning(cli):
    write_database([record(2, 2)])
    write_recipe(data_layer().replace("batch_size", "scale: 0.5 batch_size"), display=0)
    assert "scale in data_param is ignored" in cli(*TRAIN).ok()


@pytest.mark.parametrize("shuffle", [False, True])
def test_hdf5_from_disk_equals_hdf5_from_memory(shuffle, monkeypatch):
    for name, rows in (("a b.h5", 5), ("c.h5", 4)):
        with h5py.File(name, "w") as file:
            file["x"] = np.arange(rows * 2).reshape(rows, 2) * rows
    Path("list").write_bytes(b"\xef\xbb\xbfa b.h5 \r\n\r\n\tc.h5\r\n")

    def read():
        rows = hdf5_rows.Hdf5Rows(
            hdf5_rows.read_list("list"), ["x"], GlibcRand() if shuffle else None
        )
        batches = [rows.read(3)[0] for _ in range(9)]
        rows.close()
        return np.stack(batches)

    from_memory = read()
    monkeypatch.setattr(hdf5_rows, "IN_MEMORY_BYTES", 0)
    np.testing.assert_array_equal(read(), from_memory, strict=True)
    assert from_memory.sum() == 3 * (5 * 45 + 4 * 28)


@pytest.fixture
def mnist():
    images = np.random.default_rng(0).bytes(1500 * 28 * 27)
    Path("images").write_bytes(struct.pack(">4I", 2051, 1500, 28, 27) + images)
    Path("labels").write_bytes(struct.pack(">2I", 2049, 1500) + bytes(range(10)) * 150)


def test_convert_mnist_data_writes_caffes_records(mnist, cli, caffe):
    caffe("images", "labels", "theirs", "--backend=lmdb", program="convert_mnist_data").ok()
    Path("images.gz").write_bytes(gzip.compress(Path("images").read_bytes()))
    cli("convert_mnist_data", "images.gz", "labels", "ours", "-backend=lmdb").ok()
    ours, theirs = map(lmdb_files.LmdbReader, ("ours", "theirs"))
    assert ours.read(1501) == theirs.read(1501)
    ours.close()
    theirs.close()


def test_convert_mnist_data_refuses_bad_input(mnist, cli, folder):
    assert "images come first" in cli("convert_mnist_data", "labels", "images", "db").refusal()
    assert "already exists" in cli("convert_mnist_data", "images", "labels", "labels").refusal()
    Path("images").write_bytes(Path("images").read_bytes()[:-1])
    assert "images is cut short" in cli("convert_mnist_data", "images", "labels", "db").refusal()
    assert sorted(path.name for path in folder.iterdir()) == ["images", "labels"]
