"""Skip to a late start without decoding everything before it, and still know each frame's index."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path

import av

from haartrack.stages.source.decoding import Video
from haartrack.stages.source.span import Moment, RawFrame

_REORDER = 32  # more frames than any codec holds back
_WORTHWHILE = 4 * _REORDER
# In these, a packet is as a rule one frame, its time is stored, and decoding can begin at any keyframe.
_FORMATS = {"mp4", "matroska"}
_CODECS = {"h264", "hevc", "vp9", "av1", "prores", "mjpeg", "ffv1"}


def raw_frames_near(start: Moment, video: Video, path: Path) -> Iterator[RawFrame[av.VideoFrame]]:
    """The video's frames, from some point no later than `start`.

    Seeking cannot tell how many frames it passed, so this counts packets without decoding them.
    """
    countable = video.formats & _FORMATS and video.stream.codec_context.codec.canonical_name in _CODECS
    if not countable or start.index_at(video.rate) < _WORTHWHILE:
        return video.raw_frames()
    stamps, keyframes = _survey(start, path)
    if len(keyframes) < 3:
        return video.raw_frames()
    key = keyframes[-2]  # with intra refresh, the picture is complete only by the next keyframe
    frames = video.decode(dropwhile(lambda packet: packet.pts != key, video.packets()))
    frames = dropwhile(lambda frame: (frame.pts or 0) < key, frames)
    if (first := next(frames, None)) is None:
        return iter(())
    origin = stamps[0] * float(video.stream.time_base)
    return video.raw_frames(chain([first], frames), bisect_left(stamps, first.pts or 0), origin)


def _survey(start: Moment, path: Path) -> tuple[list[int], list[int]]:
    """The timestamps of the frames and keyframes up to `start`. Empty unless each packet is one frame."""
    with Video.from_file(path, threads=0) as video:
        opening = [frame.pts for frame in islice(video.decode(video.packets()), _REORDER)]
    if not opening or (first := opening[0]) is None:
        return [], []
    stamps: list[int] = []
    keyframes = []
    with Video.from_file(path, threads=1) as video:
        tick = float(video.stream.time_base)
        for packet in video.packets():
            if packet.pts is None:
                return [], []
            if not packet.is_discard:  # cut away by an edit list
                stamps.append(packet.pts)
                keyframes += [packet.pts] * packet.is_keyframe
            earlier = len(stamps) - 2 * _REORDER
            if earlier > 0 and start.reached(earlier, (stamps[earlier] - first) * tick):
                break
    stamps.sort()
    if stamps[:_REORDER] != opening or len(set(stamps)) < len(stamps):  # interlaced fields, or a rough cut
        return [], []
    return stamps, [
        key for key in keyframes if not start.reached(bisect_left(stamps, key), (key - first) * tick)
    ]
