"""pycaffe's `caffe.proto`."""

from pycaffe_lite.pycaffe.proto import caffe_pb2

__all__ = ["caffe_pb2"]
