"""`import caffe` for the processes that a script starts with multiprocessing."""

import importlib
import sys

sys.modules[__name__] = importlib.import_module("pycaffe_lite")
