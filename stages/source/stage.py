"""The source stage."""

import logging
import threading
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from haartrack.errors import InputError
from haartrack.stage import Context
from haartrack.stages.source.addresses import STDIN, is_pipe
from haartrack.stages.source.boxes.keyframes import Keyframes
from haartrack.stages.source.files import read_frames
from haartrack.stages.source.params import SourceParams
from haartrack.stages.source.prefetch import Prefetcher
from haartrack.values import Frame

log = logging.getLogger(__name__)

_POLL = 0.1  # seconds that `step` waits for a frame, so that the run can notice a stop
_LAST_READ = 0.5  # seconds to wait for a read under way, when closing
_ALONE = Context()  # outside a run


class VideoSource:
    """Frames from a file, an image sequence or a stream, each with the boxes that are due at it."""

    def __init__(self, params: SourceParams, context: Context = _ALONE) -> None:
        self._params = params
        self._keyframes = Keyframes(params.keyframes, params.boxes)
        self._closed = threading.Event()
        self._given = 0
        address: str | Path | None = params.stream
        if params.live and params.path is not None and is_pipe(params.path):
            address = params.path
        if address is not None:
            from haartrack.stages.source.network.streams import Stream

            stream = Stream(address, params, self._closed, context.blank)
            self._prefetcher = Prefetcher(stream.frames(), lambda: stream.live)
        elif params.path is not None:
            frames = read_frames(
                params.path,
                params.start,
                params.end,
                rate=params.rate,
                threads=params.threads,
                allocate=context.blank,
            )
            self._prefetcher = Prefetcher(frames, lambda: False)
        else:
            raise InputError("no video was given: the source needs a path or a stream")

    def step(self) -> Frame | None:
        """The next frame, or None at the end. Raises BlockingIOError if none is ready yet: call again."""
        frame = self._prefetcher.take(_POLL)
        if frame is None:
            if self._params.end is None:
                self._keyframes.report_unused()
            return None
        self._given += 1
        if self._params.rate:  # only here, since the prefetcher needs a live stream's real times
            frame = replace(frame, time=frame.index / self._params.rate)
        commands = self._keyframes.due(frame)
        return replace(frame, commands=commands) if commands else frame

    def close(self) -> None:
        self._closed.set()
        self._prefetcher.close(_LAST_READ)
        if dropped := self._prefetcher.dropped:
            message = "dropped %d of %d live frames to keep up (source.live=false keeps them all)"
            log.warning(message, dropped, dropped + self._given)


def first_frame(params: SourceParams) -> Frame:
    """The frame that a run would begin with, for drawing boxes on."""
    if params.stream == STDIN:
        raise InputError("standard input can be read only once, so its boxes must be given beforehand")
    with closing(VideoSource(replace(params, boxes=(), keyframes=None, live=False))) as source:
        while True:
            with suppress(BlockingIOError):
                frame = source.step()
                assert frame is not None  # a source without frames raises
                return frame
