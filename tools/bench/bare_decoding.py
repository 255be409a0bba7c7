"""Decoding alone, which the benchmarks compare runs with."""

from collections.abc import Iterator
from pathlib import Path

import av


def decode_alone(path: Path, threads: int) -> Iterator[av.VideoFrame]:
    """The decoder's own planes, with none of haartrack's code in the way. 0 threads takes every core."""
    with av.open(path) as file:
        codec = file.streams.video[0].codec_context
        codec.thread_type, codec.thread_count = "AUTO", threads
        yield from file.decode(video=0)
