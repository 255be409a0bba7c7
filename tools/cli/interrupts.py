"""What Ctrl+C does at each point of a run."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from types import FrameType

from haartrack.values import Playback, Request

_STDERR = 2
_CLEAR_LINE = b"\r\x1b[K"  # the progress bar's


@contextmanager
def ending_at_once() -> Iterator[None]:
    """For compiling: nothing needs closing yet, and LLVM's callbacks would swallow a KeyboardInterrupt."""
    with _handling(signal.SIGINT, signal.SIG_DFL):
        yield


@contextmanager
def stopping_gently(requests: SimpleQueue[Request]) -> Iterator[list[int]]:
    """The first signal ends the run as if the video had ended; a second does not wait. Yields those seen."""
    seen: list[int] = []

    def stop(number: int, _: FrameType | None) -> None:
        if seen:
            raise KeyboardInterrupt
        seen.append(number)
        requests.put(Playback.STOP)
        with suppress(OSError):  # not `print`, which this handler may have interrupted
            os.write(_STDERR, _CLEAR_LINE * os.isatty(_STDERR) + b"Stopping. Ctrl+C again ends at once.\n")

    with _handling(signal.SIGINT, stop), _handling(signal.SIGTERM, stop):
        yield seen


@contextmanager
def _handling(number: int, handler: Callable[[int, FrameType | None], None] | int) -> Iterator[None]:
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)
