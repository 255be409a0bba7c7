"""Animated PNG and WebP files. FFmpeg decodes them frame by frame, where OpenCV would hold them all."""

import logging
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from numpy.typing import ArrayLike

from haartrack.errors import InputError

log = logging.getLogger(__name__)

_PNG = b"\x89PNG\r\n\x1a\n"
_WEBP_ANIMATED = 2  # a flag in the VP8X chunk


def animation_times(path: Path) -> list[float] | None:
    """When each frame is shown, in seconds. None if the file is not an animation."""
    with path.open("rb") as file:
        head = file.read(21)
        stated_frames = _stated_frames(file) if head.startswith(_PNG) else 0
    is_webp = head[8:16] == b"WEBPVP8X" and head[-1] & _WEBP_ANIMATED
    if not (is_webp or stated_frames):
        return None
    from haartrack.stages.source.decoding import Video

    with Video.from_file(path, threads=1) as video:
        times = [float((packet.pts or 0) * packet.time_base) for packet in video.packets()]
    stated_size = 8 + int.from_bytes(head[4:8], "little") if is_webp else 0
    if len(times) < stated_frames or path.stat().st_size < stated_size:
        log.warning("%s is damaged or cut short after page %d", path, len(times))
    return times


def animation_images(path: Path) -> Iterator[ArrayLike]:
    """Each frame as it is shown, in its own depth."""
    from haartrack.stages.source.decoding import Video

    with Video.from_file(path, threads=1) as video:
        for number, packet in enumerate(video.packets(), 1):
            if not (frames := video.decode_packet(packet)):
                raise InputError(f"{path}, page {number} cannot be decoded as an image")
            depth = frames[0].format.components[0].bits
            if depth <= 8:
                yield frames[0].to_ndarray(format="bgr24")
            else:
                yield frames[0].to_ndarray(format="rgb48le")[..., ::-1]


def _stated_frames(png: BinaryIO) -> int:
    """An animation states its length before its first pixels. A still picture gives 0."""
    position = len(_PNG)
    while True:
        png.seek(position)
        size, kind, frames = struct.unpack(">I4sI", png.read(12).ljust(12))
        if kind == b"acTL":
            return int(frames)
        if kind == b"IDAT" or not kind.isalpha():
            return 0
        position += size + 12  # with its size, kind and checksum
