"""Play the frames of a file at their own rate."""

import math
import time

_LONGEST_WAIT = 1.0  # seconds; a gap in a file's timestamps should not look like a hang
_CATCH_UP = 0.1  # seconds of lateness that are made up for; after a longer delay the schedule restarts


class Pacer:
    """Give `advance` each frame's time. `wait` then sleeps until one frame interval after the last wait."""

    def __init__(self) -> None:
        self._time = math.inf  # of the last frame
        self._interval = 0.0
        self._due = -math.inf

    def advance(self, frame_time: float) -> None:
        self._interval, self._time = min(max(frame_time - self._time, 0), _LONGEST_WAIT), frame_time

    def wait(self) -> None:
        now = time.monotonic()
        self._due, self._interval = self._due + self._interval, 0.0
        if self._due < now - _CATCH_UP:
            self._due = now
        time.sleep(max(self._due - now, 0))
