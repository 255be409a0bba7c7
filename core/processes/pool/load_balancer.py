"""Decide how many rows of a step each worker gets. This module has no sockets and reads no clock.

A worker's speed is measured over the whole round trip of its jobs, network included. Shares in proportion to
speed make all workers finish together. A remote worker starts on standby, where it gets only trial jobs:
copies of rows that the step does not wait for. It becomes active once a trial returns before the step is
done, and goes back to standby if it is late or its share saves too little time.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Generic, TypeVar

MIN_SAVING = 0.0005  # seconds that a remote share must save: about what it costs to send one
TRIAL_PAUSE = 2.0  # seconds between rounds of trials
_SMOOTHING = 0.25  # the weight of the newest job in a worker's speed
_MARGIN = 0.85  # a remote worker is given less than it could do, so that jitter rarely holds a step up
_UNMEASURED = 0.5  # seconds allowed for a worker's first job
_ABSENT = 0.5  # seconds overdue, after which a step no longer waits for a worker to come free


@dataclass(eq=False)
class WorkerState:
    name: str
    remote: bool
    standby: bool
    speed: float = 0.0  # rows a second; 0 until measured
    due: float | None = None  # when its job counts as late; None while it has none
    share: float = 0.0
    trial_share: float = 0.0  # of the rows, in its last trial; 0 starts a new round of trials
    next_trial: float = 0.0
    excluded: bool = False

    def begin(self, rows: int, now: float) -> float:
        """Start a job. Returns its deadline: twice the expected time, plus one OS time slice."""
        self.due = now + (2 * rows / self.speed + 0.004 if self.speed else _UNMEASURED)
        return self.due

    def measure(self, rows: int, seconds: float) -> None:
        if rows:
            speed = rows / seconds
            self.speed += (speed - self.speed) * (_SMOOTHING if self.speed else 1)


_State = TypeVar("_State", bound=WorkerState)


class LoadBalancer(Generic[_State]):
    def __init__(self) -> None:
        self.workers: list[_State] = []
        self.step_seconds = 0.0  # what the last step took

    def free(self, now: float) -> list[_State]:
        """The workers that can take rows now, fastest first. One on standby is used only as a last resort."""
        idle = [worker for worker in self.workers if worker.due is None and not worker.excluded]
        idle.sort(key=lambda worker: -worker.speed)
        if active := [worker for worker in idle if not worker.standby]:
            return active
        if any(not m.standby and m.due is not None and now < m.due + _ABSENT for m in self.workers):
            return []
        for worker in idle[:1]:
            worker.standby = False
        return idle[:1]

    def divide(self, rows: int, free: list[_State]) -> list[tuple[_State, int, int]]:
        """Split the rows among the free workers. Returns each worker with its range of rows."""
        fastest = free[0].speed or 1.0
        # Overhead makes a worker with a small share look slow, so a local one keeps a minimum share.
        weights = {m: m.speed * _MARGIN if m.remote else max(m.speed or fastest, fastest / 4) for m in free}
        weights[free[0]] = fastest
        for worker in reversed(free[1:]):
            if worker.remote and weights[worker] / sum(weights.values()) * self.step_seconds < MIN_SAVING:
                worker.standby = True
                del weights[worker]
        total = sum(weights.values())
        cuts = [round(rows * part / total) for part in accumulate(weights.values(), initial=0.0)]
        spans = [
            (m, start, stop) for m, (start, stop) in zip(weights, pairwise(cuts), strict=True) if stop > start
        ]
        for worker in self.workers:
            worker.share = weights.get(worker, 0.0) / total
        return spans or [(free[0], 0, 0)]

    def trials(self, rows: int, now: float) -> Iterator[tuple[_State, int]]:
        """The standby workers that are due a trial, with its row count. Each retry halves the rows."""
        active = sum(not worker.standby for worker in self.workers)
        for worker in self.workers:
            if worker.standby and worker.due is None and not worker.excluded and now >= worker.next_trial:
                worker.trial_share = worker.trial_share / 2 or 1 / (active + 1)
                if worker.trial_share * self.step_seconds >= 2 * MIN_SAVING and worker.trial_share > 1 / 128:
                    yield worker, math.ceil(rows * worker.trial_share)
                else:
                    worker.trial_share, worker.next_trial = 0.0, now + TRIAL_PAUSE

    def pass_trial(self, worker: _State, rows: int, seconds: float, now: float) -> None:
        worker.standby, worker.speed = False, rows / seconds
        worker.trial_share, worker.next_trial = 0.0, now + TRIAL_PAUSE
