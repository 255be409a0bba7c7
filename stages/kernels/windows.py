"""Cut windows out of a frame, at a cost that depends on neither the frame's size nor the target's."""

import math
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from haartrack.stages.kernels.sampling import resample
from haartrack.values import Bytes, Doubles

Affine: TypeAlias = tuple[tuple[float, float, float], tuple[float, float, float]]


def window_affine(
    centre: tuple[float, float], stride: tuple[float, float], size: tuple[int, int], angle: float = 0.0
) -> Affine:
    """The map from a window of `size` (width, height) to the frame.

    One window pixel spans `stride` frame pixels along each of the window's axes, which are turned
    clockwise by `angle` radians.
    """
    cos, sin = math.cos(angle), math.sin(angle)
    xx, xy, yx, yy = cos * stride[0], -sin * stride[1], sin * stride[0], cos * stride[1]
    left = centre[0] - (xx * size[0] + xy * size[1]) / 2
    top = centre[1] - (yx * size[0] + yy * size[1]) / 2
    return (xx, xy, left), (yx, yy, top)


def cut_windows(image: Bytes, affines: Doubles, size: tuple[int, int], grey: bool = False) -> Bytes:
    """Resample one window for each affine map. Beyond the frame, its edge repeats."""
    height, width = image.shape[:2]
    depth, (memory, line) = image.size // (height * width), _flatten(image)
    if min(height, width) < 2 or depth not in (1, 3, 4) or memory.dtype.char != "B" or len(memory) >> 31:
        raise ValueError(f"a window cannot be cut from {image.dtype} shaped {image.shape}")
    if affines.shape[1:] != (2, 3):
        raise ValueError(f"a window cannot be cut by affine maps shaped {affines.shape}")
    windows = np.empty((len(affines), size[1], size[0], 1 if grey else 3), np.uint8)
    resample(memory, width, height, depth, line, affines, windows)
    return windows[..., 0] if grey else windows


def _flatten(image: Bytes) -> tuple[Bytes, int]:
    """Its bytes, and those from one row to the next. A crop, or a decoder's padded picture, is not copied."""
    used, line = image.size // len(image), image.strides[0]
    if used < line < 2**31 / len(image) and image[0].flags.c_contiguous and image.itemsize == 1:
        return as_strided(image, ((len(image) - 1) * line + used,), (1,)), line
    return image.ravel(), used
