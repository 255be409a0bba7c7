"""Write H.264 that browsers play, and that still plays when the writer is killed."""

import os
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from haartrack.errors import InputError
from haartrack.io.files import open_locked
from haartrack.values import Bytes

TICKS = 90_000  # per second; every common frame interval is a whole number of ticks

# A fragment is complete in itself, and one is flushed every half second of video.
# On closing, `hybrid_fragmented` turns the file into an ordinary one with an index.
_QUICKTIME = {"movflags": "hybrid_fragmented", "frag_duration": "500000"}
CONTAINERS = {
    ".mp4": ("mp4", _QUICKTIME),
    ".mov": ("mov", _QUICKTIME),
    ".mkv": ("matroska", {"cluster_time_limit": "500"}),
}
# No lookahead or B-frames, so the encoder buffers no frames that would be lost if the process is killed.
_X264 = {
    "preset": "veryfast",
    "crf": "20",
    "x264-params": "bframes=0:rc-lookahead=0:sync-lookahead=0:mbtree=0:keyint=60"
    ":colorprim=bt709:transfer=bt709:colormatrix=smpte170m",  # the matrix that the conversion uses
}


def container_for(path: Path) -> tuple[str, dict[str, str]]:
    """FFmpeg's format and options for a file's extension."""
    if path.suffix.lower() not in CONTAINERS:
        raise InputError(f"cannot record to {path}: its name must end in {', '.join(CONTAINERS)}")
    return CONTAINERS[path.suffix.lower()]


class Encoder:
    """A video file whose frames keep the times that they are given. Odd sides grow by one pixel."""

    def __init__(self, path: Path, size: tuple[int, int]) -> None:
        name, options = container_for(path)
        self._output = open_locked(path, empty=True)
        # FFmpeg must write through this descriptor: on an SMB share, the lock blocks any other.
        options = options | {"fd": str(self._output.fileno()), "flush_packets": "1"}
        self._file = av.open("fd:", "w", name, container_options=options)
        self._stream = self._file.add_stream("libx264", options=_X264)
        codec = self._stream.codec_context
        codec.width, codec.height = (side + side % 2 for side in size)
        codec.pix_fmt = "yuv420p"  # the only layout that every browser decodes
        self._stream.time_base = codec.time_base = Fraction(1, TICKS)
        self._file.start_encoding()  # now, because muxing after a header that failed crashes FFmpeg
        self._whole = 0  # bytes of the file that are complete
        self._given: int | None = None
        self._tick = 0
        self._interval = TICKS // 30

    def write(self, image: Bytes, time: float) -> None:
        """Add a BGR picture. `time` is in seconds, on a clock that may start anywhere."""
        given = round(time * TICKS)
        if self._given is not None:
            # Containers need rising timestamps. If the time does not rise, reuse the last interval.
            if given > self._given:
                self._interval = max(given - self._given, TICKS // 1000)  # Matroska counts milliseconds
            self._tick += self._interval
        self._given = given
        height, width = image.shape[:2]
        if height % 2 or width % 2:
            image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        picture = av.VideoFrame.from_ndarray(image, "bgr24")
        picture.pts, picture.time_base = self._tick, Fraction(1, TICKS)
        self._encode(picture)

    def close(self) -> None:
        with self._output:
            try:
                with self._file:
                    self._encode(None)
            except OSError:  # the disk is full: cut off the incomplete fragment
                with suppress(OSError):
                    self._output.truncate(self._whole)
                raise

    def _encode(self, picture: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(picture):
            packet.duration = self._interval  # matters only for the last frame
            self._file.mux(packet)
            self._whole = os.fstat(self._output.fileno()).st_size
