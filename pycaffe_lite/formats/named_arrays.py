"""Files of arrays by name: safetensors, npz and PyTorch's state dicts. None can run code."""

from __future__ import annotations

import io
import math
import re
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from pycaffe_lite.errors import CaffeError, DataError, WeightsError, import_extra
from pycaffe_lite.formats import blobs, files
from pycaffe_lite.formats.blobs import Floats

Arrays: TypeAlias = dict[str, Floats]

NPY_MAGIC = b"\x93NUMPY"
_OLD_TORCH_MAGIC = re.compile(rb"\x80[\x02-\x05](\x95.{8})?\x8a\x0a", re.DOTALL)
_SAFETENSORS_TYPES = {"F": "<f", "I": "<i", "U": "<u"}
_WRAPPERS = ("state_dict", "model_state_dict", "model", "net")  # as training scripts name them


def kind_of(path: str) -> str | None:
    """Which of the three the file is, by its content."""
    start = files.read_bytes(path, WeightsError, limit=16)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        first = files.read_bytes(path, WeightsError, limit=1000)
        return "npz" if NPY_MAGIC in first or b".npy" in first else "state dict"
    if _OLD_TORCH_MAGIC.match(start):
        return "state dict"
    return "safetensors" if start[4:9] == b"\0\0\0\0{" else None


def read(path: str, kind: str) -> Arrays:
    readers: dict[str, Callable[[str], Arrays]] = {
        "npz": _read_npz,
        "safetensors": _read_safetensors,
        "state dict": _read_state_dict,
    }
    try:
        return readers[kind](path)
    except CaffeError:
        raise
    except Exception as error:  # The libraries have many ways to report a damaged file.
        cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
        raise WeightsError(f"{path} is not a valid {kind} file: {cause}.") from error


def decode_npy(content: bytes) -> Floats:
    """Raises ValueError. Unlike `numpy.load`, it checks the shape before it takes memory."""
    file, npy = io.BytesIO(content), np.lib.format
    old = npy.read_magic(file) == (1, 0)
    shape, by_column, kind = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    if kind.kind not in "biuf":
        raise ValueError(
            f"an array holds {'pickled objects' if kind.hasobject else kind}, not numbers"
        )
    body = memoryview(content)[file.tell() :]
    if len(body) != math.prod(shape) * kind.itemsize:
        raise ValueError(f"an array of shape {shape} holds {len(body) // kind.itemsize} values")
    return _floats(np.frombuffer(body, kind).reshape(shape, order="F" if by_column else "C"))


def _floats(values: Any) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(values, np.float32)


def _read_npz(path: str) -> Arrays:
    with zipfile.ZipFile(path) as file:
        return {name.removesuffix(".npy"): decode_npy(file.read(name)) for name in file.namelist()}


def _read_safetensors(path: str) -> Arrays:
    library = import_extra("safetensors", "export", f"reading {path}")
    arrays = {}
    # Its NumPy reader would refuse bfloat16.
    for name, entry in sorted(library.deserialize(files.read_bytes(path, WeightsError))):
        if entry["dtype"] == "BF16":
            values = (np.frombuffer(entry["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
        elif plain := re.fullmatch(r"([FIU])(8|16|32|64)", entry["dtype"]):
            values = np.frombuffer(
                entry["data"], f"{_SAFETENSORS_TYPES[plain[1]]}{int(plain[2]) // 8}"
            )
        else:
            raise ValueError(f'"{name}" has the type {entry["dtype"]}, which is not supported')
        arrays[name] = _floats(values).reshape(entry["shape"])
    return arrays


def _read_state_dict(path: str) -> Arrays:
    import pickle

    import torch

    if torch.__version__ < "2.6":
        raise WeightsError(
            f"reading {path} needs PyTorch 2.6 or later: in earlier ones a file can run code."
        )
    advice = "Save the weights alone, with torch.save(model.state_dict(), path)."
    try:
        # An open file, since torch goes by the suffix of a name.
        with Path(path).open("rb") as file:
            held = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise WeightsError(
            f"{path} holds Python objects other than tensors, and loading those could run code. "
            + advice
        ) from error
    if not isinstance(held, Mapping):
        raise WeightsError(f"{path} holds a {type(held).__name__}, not a state dict. {advice}")
    held = next((held[key] for key in _WRAPPERS if isinstance(held.get(key), Mapping)), held)
    tensors = {str(name): t for name, t in held.items() if isinstance(t, torch.Tensor)}
    for name, tensor in tensors.items():
        if tensor.numel() * tensor.element_size() > tensor.untyped_storage().nbytes():
            raise ValueError(f'"{name}" has the shape {tuple(tensor.shape)}, but fewer values')
    return {name: tensor.detach().float().numpy() for name, tensor in tensors.items()}


def write_npz(path: str, arrays: Mapping[str, Any]) -> None:
    with files.replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def write_safetensors(path: str, arrays: Mapping[str, Floats]) -> None:
    library = import_extra("safetensors.numpy", "export", "writing safetensors")
    content = library.save({name: np.asarray(array, order="C") for name, array in arrays.items()})
    with files.replacing(path) as partial:
        partial.write_bytes(content)


def read_mean(path: str) -> Floats:
    """A .binaryproto or a .npy file."""
    if files.read_bytes(path, DataError, limit=len(NPY_MAGIC)) != NPY_MAGIC:
        return blobs.read_blob(path).data
    try:
        return decode_npy(files.read_bytes(path, DataError))
    except ValueError as error:
        raise DataError(f"{path} is not a valid npy file: {error}.") from None
