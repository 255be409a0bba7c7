"""Notice a stage that is stuck on one frame, such as a sink whose reader has stopped reading."""

import logging
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager

from haartrack.errors import StallError

log = logging.getLogger(__name__)

STALL_SECONDS = 5.0
_CHECK_PERIOD = 0.25  # seconds; also caps the time counted per check, so Ctrl+Z is not a stall


class StallDetector:
    """Warns of each stage whose progress marker, such as a step number, is unchanged for `STALL_SECONDS`."""

    def __init__(self) -> None:
        self.stalled: list[str] = []
        self._unchanged: dict[str, tuple[Hashable, float]] = {}  # each stage's marker, and its age in seconds
        self._warned: set[str] = set()

    def check(self, progress_markers: Mapping[str, Hashable], seconds: float) -> None:
        """Update `stalled` from the marker of each active stage. The last check was `seconds` ago."""
        earlier, self._unchanged = self._unchanged, {}
        for stage, marker in progress_markers.items():
            last, waited = earlier.get(stage, (None, 0.0))
            self._unchanged[stage] = marker, waited + min(seconds, _CHECK_PERIOD) if marker == last else 0.0
        self.stalled = [stage for stage, (_, waited) in self._unchanged.items() if waited >= STALL_SECONDS]
        for stage in self.stalled:
            if stage not in self._warned:  # once, since a stage may simply be that slow
                self._warned.add(stage)
                log.warning("stage %r has been stuck on one frame for %g s", stage, STALL_SECONDS)


def stall_error(stage: str) -> StallError:
    return StallError(f"stage {stage!r} was stuck, so the run ended without it")


@contextmanager
def watching(
    progress_markers: Callable[[], Mapping[str, Hashable]], on_stall: Callable[[str], None]
) -> Iterator[None]:
    """Check this process's stages from a background thread, and call `on_stall` while one is stuck."""
    detector, done = StallDetector(), threading.Event()

    def watch() -> None:
        while not done.wait(_CHECK_PERIOD):
            detector.check(progress_markers(), _CHECK_PERIOD)
            for stage in detector.stalled:
                on_stall(stage)

    thread = threading.Thread(target=watch, name="haartrack-stalls", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        if thread is not threading.current_thread():  # the garbage collector may close a run on any thread
            thread.join()
