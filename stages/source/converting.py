"""Convert a decoded frame to an upright BGR array."""

from fractions import Fraction

import av
import cv2
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from haartrack.io.pixels import Pixels, check_size
from haartrack.stage import Allocator
from haartrack.values import Bytes

_WORTH_THREADS = 500_000  # pixels; on a smaller frame, waking threads costs more than they save
_BLOCK = 16  # pixels that FFmpeg may write at once; other widths need its own padded buffer
# H.273's codes for colour matrices. FFmpeg refuses the others, such as the reserved 3.
_MATRICES, _UNSPECIFIED = {0, 1, 2, 4, 5, 6, 7, 9}, 2


def threads_for(width: int, height: int, asked: int) -> int:
    """The thread count to give FFmpeg, where 0 means every core."""
    return asked or int(0 < width * height < _WORTH_THREADS)


class Converter:
    """The first frame fixes the size and the way up. Later ones of another size are scaled to it."""

    def __init__(self, name: str, threads: int, allocate: Allocator) -> None:
        self._name = name
        self._threads = threads
        self._allocate = allocate
        self._reformatter = VideoReformatter()
        self._pixels = Pixels()
        self._size: tuple[int, int] | None = None
        self._filters: list[str] = []  # FFmpeg's filters that make a frame upright
        self._filter_graphs: dict[tuple[int, int, str], Graph] = {}  # for the latest size and pixel format

    def __call__(self, frame: av.VideoFrame) -> Bytes:
        if self._size is None:
            check_size(frame.width, frame.height, self._name)
            self._filters = _orientation_filters(frame)
            self._threads = threads_for(frame.width, frame.height, self._threads)
        if frame.colorspace not in _MATRICES:
            frame.colorspace = _UNSPECIFIED
        if self._filters:
            frame = self._upright(frame)
        width, height = self._size = self._size or (frame.width, frame.height)
        # Grey of over 8 bits is sensor data, as from a thermal camera, and may use little of its range.
        if frame.format.name.startswith("gray") and frame.format.components[0].bits > 8:
            levels = self._reformatter.reformat(frame, width, height, "gray16le", threads=self._threads)
            return np.asarray(cv2.cvtColor(self._pixels.to_bytes(levels.to_ndarray()), cv2.COLOR_GRAY2BGR))
        if width % _BLOCK:
            padded = self._reformatter.reformat(frame, width, height, "bgr24", threads=self._threads)
            return np.asarray(padded.to_ndarray(), np.uint8)
        image = self._allocate((height, width, 3))
        self._reformatter.reformat_to(
            frame, av.VideoFrame.from_numpy_buffer(image, "bgr24"), threads=self._threads
        )
        return image

    def _upright(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Rotate or flip the decoder's planes, which is several times quicker than doing so in BGR."""
        layout = frame.width, frame.height, frame.format.name
        if (graph := self._filter_graphs.get(layout)) is None:
            graph = Graph()
            graph.threads = self._threads
            source = graph.add_buffer(None, *layout, time_base=Fraction(1))
            graph.link_nodes(source, *map(graph.add, self._filters), graph.add("buffersink")).configure()
            self._filter_graphs = {layout: graph}
        graph.vpush(frame)
        return graph.vpull()


def _orientation_filters(frame: av.VideoFrame) -> list[str]:
    """The filters that show a frame as its display matrix says: the point (p, q) at (ap + cq, bp + dq)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return []
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    sideways = abs(b) > abs(a)
    across, down = (c, b) if sideways else (a, d)
    return ["transpose"] * sideways + ["hflip"] * (across < 0) + ["vflip"] * (down < 0)
