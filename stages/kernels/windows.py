"""Cut windows out of a frame, with at most four samples a window pixel, whatever the frame's size."""

import math

import cv2
import numpy as np

from haartrack.values import Bytes, Doubles

_WARP = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_COARSE = 5.0  # frame pixels to a window pixel, beyond which four samples are averaged against aliasing
_TO_BGR = {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR}
_TO_GREY = {3: cv2.COLOR_BGR2GRAY, 4: cv2.COLOR_BGRA2GRAY}


def window_affine(
    centre: tuple[float, float], stride: tuple[float, float], size: tuple[int, int], angle: float = 0.0
) -> Doubles:
    """The map from a window of `size` (width, height) to the frame.

    One window pixel spans `stride` frame pixels along each of the window's axes, which are turned
    clockwise by `angle` radians.
    """
    cos, sin = math.cos(angle), math.sin(angle)
    xx, xy, yx, yy = cos * stride[0], -sin * stride[1], sin * stride[0], cos * stride[1]
    left = centre[0] - (xx * size[0] + xy * size[1]) / 2
    top = centre[1] - (yx * size[0] + yy * size[1]) / 2
    return np.array(((xx, xy, left), (yx, yy, top)))


def cut_windows(image: Bytes, affines: Doubles, size: tuple[int, int], grey: bool = False) -> Bytes:
    """Resample one window for each affine map. Beyond the frame, its edge repeats."""
    channels = 1 if image.ndim == 2 else image.shape[2]
    conversion = (_TO_GREY if grey else _TO_BGR).get(channels)
    windows = np.empty((len(affines), size[1], size[0], *(() if grey else (3,))), np.uint8)
    for window, affine in zip(windows, affines, strict=True):
        if conversion is None:
            _resample(image, affine, size, window)
        else:
            cv2.cvtColor(_resample(image, affine, size, None), conversion, window)
    return windows


def _resample(image: Bytes, affine: Doubles, size: tuple[int, int], out: Bytes | None) -> cv2.typing.MatLike:
    (xx, xy, _), (yx, yy, _) = affine.tolist()
    if abs(xx * yy - xy * yx) <= _COARSE**2:
        return _warp(image, affine, size, out)
    doubled = _warp(image, affine * (0.5, 0.5, 1), (2 * size[0], 2 * size[1]), None)
    return cv2.resize(doubled, size, out, interpolation=cv2.INTER_AREA)


def _warp(image: Bytes, affine: Doubles, size: tuple[int, int], out: Bytes | None) -> cv2.typing.MatLike:
    (xx, xy, left), (yx, yy, top) = affine.tolist()
    # OpenCV puts a pixel's centre, not its corner, on whole coordinates.
    centred = np.array(((xx, xy, left + (xx + xy - 1) / 2), (yx, yy, top + (yx + yy - 1) / 2)))
    return cv2.warpAffine(image, centred, size, out, _WARP, cv2.BORDER_REPLICATE)
