"""Read frames on a thread of their own, so that decoding overlaps tracking and a live source never queues."""

import contextvars
import math
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing

from haartrack.values import Frame

CATCH_UP = 4  # a burst of live frames is offered at this many times its own pace, not all at once


class Prefetcher:
    """A buffer of one frame. When it is full the reading thread waits or, if live, replaces the frame."""

    def __init__(self, frames: Generator[Frame, None, None], is_live: Callable[[], bool]) -> None:
        self.dropped = 0
        self._frames = frames
        self._is_live = is_live
        self._change = threading.Condition()
        self._held: Frame | None = None
        self._taken = False
        self._ended = False
        self._failure: Exception | None = None
        self._closed = False
        # A daemon, because nothing can wake a read from a silent pipe.
        # It gets the caller's context, so that `batch` can tell whose warnings it logs.
        in_context = contextvars.copy_context().run
        self._thread = threading.Thread(
            target=in_context, args=(self._read,), name="haartrack-source", daemon=True
        )

    def take(self, timeout: float) -> Frame | None:
        """The next frame, or None at the end. Raises BlockingIOError if there is none in time."""
        # The thread starts at the first call. Otherwise a live source would begin with a stale frame.
        if self._thread.ident is None:
            self._thread.start()
        with self._change:
            if not self._change.wait_for(lambda: self._held or self._ended, timeout):
                raise BlockingIOError
            frame, self._held, self._taken = self._held, None, True
            self._change.notify_all()
        if frame is None and self._failure is not None:
            raise self._failure
        return frame

    def close(self, timeout: float) -> None:
        """Stop reading. A thread that is still blocked after `timeout` ends when its read does."""
        with self._change:
            self._closed = True
            self._change.notify_all()
        if self._thread.is_alive() and self._thread is not threading.current_thread():
            self._thread.join(timeout)

    def _read(self) -> None:
        offered = -math.inf
        try:
            with closing(self._frames):
                for frame in self._frames:
                    if not self._offer(frame, offered):
                        return
                    offered = time.monotonic()
        except Exception as error:
            self._failure = error
        finally:
            with self._change:
                self._ended = True
                self._change.notify_all()

    def _offer(self, frame: Frame, last_offered: float) -> bool:
        with self._change:
            timeout = None
            if self._held and self._taken and self._is_live():  # never drop the first frame
                timeout = last_offered + (frame.time - self._held.time) / CATCH_UP - time.monotonic()
            self._change.wait_for(lambda: self._held is None or self._closed, timeout)
            if self._closed:
                return False
            self.dropped += self._held is not None
            self._held = frame
            self._change.notify_all()
            return True
