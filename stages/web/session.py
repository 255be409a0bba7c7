"""All that the viewer knows of its run. It outlives the run, so that the results can still be fetched."""

import logging
import pickle
import threading
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from haartrack.processes import StageStatus
from haartrack.stages.sinks.formats import FORMATS, Step
from haartrack.stages.web.address import Address
from haartrack.stages.web.journal import Journal
from haartrack.stages.web.pictures import Snapshot
from haartrack.stages.web.timeline import Timeline

log = logging.getLogger(__name__)

_SAVED = "session.pickle"  # in a folder that only this user can write to


class Phase(StrEnum):
    STARTING = "starting"  # no frame has come
    WAITING = "waiting"  # on the first frame, for boxes
    RUNNING = "running"
    PAUSING = "pausing"  # the frame that the pause ends on is on its way
    PAUSED = "paused"  # on the newest frame, so boxes may be drawn on it
    HELD = "held"  # paused by another program, on a frame that may not be the last
    ENDED = "ended"
    FAILED = "failed"


class Session:
    """The stage's thread records, while the server's reads and steers. Both hold `lock` to change it."""

    def __init__(self, address: Address, folder: Path, title: str, attached: bool, paced: bool) -> None:
        self.address = address
        self.title = title
        self.attached = attached
        self.paced = paced
        self.phase = Phase.STARTING
        self.failure = ""
        self.newest: Snapshot | None = None
        self.journal = Journal(folder / "journal")
        self.visited = False
        self.watched = False  # a page was open when the server last stopped
        self.lock = threading.Lock()
        self._folder = folder
        self._timeline = Timeline()
        self._missed = 0  # steps; only an attached viewer misses any
        self._stages: dict[str, StageStatus] = {}
        self._measured_at: int | None = None  # the newest step at the last measurement

    @property
    def is_over(self) -> bool:
        return self.phase in (Phase.ENDED, Phase.FAILED)

    def record(self, snapshot: Snapshot) -> None:
        frame = snapshot.frame
        with self.lock:
            if not frame.preview:
                step = Step.of(frame, snapshot.tracks)
                self.journal.append(step)
                self._timeline.add(step)
            if self.newest:
                self._missed += frame.step - self.newest.frame.step - 1
            self.newest = snapshot
            if frame.paused:
                self.phase = Phase.WAITING if frame.preview else Phase.PAUSED
            elif self.phase is not Phase.PAUSING:
                self.phase = Phase.RUNNING

    def measure(self, stages: Iterable[StageStatus], paused: bool) -> None:
        with self.lock:
            for stage in stages:  # one that stands still keeps its last time
                last = self._stages.get(stage.name, stage)
                self._stages[stage.name] = replace(stage, work_ms=stage.work_ms or last.work_ms)
            step = self.newest.frame.step if self.newest else None
            # An attached viewer may have come during the pause, or have missed the frame that it ends on.
            unaware = [Phase.RUNNING, *((Phase.STARTING, Phase.PAUSING) if self.attached else ())]
            if paused and self.phase in unaware and step == self._measured_at:
                self.phase = Phase.HELD
            self._measured_at = step

    def end(self, failure: str = "") -> None:
        with self.lock:
            self.phase, self.failure = Phase.FAILED if failure else Phase.ENDED, failure

    def now(self) -> tuple[Snapshot | None, dict[str, Any]]:
        """The newest step, and the run's state as of that step."""
        with self.lock:
            return self.newest, {"phase": self.phase, "failure": self.failure, "paced": self.paced}

    def report(self) -> dict[str, Any]:
        """What changes slowly."""
        with self.lock:
            missed = self._missed and f"This viewer missed {self._missed} frames, which downloads lack too."
            stages = [
                {"name": it.name, "ms": it.work_ms, "workers": _workers(it), "inputs": it.inputs}
                for it in self._stages.values()
            ]
            return {
                "title": self.title,
                "attached": self.attached,
                "timeline": self._timeline.describe(),
                "stages": stages,
                "formats": [name for name in FORMATS if name != "otb" or self.journal.most_targets < 2],
                "caveat": self.journal.failure or missed or "",
            }

    def save(self) -> None:
        """Leave the session in its folder, for another process to serve."""
        self.journal.close()
        if self.visited:
            state = {name: value for name, value in vars(self).items() if name != "lock"}
            try:
                (unfinished := self._folder / f"{_SAVED}.part").write_bytes(pickle.dumps(state))
                unfinished.replace(self._folder / _SAVED)
            except OSError as error:  # the run itself has gone well
                log.warning("the page cannot be served after the run: %s", error)

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        """What a viewer saved there, which it does if a page was ever opened."""
        if not (folder / _SAVED).exists():
            return None
        session = cls.__new__(cls)
        vars(session).update(pickle.loads((folder / _SAVED).read_bytes()), lock=threading.Lock())
        return session


def _workers(stage: StageStatus) -> int:
    """A stage that shares no work is its own worker. Under direct calls it has no process at all."""
    return len(stage.workers) or int(stage.pid is not None)
