"""Run pycaffe scripts in this process, and leave it as it was."""

import logging
import multiprocessing.spawn
import os
import subprocess
import sys
from pathlib import Path

import pytest

from pycaffe_lite import glog
from pycaffe_lite.formats import moves
from pycaffe_lite.legacy import old_libraries
from pycaffe_lite.legacy.python2 import importer
from pycaffe_lite.pycaffe import process_settings

DEPLOY_NET = """
name: "deploy" force_backward: true
layer { name: "input" type: "Input" top: "data" input_param { shape { dim: [4, 3, 8, 8] } } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
  convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: "xavier" } } }
layer { name: "act" type: "PReLU" bottom: "conv" top: "conv" }
layer { name: "max" type: "Pooling" bottom: "conv" top: "max"
  pooling_param { pool: MAX global_pooling: true } }
layer { name: "mean" type: "Pooling" bottom: "conv" top: "mean"
  pooling_param { pool: AVE global_pooling: true } }
layer { name: "sum" type: "Eltwise" bottom: "max" bottom: "mean" top: "sum" }
layer { name: "flat" type: "Flatten" bottom: "sum" top: "flat" }
layer { name: "fc" type: "InnerProduct" bottom: "flat" top: "fc"
  inner_product_param { num_output: 5 weight_filler { type: "xavier" } } }
"""


# No layer needs a backward pass, and some blobs lie inside a chain that becomes one step.
FAST_NET = """
layer { name: "input" type: "Input" top: "data" input_param { shape { dim: [1, 16, 36, 36] } } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
  convolution_param { num_output: 26 kernel_size: 3 pad: 1 } }
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "norm" }
layer { name: "scale" type: "Scale" bottom: "norm" top: "norm" scale_param { bias_term: true } }
layer { name: "leak" type: "ReLU" bottom: "norm" top: "leak" relu_param { negative_slope: 0.1 } }
layer { name: "act" type: "PReLU" bottom: "leak" top: "act" }
layer { name: "pool" type: "Pooling" bottom: "act" top: "pool"
  pooling_param { kernel_size: 3 stride: 2 pad: 1 } }
layer { name: "second" type: "Convolution" bottom: "pool" top: "second"
  convolution_param { num_output: 26 kernel_size: 3 pad: 2 dilation: 2 group: 2 } }
layer { name: "relu" type: "ReLU" bottom: "second" top: "second" }
layer { name: "sum" type: "Eltwise" bottom: "pool" bottom: "second" top: "sum" }
layer { name: "mean" type: "Pooling" bottom: "sum" top: "mean"
  pooling_param { pool: AVE global_pooling: true } }
layer { name: "fc" type: "InnerProduct" bottom: "mean" top: "fc"
  inner_product_param { num_output: 3 } }
"""


@pytest.fixture(autouse=True)
def process(monkeypatch, folder):
    """Import this fixture to use it."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", list(sys.argv))
    spawn = multiprocessing.spawn
    monkeypatch.setattr(spawn, "get_preparation_data", spawn.get_preparation_data)
    for owner, name in [(os, "system"), (os.path, "exists"), (os.path, "isfile")]:
        monkeypatch.setattr(owner, name, getattr(owner, name))
    monkeypatch.setattr(subprocess.Popen, "__init__", subprocess.Popen.__init__)
    main, variables = sys.modules["__main__"], dict(os.environ)
    Path("deploy.prototxt").write_text(DEPLOY_NET)
    monkeypatch.setattr(old_libraries, "python2", False)
    monkeypatch.setattr(moves, "of_process", None)
    monkeypatch.setattr(importer, "state", importer.State())
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    yield
    os.environ.clear()
    os.environ.update(variables)
    sys.modules["__main__"] = main
    vars(process_settings.current).update(vars(type(process_settings.current)()))
    glog.logger.setLevel(logging.INFO)
    for name, module in list(sys.modules.items()):
        is_scripts = str(vars(module).get("__file__")).startswith(str(folder))
        if is_scripts or name.partition(".")[0] == "caffe":
            del sys.modules[name]
