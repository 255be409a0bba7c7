"""From a decoder's frame to upright BGR bytes."""

from fractions import Fraction

import av
import cv2
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter

from haartrack.pixels import Pixels, check_size
from haartrack.values import Bytes

_WORTH_THREADS = 500_000  # pixels; on a smaller frame, waking threads costs more than they save


def threads_for(width: int, height: int, asked: int) -> int:
    """What FFmpeg is told, for which 0 is every core."""
    return asked or int(0 < width * height < _WORTH_THREADS)


class Converter:
    """The first frame fixes the size and the way up. Later ones of another size are scaled to it."""

    def __init__(self, name: str, threads: int) -> None:
        self._name = name
        self._threads = threads
        self._reformatter = VideoReformatter()
        self._pixels = Pixels()
        self._size: tuple[int, int] | None = None
        self._turns: list[str] = []
        self._turners: dict[tuple[int, int, str], Graph] = {}

    def __call__(self, frame: av.VideoFrame) -> Bytes:
        if self._size is None:
            check_size(frame.width, frame.height, self._name)
            self._turns, self._threads = _turns(frame), threads_for(frame.width, frame.height, self._threads)
        if self._turns:
            frame = self._upright(frame)
        self._size = self._size or (frame.width, frame.height)
        # Deep grey is measured data, as from a thermal camera, and may fill only a sliver of its range.
        deep_grey = frame.format.name.startswith("gray") and frame.format.components[0].bits > 8
        wanted = "gray16le" if deep_grey else "bgr24"
        image = self._reformatter.reformat(frame, *self._size, wanted, threads=self._threads).to_ndarray()
        return np.asarray(
            cv2.cvtColor(self._pixels.to_bytes(image), cv2.COLOR_GRAY2BGR) if deep_grey else image
        )

    def _upright(self, frame: av.VideoFrame) -> av.VideoFrame:
        """Turn the decoder's planes, which is several times quicker than turning BGR."""
        layout = frame.width, frame.height, frame.format.name
        if (graph := self._turners.get(layout)) is None:
            graph = Graph()
            graph.threads = self._threads
            entrance = graph.add_buffer(None, *layout, time_base=Fraction(1))
            graph.link_nodes(entrance, *map(graph.add, self._turns), graph.add("buffersink")).configure()
            self._turners = {layout: graph}
        graph.vpush(frame)
        return graph.vpull()


def _turns(frame: av.VideoFrame) -> list[str]:
    """The filters that show a frame as its display matrix says: the point (p, q) at (ap + cq, bp + dq)."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return []
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    sideways = abs(b) > abs(a)
    across, down = (c, b) if sideways else (a, d)
    return ["transpose"] * sideways + ["hflip"] * (across < 0) + ["vflip"] * (down < 0)
