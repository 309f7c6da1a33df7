"""Caffe's random numbers, draw for draw. Nothing here imports torch."""

from pycaffe_lite.rng.glibc import GlibcRand
from pycaffe_lite.rng.stream import RandomStream

__all__ = ["GlibcRand", "RandomStream"]
