"""From a decoder's frame to upright BGR bytes."""

from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from haartrack.pixels import Pixels, check_size
from haartrack.values import Bytes


class Converter:
    """The first frame fixes the size and the way up. Later ones of another size are scaled to it."""

    def __init__(self, name: str, threads: int) -> None:
        self._name = name
        self._threads = threads
        self._reformatter = VideoReformatter()
        self._pixels = Pixels()
        self._size: tuple[int, int] | None = None
        self._turn = (False, False, False)

    def __call__(self, frame: av.VideoFrame) -> Bytes:
        if self._size is None:
            check_size(frame.width, frame.height, self._name)
            self._size, self._turn = (frame.width, frame.height), _turn(frame)
        # Deep grey is measured data, as from a thermal camera, and may fill only a sliver of its range.
        deep_grey = frame.format.name.startswith("gray") and frame.format.components[0].bits > 8
        wanted = "gray16le" if deep_grey else "bgr24"
        converted = self._reformatter.reformat(frame, *self._size, wanted, threads=self._threads)
        image: NDArray[Any] = converted.to_ndarray()
        if deep_grey:
            image = cv2.cvtColor(self._pixels.to_bytes(image), cv2.COLOR_GRAY2BGR)
        transpose, mirror, flip = self._turn
        if transpose:
            image = cv2.transpose(image)
        if mirror or flip:
            image = cv2.flip(image, -1 if mirror and flip else int(mirror))
        return np.ascontiguousarray(image, np.uint8)


def _turn(frame: av.VideoFrame) -> tuple[bool, bool, bool]:
    """Whether to transpose, then mirror left to right, then flip top to bottom.

    FFmpeg's display matrix shows the stored point (p, q) at (ap + cq, bp + dq).
    """
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, False, False
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)
