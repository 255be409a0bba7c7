"""Convert arrays of any numeric type into the 8-bit pictures that stages take."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from haartrack.errors import InputError
from haartrack.values import Bytes

MAX_SIDE = 16384

_OPENCV_TYPES = tuple(map(np.dtype, (np.uint16, np.int16, np.float32, np.float64)))
_FULL_SCALES = (1, 255, 65535)  # the values that conventionally mean white
_OVERSHOOT = 0.1  # filters ring a little beyond black and white
_NARROW = 0.25  # a picture that spans less than this share of its full scale is stretched
_HEADROOM = 0.25  # the share of the stretched range that is added at each end, for later frames
_MOST_CLIPPED = 0.1  # if more of a frame than this is clipped, the range is chosen again


def check_size(width: int, height: int, what: str = "the frame") -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(f"{what} is {width}x{height}; the limit is {MAX_SIDE} pixels a side")


@dataclass
class Pixels:
    """Converts the frames of one sequence to uint8. Frames that are uint8 already are not changed.

    Other types are mapped linearly. The range is chosen on the first frame and then kept, so that the same
    temperature or brightness stays the same grey. It changes only if the scene leaves it.
    """

    size: tuple[int, ...] | None = None  # height, width
    dtype: np.dtype[Any] | None = None  # the type that `levels` was chosen for
    levels: tuple[float, float] = (0, 1)  # the values that become 0 and 255

    def to_bytes(self, image: Any, what: str = "the frame") -> Bytes:
        """Return (H, W) grey, (H, W, 3) BGR or (H, W, 4) BGRA, or raise and change nothing."""
        if isinstance(image, cv2.UMat):
            image = image.get()  # None if it is empty
        if image is None:
            raise InputError(f"{what} is None: the video has ended or could not be read")
        try:
            array = np.asarray(image)
        except ValueError:  # such as the pair that VideoCapture.read returns
            array = np.empty(len(image), object)
        shape, dtype = array.shape, array.dtype
        if len(shape) < 2 or shape[2:] not in ((3,), (), (4,), (1,)) or dtype.kind not in "uifb":
            raise InputError(
                f"{what} must be numbers shaped (H, W) or (H, W, 1, 3 or 4); it is {dtype} shaped {shape}"
            )
        if shape[:2] != self.size:
            self._adopt(shape[0], shape[1], what)
        if shape[2:] == (1,):
            array = array[..., 0]
        return _packed(array) if dtype.char == "B" else self._scaled(array)

    def _adopt(self, height: int, width: int, what: str) -> None:
        if self.size is not None:
            raise InputError(f"{what} is {width}x{height}, but the first was {self.size[1]}x{self.size[0]}")
        if not width or not height:
            raise InputError(f"{what} is empty ({width}x{height})")
        check_size(width, height, what)
        self.size = height, width

    @np.errstate(over="ignore")  # a "no data" value may be too large for single precision
    def _scaled(self, array: NDArray[Any]) -> Bytes:
        dtype = array.dtype
        array = array[..., :3] if array.ndim == 3 else array
        array = np.ascontiguousarray(array, dtype if dtype in _OPENCV_TYPES else np.float32)
        if self.dtype is None or dtype != self.dtype or _clipped(array, *self.levels) > _MOST_CLIPPED:
            if (levels := _choose_levels(array)) is None:
                return np.zeros(array.shape, np.uint8)
            self.dtype, self.levels = dtype, levels
        black, white = self.levels
        gain = 255 / (white - black)
        return np.asarray(cv2.addWeighted(array, gain, array, 0, -black * gain, dtype=cv2.CV_8U))


def _packed(array: Bytes) -> Bytes:
    """Make each row contiguous. Otherwise the frame would be copied again for each target's windows."""
    if array.flags.c_contiguous or (array[0].flags.c_contiguous and array.strides[0] >= array[0].nbytes):
        return array
    if array.shape[2:] == (3,) and array.strides[2] == -1:  # rgb[..., ::-1], which NumPy copies slowly
        return np.asarray(cv2.cvtColor(array[..., ::-1], cv2.COLOR_RGB2BGR))
    packed = np.empty(array.shape, np.uint8)
    for channel in np.ndindex(array.shape[2:]):  # several times quicker than all three axes at once
        packed[..., *channel] = array[..., *channel]
    return packed


def _clipped(array: NDArray[Any], black: float, white: float) -> float:
    """The share of a frame that lies well outside a range, judged from about a thousand pixels."""
    sample = array[:: len(array) // 32 + 1, :: array.shape[1] // 32 + 1]
    slack = _OVERSHOOT * (white - black)
    return float(np.mean(np.isfinite(sample) & ((sample < black - slack) | (sample > white + slack))))


def _choose_levels(array: NDArray[Any]) -> tuple[float, float] | None:
    """A conventional range if the picture fills enough of it, else a fitted one. None if it is blank."""
    smooth = cv2.medianBlur(array.astype(np.float32), 3)  # without dead pixels
    values = smooth[np.isfinite(smooth)]
    if not values.size or (least := float(values.min())) == (most := float(values.max())):
        return None
    low, high = np.percentile(values[:: len(values) // 50_000 + 1].astype(float), (1, 99)).tolist()
    if reach := 3 * (high - low):  # one very hot spot must not flatten all the rest
        least, most = max(least, low - reach), min(most, high + reach)
    for white in _FULL_SCALES:
        if -_OVERSHOOT * white <= least and most <= (1 + _OVERSHOOT) * white:
            widened_bytes = white == 255 and bool((values == np.rint(values)).all())
            if widened_bytes or most - least >= _NARROW * white:
                return 0, white
            break
    return least - _HEADROOM * (most - least), most + _HEADROOM * (most - least)
