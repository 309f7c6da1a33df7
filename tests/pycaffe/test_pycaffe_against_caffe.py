"""One script runs in real pycaffe and here. What it passes to `keep` must agree."""

import json
import textwrap
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from support import SMALL_NET, assert_same_log, copy_case, write_recipe
from support.scripting import FAST_NET, process  # noqa: F401

START = """
import json, sys, warnings
import numpy as np
import caffe
warnings.simplefilter("ignore")
caffe.set_random_seed(3)
random, kept = np.random.RandomState(0), []

def keep(*values):
    line = sys._getframe(1).f_lineno
    for value in values:
        if isinstance(value, dict):
            kept.append((line, sorted(value), None))
            kept.extend((line, value[k].shape, value[k].ravel().tolist()) for k in sorted(value))
        elif isinstance(value, np.ndarray):
            kept.append((line, [value.shape, value.dtype.name], value.ravel().tolist()))
        else:
            kept.append((line, value, None))
"""


@pytest.fixture
def both(cli, caffe):
    """Returns the two logs."""

    def run(script):
        text = START + textwrap.dedent(script) + 'json.dump(kept, open(sys.argv[1], "w"))\n'
        Path("script.py").write_text(text)
        logs = caffe("script.py", "a", program="python").ok(), cli("run", "script.py", "b").ok()
        expected, found = (json.loads(Path(name).read_text()) for name in "ab")
        assert expected
        for (line, facts, numbers), (_, our_facts, ours) in zip(expected, found, strict=True):
            where = text.split("\n")[line - 1]
            assert our_facts == facts, where
            if numbers:
                limit = 1e-5 * np.abs(numbers).max()
                np.testing.assert_allclose(ours, numbers, rtol=0, atol=limit, err_msg=where)
        return logs[0].partition("STDERR\n")[2], logs[1]  # Caffe's starts with a remark of glog.

    return run


def test_the_parts_of_a_net(both):
    write_recipe(SMALL_NET + 'layer { name: "more" type: "Reduction" bottom: "fc" top: "all" }')
    logs = both("""
        caffe.Net("deploy.prototxt", caffe.TEST).save("w")
        caffe.log("between")
        nets = [caffe.Net("net.prototxt", caffe.TRAIN), caffe.Net("deploy.prototxt", "w", 1)]
        for net in nets:
            keep(list(net.blobs), list(net._blob_names))
            keep(list(net._layer_names), list(net.layer_dict))
            keep(net.inputs, net.outputs, list(net._inputs), list(net._outputs))
            keep(list(net.top_names.items()), list(net.bottom_names.items()))
            keep(list(net.blob_loss_weights.items()), [x.type for x in net.layers])
            for index in range(len(net.layers)):
                keep(list(net._top_ids(index)), list(net._bottom_ids(index)))
            for b in net._blobs:
                keep(list(b.shape), b.count, b.num, b.channels, b.height, b.width)
            for name, blobs in net.params.items():
                keep(name, *[blob.data for blob in blobs])
    """)
    assert_same_log(*logs, patch=False)


def test_whole_and_partial_passes(both):
    both("""
        net = caffe.Net("deploy.prototxt", caffe.TEST)
        data, diff = net.blobs["data"].data, net.blobs["data"].diff
        out = net.forward(blobs=["conv"], data=random.randn(4, 3, 8, 8))
        keep(out, net.backward(diffs=["max"], fc=random.randn(4, 5)), net.params["conv"][0].diff)
        data.flat[::3] = 0
        net.params["conv"][0].data.reshape(-1)[5:20] = 0.5
        net.forward()
        keep(out)
        out["conv"][:, 1] = 2
        keep(net.forward(start="act", end="sum"), out)
        net.blobs["sum"].diff[...] = 1
        keep(net.backward(start="sum", end="act"), net.backward(start="conv"), diff)
        keep(net.params["conv"][0].diff, net.params["act"][0].diff)
        net.clear_param_diffs()
        keep(net.params["conv"][0].diff)
    """)


def test_dreaming_and_many_backward_passes_after_one_forward(both):
    both("""
        net = caffe.Net("deploy.prototxt", caffe.TEST)
        image, goal = net.blobs["data"], net.blobs["conv"]
        for side in (6, 11):
            image.reshape(1, 3, side, side)
            image.data[0] = random.randn(3, side, side)
            for _ in range(2):
                net.forward(end="act")
                goal.diff[:] = goal.data
                net.backward(start="act")
                image.data[:] += image.diff[0] / np.abs(image.diff).mean()
                keep(image.data)
        net.forward()
        for row in np.eye(5):
            keep(net.backward(fc=row[None]), net.params["conv"][0].diff)
    """)


def test_an_update_rule_that_the_script_writes(both):
    write_recipe()
    both("""
        net = caffe.get_solver("solver.prototxt").net
        for _ in range(3):
            keep(net.forward())
            net.backward()
            for layer in net.layers:
                for blob in layer.blobs:
                    blob.data[...] -= 0.01 * blob.diff
                    blob.diff[...] = 0
        keep(net.params["conv"][0].data, net.params["norm"][1].data)
    """)


def test_reshaping(both):
    both("""
        net = caffe.Net("deploy.prototxt", caffe.TEST)
        first = net.forward(data=random.randn(4, 3, 8, 8))["fc"]
        net.blobs["data"].reshape(2, 3, 8, 8)
        keep(net.blobs["data"].data, net.forward(), first)
        net.blobs["data"].reshape(6, 3, 9, 11)
        keep(net.blobs["data"].data)
        net.blobs["data"].data[...] = random.randn(6, 3, 9, 11)
        keep([blob.data.shape for blob in net.blobs.values()])
        net.reshape()
        keep([blob.data.shape for blob in net.blobs.values()], net.forward())
        net.blobs["flat"].reshape(1, 4)
        keep(net.forward(start="fc"), net.forward())
    """)


def test_any_number_of_samples(both):
    both("""
        net = caffe.Net("deploy.prototxt", caffe.TEST)
        for count in (1, 4, 10):
            data = random.randn(count, 3, 8, 8)
            keep(net.forward_all(blobs=["max"], data=data))
            keep(*net.forward_backward_all(data=data, fc=random.randn(count, 5)))
    """)


def test_weights_move_between_nets_and_between_the_two_programs(both):
    both("""
        import os
        a, b, c = [caffe.Net("deploy.prototxt", caffe.TEST) for _ in range(3)]
        data = random.randn(4, 3, 8, 8)
        if not os.path.exists("w"):
            a.save("w")
            b.save_hdf5("w.h5")
        weights = c.params["conv"][0].data
        c.copy_from("w")
        keep(weights, c.forward(data=data))
        c.load_hdf5("w.h5")
        keep(weights, c.forward())
        c.share_with(a)
        a.params["fc"][1].data[...] = 7
        keep(c.forward())
        c.params["fc"][0] = b.params["fc"][0]
        b.params["fc"][0].data[...] *= 2
        keep(c.forward(), c.params["fc"][0].data)
    """)


@pytest.mark.parametrize(
    "make", ["get_solver", "SGDSolver", "NesterovSolver", "AdaDeltaSolver", "AdamSolver"]
)
def test_a_solver_in_steps(make, both):
    write_recipe(
        max_iter=7, momentum=0.5, delta=0.01, test_iter=2, test_interval=2, random_seed=None
    )
    logs = both(f"""
        solver = caffe.{make}("solver.prototxt")
        net, test_net = solver.net, solver.test_nets[0]
        keep(type(solver).__name__.replace("SGD", "") if "{make}" != "get_solver" else "")
        keep(solver.param.max_iter, solver.param.display, test_net.params["conv"][0].data)
        weights, gradient = net.params["conv"][0].data, net.params["conv"][0].diff
        loss = net.blobs["loss"].data

        def on_start():
            keep(solver.iter, gradient)
            weights[0] *= 0.5

        def on_gradients_ready():
            keep(gradient, loss, net.blobs["conv"].diff)
            gradient[1] = 0

        solver.add_callback(on_start, on_gradients_ready)
        for _ in range(3):
            solver.step(1)
            keep(solver.iter, weights, gradient, test_net.params["conv"][0].data)
            test_net.params["fc"][0].data.flat[3] = 0.2
        keep(test_net.forward())
        solver.snapshot()
        solver.solve()
        keep(solver.iter, weights, loss)
    """)
    if make in ("get_solver", "SGDSolver"):  # For the others, our dump has the type.
        assert_same_log(*logs, patch=False)


def test_going_back_to_a_snapshot_as_caffe_does(both):
    write_recipe(momentum=0.9, max_iter=5)
    both("""
        solver = caffe.get_solver("solver.prototxt")
        weights = solver.net.params["conv"][0].data
        solver.step(2), solver.snapshot(), solver.step(2)
        solver.restore("run_iter_2.solverstate")
        keep(solver.iter, weights)
        solver.step(1)
        keep(solver.iter, weights)
        solver.solve("run_iter_2.solverstate")
        keep(solver.iter, weights)
    """)


def test_hooks_around_layers(both):
    both("""
        net = caffe.Net("deploy.prototxt", caffe.TEST)
        conv, order = net.blobs["conv"].data, []
        def after(index):
            order.append(index)
            if index == 1:
                conv[:, 0] = -1
        net.before_forward(lambda i: order.append(-i))
        net.after_forward(after)
        net.before_backward(lambda i: order.append(100 + i))
        net.after_backward(lambda i: keep(net.params["conv"][1].diff))
        keep(net.forward(data=random.randn(4, 3, 8, 8)), net.backward(fc=np.ones((4, 5))), order)
    """)


def test_memory_data_and_a_python_layer_that_the_script_steers(both):
    Path("own.py").write_text(
        "import caffe\n"
        "class Gain(caffe.Layer):\n"
        "    gain, shaped = 1, 0\n"
        "    def setup(self, bottom, top): pass\n"
        "    def reshape(self, bottom, top): top[0].reshape(*bottom[0].shape); self.shaped += 1\n"
        "    def forward(self, bottom, top): top[0].data[...] = self.gain * bottom[0].data\n"
    )
    Path("net.prototxt").write_text("""
        layer { name: "memory" type: "MemoryData" top: "x" top: "label"
          memory_data_param { batch_size: 2 channels: 1 height: 2 width: 3 } }
        layer { name: "gain" type: "Python" bottom: "x" top: "y"
          python_param { module: "own" layer: "Gain" } }""")
    both("""
        net = caffe.Net("net.prototxt", caffe.TEST)
        data, labels = random.randn(4, 1, 2, 3).astype("f4"), np.arange(4, dtype="f4")
        net.set_input_arrays(data, labels)
        keep(net.forward())
        keep(net.forward())
        data += 1
        net.layers[1].gain = 3
        net.reshape()
        keep(net.forward(), net.layers[1].shaped, net.layers[1].type)
    """)


def test_net_spec_and_coord_map(both):
    both("""
        from caffe import layers as L, params as P
        from caffe.coord_map import coord_map_from_to, crop
        n = caffe.NetSpec()
        n.data, n.label = L.Data(ntop=2, source="db", backend=P.Data.LMDB, batch_size=2,
            transform_param=dict(mean_value=[1, 2], mirror=True), include=dict(phase=caffe.TRAIN))
        conv = L.Convolution(n.data, kernel_size=[5, 3], pad=20, dilation=2, num_output=2,
            param=[dict(lr_mult=1), dict(decay_mult=0)], weight_filler=dict(type="msra"))
        n["re/lu"] = L.ReLU(conv, in_place=True, negative_slope=0.5)
        pooled = L.Pooling(n["re/lu"], kernel_size=2, stride=2, pool=P.Pooling.AVE)
        a, b = L.Slice(L.LRN(pooled), ntop=2, slice_point=1, name="cut")
        n.up = L.Deconvolution(pooled, convolution_param=dict(kernel_size=4, stride=2))
        n.score = crop(n.up, n.data)
        n.quiet = L.Silence(b, L.ArgMax(a, top_k=2), L.LRN(a), ntop=0)
        n.loss = L.SoftmaxWithLoss(n.score, n.label, loss_weight=2,
            loss_param=dict(ignore_label=3))
        for net in (n.to_proto(), n.score.to_proto(), caffe.to_proto(b, n.loss)):
            keep(list(net.SerializeToString()))
        for pair in ((pooled, n.data), (n.data, n.score), (n.up, conv)):
            axis, scale, shift = coord_map_from_to(*pair)
            keep(axis, np.ravel(scale).tolist(), np.ravel(shift).tolist())
    """)


def test_messages_and_arrays(both):
    both("""
        from caffe.io import *
        x = random.randn(2, 3, 4)
        blob = array_to_blobproto(x, diff=2 * x)
        keep(list(blob.SerializeToString()))
        keep(blobproto_to_array(blob), blobproto_to_array(blob, True))
        keep(*blobprotovector_str_to_arraylist(arraylist_to_blobprotovector_str([x, x[0]])))
        for array, label in ((x, None), ((x * 99).astype(np.uint8), 0), (x.T, np.int64(4))):
            datum = array_to_datum(array, label)
            keep(list(datum.SerializeToString()), datum_to_array(datum))
    """)


def test_resizing(both):
    both("""
        for channels in (1, 2, 3):
            for old, new in (((9, 12), (14, 31)), ((41, 30), (7, 13)), ((5, 16), (11, 7))):
                image = (random.rand(old[0], old[1], channels) * 255 - 20).astype("f4")
                keep(*[caffe.io.resize_image(image, new, order) for order in (1, 3, 4)])
        for new in ((20, 32), (3, 16), (9, 48)):
            keep(caffe.io.resize_image(image, new, 0), caffe.io.resize_image(image[:1], new))
        keep(caffe.io.resize_image(np.full((4, 4, 3), 0.3), (2, 7)))
    """)


def test_loading_images(both):
    pixels = np.random.RandomState(0).randint(0, 2**16, (5, 7, 4)).astype(np.uint16)
    for channels in (1, 3, 4):
        cv2.imwrite(f"{channels}.png", pixels[..., :channels].astype(np.uint8))
    cv2.imwrite("deep.png", pixels[..., 0])
    photo, turned = Image.new("L", (16, 8), 90), Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    photo.save("photo.jpg", exif=turned)
    both("""
        for name in ("1.png", "3.png", "4.png", "deep.png", "photo.jpg"):
            keep(caffe.io.load_image(name), caffe.io.load_image(name, False))
    """)


def test_transformer_classifier_and_detector(both):
    copy_case("solver/sgd_plain")
    both("""
        caffe.Net("deploy.prototxt", caffe.TEST).save("w")
        images = [random.rand(h, w, 3).astype("f4") for h, w in ((8, 8), (20, 13), (6, 9))]
        for mean in (np.array([104, 117, 123]), random.rand(3, 8, 8) * 255):
            steps = dict(mean=mean, raw_scale=255, input_scale=0.02, channel_swap=(2, 1, 0))
            net = caffe.Classifier("deploy.prototxt", "w", image_dims=(11, 14), **steps)
            for image in images:
                sample = net.transformer.preprocess("data", image)
                keep(sample, net.transformer.deprocess("data", sample[None]))
            keep(net.predict(images, oversample=False), caffe.io.oversample(images[1:2], (7, 4)))
            # Under Python 3, Caffe 1.0 fails to take this mean by itself.
            crops = caffe.io.oversample([caffe.io.resize_image(images[1], (11, 14))], (8, 8))
            samples = np.array([net.transformer.preprocess("data", crop) for crop in crops])
            mean_of_ten = net.forward_all(data=samples)["fc"].mean(0, keepdims=True)
            keep(mean_of_ten if sys.argv[1] == "a" else net.predict(images[1:2]))

            net = caffe.Detector("deploy.prototxt", "w", **steps)
            windows = np.array([[0, 0, 5, 6], [2, 1, 9, 4]])
            for found in net.detect_windows([("data/images/00.png", windows)]):
                keep(sorted(found), found["filename"], found["window"], found["prediction"])
    """)


def test_between_fast_passes_a_script_gets_caffes_values(both):
    Path("fast.prototxt").write_text(FAST_NET)
    both("""
    net = caffe.Net("fast.prototxt", caffe.TEST)
    for blobs in net.params.values():
        for blob in blobs:
            blob.data[...] = random.uniform(-0.2, 0.2, blob.data.shape) + (blob.data.ndim == 1)

    def forward(*shape, **span):
        if shape:
            net.blobs["data"].reshape(*shape)
        net.blobs["data"].data[...] = random.randn(*net.blobs["data"].data.shape)
        keep(net.forward(**span))

    def inner():
        keep({name: blob.data[:, :2] for name, blob in net.blobs.items()})

    for _ in range(3):
        forward()
    # A blob holds what the pass gave it, though the weights have changed since.
    net.params["conv"][0].data[:9] *= -2
    net.params["norm"][0].data[...] = 0
    inner()
    forward()
    held, shown = net.params["scale"][0].data, net.blobs["conv"].data
    for _ in range(3):
        held += 1
        forward()
        keep(shown[:, :2])
    del held, shown
    forward(end="norm")
    inner()
    net.blobs["norm"].data[:, 1] = 3
    keep(net.forward(start="scale"))
    forward(start="conv", end="pool")
    for shape in [(1, 16, 37, 23), (3, 16, 19, 45), (3, 16, 19, 45), (1, 16, 3, 3)]:
        forward(*shape)
        inner()
    net.save("before.caffemodel")
    twin = caffe.Net("fast.prototxt", caffe.TEST)
    twin.share_with(net)
    forward(1, 16, 36, 36)
    twin.params["second"][1].data[...] = 5
    forward()
    net.copy_from("before.caffemodel")
    forward()
    """)
