"""The viewer's state. It outlives the run, so that the results can still be downloaded."""

import logging
import pickle
import threading
import time
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from haartrack.processes import StageStatus
from haartrack.stages.sinks.formats import FORMATS, Step
from haartrack.stages.web.address import Address
from haartrack.stages.web.journal import Journal
from haartrack.stages.web.params import WebParams
from haartrack.stages.web.pictures import Snapshot
from haartrack.stages.web.timeline import Timeline

log = logging.getLogger(__name__)

_SAVED = "session.pickle"  # in a folder that only this user can write to
SILENCE = 3.0  # seconds without a frame, after which a page no longer says that the run is tracking


class Phase(StrEnum):
    STARTING = "starting"  # no frame has come
    WAITING = "waiting"  # on the first frame, for boxes
    RUNNING = "running"
    PAUSING = "pausing"  # a pause was requested, and its frame has not arrived yet
    # Paused on a preview, as a page's pause does. The frame is tracked again with any boxes drawn on it.
    PAUSED_ON_PREVIEW = "paused"
    # Paused by another program. The frame's results are final, so no boxes can be drawn on it.
    PAUSED_ON_FINAL_FRAME = "held"
    FINISHING = "finishing"  # the viewer's stage has closed, and the command line will report the outcome
    STOPPED = "stopped"  # the same, but in a run started from Python, whose outcome the page never learns
    ENDED = "ended"
    INTERRUPTED = "interrupted"  # by a signal
    DETACHED = "detached"  # the run goes on without this viewer
    FAILED = "failed"


_MOVING = (Phase.RUNNING, Phase.PAUSING)


class Session:
    """Shared by the stage's thread and the server's thread. Both hold `lock` to change it."""

    def __init__(self, address: Address, folder: Path, params: WebParams, backup: Path | None) -> None:
        self.address = address
        self.title = params.title
        self.attached = params.attached
        self.paced = params.pace
        self.backup = backup
        self.phase = Phase.STARTING
        self.is_over = False
        self.failure = ""
        self.warnings: list[str] = []  # the run's latest
        self.stalled: str | None = None  # a stage that is stuck on one frame
        self.newest: Snapshot | None = None
        self.journal = Journal(folder / "journal")
        self.pages = 0  # that were open when the server last stopped
        self.lock = threading.Lock()
        self._folder = folder
        self._timeline = Timeline()
        self._missed = 0  # steps; only an attached viewer misses any
        self._stages: dict[str, StageStatus] = {}
        self._measured_at: int | None = None  # the newest step at the last measurement
        self._waiting_since = time.monotonic()  # for the next frame

    def expect_frame(self, phase: Phase) -> None:
        """Note that the run has been told to move. The caller holds `lock`."""
        if self.phase not in _MOVING:
            self._waiting_since = time.monotonic()
        self.phase = phase

    def record(self, snapshot: Snapshot) -> None:
        frame = snapshot.frame
        with self.lock:
            if not frame.preview:
                step = Step.of(frame, snapshot.tracks)
                self.journal.append(step)
                self._timeline.add(step)
            if self.newest:  # a preview that nobody changed comes again with the same step
                self._missed += max(frame.step - self.newest.frame.step - 1, 0)
            self.newest, self._waiting_since = snapshot, time.monotonic()
            if frame.preview:
                self.phase = Phase.PAUSED_ON_PREVIEW if frame.step or frame.labels else Phase.WAITING
            elif frame.paused:
                self.phase = Phase.PAUSED_ON_FINAL_FRAME
            elif self.phase is not Phase.PAUSING:
                self.phase = Phase.RUNNING

    def measure(self, stages: Iterable[StageStatus], paused: bool) -> None:
        with self.lock:
            for stage in stages:  # a stage that did no step keeps its last time
                last = self._stages.get(stage.name, stage)
                self._stages[stage.name] = replace(stage, work_ms=stage.work_ms or last.work_ms)
            step = self.newest.frame.step if self.newest else None
            # An attached viewer may have come during the pause, or have missed the frame that it ends on.
            unaware = [Phase.RUNNING, *((Phase.STARTING, Phase.PAUSING) if self.attached else ())]
            if paused and self.phase in unaware and step == self._measured_at:
                self.phase = Phase.PAUSED_ON_FINAL_FRAME
            self._measured_at = step

    def end(self, phase: Phase, failure: str = "") -> None:
        with self.lock:
            self.is_over, self.phase, self.failure = True, phase, failure

    def now(self) -> tuple[Snapshot | None, dict[str, Any]]:
        """The newest step, and the run's state as of that step."""
        with self.lock:
            waited = time.monotonic() - self._waiting_since
            return self.newest, {
                "phase": self.phase,
                "over": self.is_over,
                "failure": self.failure,
                "paced": self.paced,
                "silence": int(waited) if self.phase in _MOVING and waited >= SILENCE else 0,
                "stalled": self.stalled,
            }

    def report(self) -> dict[str, Any]:
        """The slowly changing part of the state, which a page is sent less often."""
        with self.lock:
            missed = self._missed and f"This viewer missed {self._missed} frames, which downloads lack too."
            stages = [
                {"name": it.name, "ms": it.work_ms, "workers": _workers(it), "inputs": it.inputs}
                for it in self._stages.values()
            ]
            several = self.journal.most_targets > 1
            return {
                "title": self.title,
                "attached": self.attached,
                "timeline": self._timeline.describe(),
                "stages": stages,
                "formats": [name for name, it in FORMATS.items() if not (several and it.single_target)],
                "caveat": self.journal.failure or missed or "",
                "warnings": self.warnings,
                "backup": str(self.backup) if self.backup and self.journal.most_targets else "",
            }

    def save(self) -> None:
        """Leave the session in its folder, for another process to serve."""
        self.journal.close()
        if self.pages:
            state = {name: value for name, value in vars(self).items() if name != "lock"}
            try:
                (unfinished := self._folder / f"{_SAVED}.part").write_bytes(pickle.dumps(state))
                unfinished.replace(self._folder / _SAVED)
            except OSError as error:  # the run itself has gone well
                log.warning("the page cannot be served after the run: %s", error)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """What a viewer saved there, which it does if a page was open when it closed."""
        if not (folder / _SAVED).exists():
            return None
        session = cls.__new__(cls)
        vars(session).update(pickle.loads((folder / _SAVED).read_bytes()), lock=threading.Lock())
        return session


def _workers(stage: StageStatus) -> int:
    """A stage that shares no work is its own worker. Under direct calls it has no process at all."""
    return len(stage.workers) or int(stage.pid is not None)
