"""One contestant of inference.py. It also runs on the Python 3.6 of real Caffe.

Each line of input asks for some passes. The answer is their mean time, and the resident memory.
"""

import sys
import time

import numpy as np


def pycaffe(module, model, weights):
    caffe = __import__(module)
    net = caffe.Net(model, caffe.TEST, weights=weights)
    blob = net.blobs["data"]

    def run(x):
        blob.reshape(*x.shape)
        blob.data[...] = x
        return net.forward()

    return run


def opencv(model, weights):
    import cv2

    cv2.setNumThreads(1)
    net = cv2.dnn.readNetFromCaffe(model, weights)
    outputs = net.getUnconnectedOutLayersNames()

    def run(x):
        net.setInput(x)
        return net.forward(outputs)

    return run


def onnxruntime(model, weights):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(weights + ".onnx", options)
    return lambda x: session.run(None, {"data": x})


def resident_mib():
    with open("/proc/self/statm") as file:  # noqa: PTH123
        return int(file.read().split()[1]) / 256


def main(engine, model, weights, *shape):
    peers = {"opencv": opencv, "onnxruntime": onnxruntime}
    run = peers[engine](model, weights) if engine in peers else pycaffe(engine, model, weights)
    random = np.random.RandomState(0)
    x = random.randn(*map(int, shape)).astype(np.float32)
    for line in sys.stdin:
        count, least = map(int, line.split())
        inputs = [x] * count
        if least:  # Each has a size of its own.
            sizes = [random.randint(least, side + 1, count) for side in x.shape[2:]]
            inputs = [x[:, :, :height, :width] for height, width in zip(*sizes)]  # noqa: B905
        start = time.process_time()
        for each in inputs:
            run(each)
        print(1000 * (time.process_time() - start) / count, resident_mib(), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
