"""What Ctrl+C, SIGTERM and a closed terminal do at each point of a run."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue
from types import FrameType

from haartrack import system
from haartrack.values import Playback, Request

_STDERR = 2
_CLEAR_LINE = b"\r\x1b[K"  # the progress bar's


@contextmanager
def default_sigint() -> Iterator[None]:
    """Let Ctrl+C kill the process while it compiles, where LLVM's callbacks would swallow the exception."""
    with _handling(signal.SIGINT, signal.SIG_DFL):
        yield


class Stopper:
    """The first signal ends a run cleanly. A second signal, or a stalled stage, then aborts it."""

    def __init__(self, requests: SimpleQueue[Request]) -> None:
        self.signal: int | None = None  # the first
        self.stalled: str | None = None  # the stage that was given up
        self._requests = requests
        self._on_terminal = os.isatty(_STDERR)

    @contextmanager
    def installed(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(_handling(signal.SIGINT, self._stop))
            stack.enter_context(_handling(signal.SIGTERM, self._stop))
            for number in system.hangup_signals():
                stack.enter_context(_handling(number, self._hang_up))
            yield

    def on_stall(self, stage: str) -> None:
        """Called from another thread. Only a signal can interrupt a stage that is blocked in this process."""
        if self.signal is not None and self.stalled is None:
            self.stalled = stage
            os.kill(os.getpid(), signal.SIGINT)

    def _stop(self, number: int, _: FrameType | None) -> None:
        if self.signal is not None:
            raise KeyboardInterrupt
        self.signal = number
        self._requests.put(Playback.STOP)
        with suppress(OSError):  # not `print`, which this handler may have interrupted
            os.write(_STDERR, _CLEAR_LINE * self._on_terminal + b"Stopping. Ctrl+C again ends at once.\n")

    def _hang_up(self, number: int, frame: FrameType | None) -> None:
        """A closing terminal sends this twice, and refuses all that is written to it afterwards."""
        if self._on_terminal and not os.isatty(_STDERR):
            os.dup2(os.open(os.devnull, os.O_WRONLY), _STDERR)
        if self.signal is None:
            self._stop(number, frame)


@contextmanager
def _handling(number: int, handler: Callable[[int, FrameType | None], None] | int) -> Iterator[None]:
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


def detach_on_signals(detach: Callable[[], None]) -> None:
    """For `attach`: the first signal lets the sinks finish their frame, and a second one interrupts them."""
    hangups = system.hangup_signals()

    def handle(number: int, _: object) -> None:
        if number not in hangups:  # a closing terminal sends two, and a paused run must still be resumed
            signal.signal(number, signal.default_int_handler)
        detach()

    for number in (signal.SIGINT, signal.SIGTERM, *hangups):
        signal.signal(number, handle)
