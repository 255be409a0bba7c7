"""The entrance of a run: takes frames from the source and applies what users ask for in between."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue

from haartrack.errors import InputError
from haartrack.roster import Roster
from haartrack.values import Command, Frame, Playback, Request

log = logging.getLogger(__name__)

_LONGEST_WAIT = 1.0  # seconds; a gap in a file's clock should not look like a hang
_CATCH_UP = 0.1  # seconds of lateness that are made up for; after more, a pause say, the clock starts anew


class Feed:
    """Both runners draw their steps from one of these, so a request means the same in each.

    A command applies at the next step. For one that comes during a pause, that is the frame after the last
    one sent, even if a live source has moved on since. After a preview it is the previewed frame itself.
    """

    def __init__(self, read: Callable[[], Frame | None], requests: SimpleQueue[Request]) -> None:
        self._read = read
        self._requests = requests
        self._roster = Roster()
        self._asked: list[Command] = []
        self._allowed = math.inf  # frames until the next pause
        self._ended = False
        self._previewing = False
        self._held: Frame | None = None  # read, and waiting for the pause to end
        self._last_index = -1
        self._may_be_stale = False  # the last frame sent was of a stream, and had waited out a pause
        self._is_stream = False
        self._clock = _Clock()
        self._paced = False

    def next_step(self) -> Frame | None:
        """The next frame with its commands, or None at the end. Blocks while the run is paused."""
        if (frame := self._next_frame()) is None:
            return None
        self._last_index, self._is_stream = frame.index, frame.live
        if self._previewing:
            self._previewing, self._held, self._allowed = False, frame, 0
            return self._roster.stamp(replace(frame, paused=True, preview=True), [])
        self._clock.advance(frame.time)
        self._allowed = max(self._allowed - 1, 0)
        if not self._allowed:
            frame = replace(frame, paused=True)
        return self._roster.stamp(frame, self._admit(frame))

    def _next_frame(self) -> Frame | None:
        while not self._ended:
            if not self._requests.empty():
                self._apply(self._requests.get())
            elif self._allowed and self._held:
                frame, self._held, self._may_be_stale = self._held, None, self._is_stream
                return frame
            elif self._allowed or (self._is_stream and not self._held):
                with suppress(BlockingIOError):  # a live source has no frame yet
                    if (fresh := self._take()) is not None:
                        return fresh
            else:
                self._apply(self._requests.get())
        return None

    def _take(self) -> Frame | None:
        """Read a frame. Returns it if it is to be sent now, and not held or the end."""
        if self._paced and not self._is_stream:
            self._clock.wait()
        if (frame := self._read()) is None:
            self._ended = True
            return None
        # A step out of a long pause should end on the present, not on the frame that was held.
        catching_up = self._may_be_stale and frame.index > self._last_index + 1
        self._may_be_stale = False
        if self._allowed or catching_up:
            return frame
        self._held = frame
        return None

    def _admit(self, frame: Frame) -> list[Command]:
        admitted = [
            self._roster.admit(command, frame)
            for command in frame.commands
            if command.box or command.target in self._roster.labels  # a user may have removed it already
        ]
        for command in self._asked:
            try:
                admitted.append(self._roster.admit(command, frame))
            except InputError as error:  # a slip in a viewer must not end the run
                log.warning("command refused: %s", error)
        self._asked.clear()
        return admitted

    def _apply(self, request: Request) -> None:
        match request:
            case Command():
                self._asked.append(request)
            case Playback.STOP:
                self._ended = True
            case Playback.PACE | Playback.RUSH:
                self._paced = request is Playback.PACE
            case Playback.PREVIEW if not self._roster.step:
                self._previewing, self._allowed = True, 1
            case Playback.PAUSE | Playback.PREVIEW:
                self._allowed = 0
            case Playback.STEP:
                self._allowed = 1
            case Playback.RESUME:
                self._allowed = math.inf


class _Clock:
    """Says when to read a file's next frame, taking it to lie as far ahead as the last one did."""

    def __init__(self) -> None:
        self._moment = math.inf  # the last frame's, on the source's clock
        self._interval = 0.0
        self._due = -math.inf

    def advance(self, moment: float) -> None:
        self._interval, self._moment = min(max(moment - self._moment, 0), _LONGEST_WAIT), moment

    def wait(self) -> None:
        now = time.monotonic()
        self._due += self._interval
        self._interval = 0.0
        if self._due < now - _CATCH_UP:
            self._due = now
        time.sleep(max(self._due - now, 0))
