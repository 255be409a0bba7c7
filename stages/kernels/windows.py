"""Cut windows out of a frame, with at most four samples a window pixel, whatever the frame's size."""

import math
from typing import TypeAlias

import cv2
import numpy as np

from haartrack.values import Bytes, Doubles

Affine: TypeAlias = tuple[tuple[float, float, float], tuple[float, float, float]]

_COARSE = 3.5  # frame pixels to a window pixel, beyond which its four samples are spread out against aliasing
_TO_BGR = {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR}
_TO_GREY = {3: cv2.COLOR_BGR2GRAY, 4: cv2.COLOR_BGRA2GRAY}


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
    channels = 1 if image.ndim == 2 else image.shape[2]
    conversion = (_TO_GREY if grey else _TO_BGR).get(channels)
    windows = np.empty((len(affines), size[1], size[0], *(() if grey else (3,))), np.uint8)
    for number, affine in enumerate(affines.tolist()):
        if conversion is None:
            _resample(image, affine, size, windows[number])
        else:
            cv2.cvtColor(_resample(image, affine, size, None), conversion, windows[number])
    return windows


def _resample(image: Bytes, affine: Affine, size: tuple[int, int], out: Bytes | None) -> cv2.typing.MatLike:
    (xx, xy, left), (yx, yy, top) = affine
    if abs(xx * yy - xy * yx) <= _COARSE**2:
        return _warp(image, affine, size, out, cv2.INTER_LINEAR)
    halved = (xx / 2, xy / 2, left), (yx / 2, yy / 2, top)
    doubled = _warp(image, halved, (2 * size[0], 2 * size[1]), None, cv2.INTER_NEAREST)
    return cv2.resize(doubled, size, out, interpolation=cv2.INTER_AREA)


def _warp(
    image: Bytes, affine: Affine, size: tuple[int, int], out: Bytes | None, how: int
) -> cv2.typing.MatLike:
    (xx, xy, left), (yx, yy, top) = affine
    # OpenCV puts a pixel's centre, not its corner, on whole coordinates.
    centred = np.array(((xx, xy, left + (xx + xy - 1) / 2), (yx, yy, top + (yx + yy - 1) / 2)))
    return cv2.warpAffine(image, centred, size, out, how | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE)
