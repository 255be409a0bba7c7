"""The model file: NumPy arrays in a zip archive (.npz), with a version and without pickle."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from haartrack.errors import InputError
from haartrack.stages.papers.woodley.appearance import BASES, PIXELS, LocalModel
from haartrack.stages.papers.woodley.mixture import Mixtures
from haartrack.stages.papers.woodley.training import COMPONENTS

VERSION = 1
MAX_BYTES = 4 << 20  # the limit, compressed or not; a model takes half a megabyte
_VERSION_KEY = "haartrack_lnmf_version"
_SHAPES = {"bases": (PIXELS, BASES)} | dict.fromkeys(Mixtures._fields, (COMPONENTS, BASES))


def model_bytes(model: LocalModel) -> bytes:
    arrays: dict[str, Any] = {_VERSION_KEY: VERSION, "bases": model.bases, **model.mixtures._asdict()}
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def read_model(path: Path) -> LocalModel:
    arrays = _read_arrays(path)
    if _VERSION_KEY not in arrays:
        raise InputError(f"{path} is not a model from `haartrack learn`")
    if (version := arrays[_VERSION_KEY].tolist()) != VERSION:
        raise InputError(
            f"{path} is a model of version {version!s:.20}; this haartrack reads version {VERSION}"
        )
    for name, shape in _SHAPES.items():
        if (array := arrays.get(name)) is None:
            raise InputError(f"{path} is damaged: it has no {name}")
        if array.shape != shape or array.dtype != np.float32:
            found = f"{array.dtype} {array.shape}"
            raise InputError(f"{path} does not fit this method: its {name} are {found}, not float32 {shape}")
        if not np.isfinite(array).all() or (name != "means" and array.min() <= 0):
            raise InputError(f"{path} is damaged: its {name} hold impossible values")
    return LocalModel(arrays["bases"], Mixtures(*(arrays[name] for name in Mixtures._fields)))


def _read_arrays(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it unpacks to over {MAX_BYTES >> 20} MiB")
            # Reading an entry whole checks its CRC before NumPy parses any of it.
            entries = {name.removesuffix(".npy"): archive.read(name) for name in archive.namelist()}
        return {name: np.lib.format.read_array(io.BytesIO(entry)) for name, entry in entries.items()}
    except Exception as error:  # zipfile, zlib and NumPy each have several exception types for bad data
        raise InputError(f"{path} is damaged, or is not a model from `haartrack learn`: {error}") from None
