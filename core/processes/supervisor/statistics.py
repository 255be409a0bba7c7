"""The launcher's statistics of its run, for `haartrack ps` and for the final report."""

import os
import time
from collections import deque
from dataclasses import replace

from haartrack.graph.outputs import paths_in
from haartrack.processes.reports import Progress, RunReport, RunStatus, StageStatus, StageTimes, WorkerStatus
from haartrack.processes.topology import Topology
from haartrack.processes.wire.messages import TargetsChanged, TimesReport

_READINGS = 8  # timing reports kept for each stage: about two seconds
_WARNINGS = 20


class RunStatistics:
    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self.began = time.monotonic()
        self.pids: dict[str, int] = {}
        self.progress: Progress | None = None
        self.targets: TargetsChanged | None = None
        self.restarts = 0
        self.warnings: deque[str] = deque(maxlen=_WARNINGS)
        self.last_readings: dict[str, float] = {}  # when each active stage last reported its times
        self._rows = self._lost = 0
        self._workers: dict[str, tuple[WorkerStatus, ...]] = {}
        self._readings = {
            name: deque([(self.began, StageTimes())], _READINGS) for name in topology.graph.nodes
        }

    @property
    def steps(self) -> int:
        return self.progress.step + 1 if self.progress else 0

    def count(self, progress: Progress) -> None:
        self.progress = progress
        self._rows += progress.targets
        self._lost += progress.lost

    def read(self, report: TimesReport) -> None:
        if readings := self._readings.get(report.name):
            if report.times.steps < readings[-1][1].steps:  # a new process counts from zero
                readings.clear()
            readings.append((time.monotonic(), report.times))
            self.last_readings[report.name] = readings[-1][0]
            if report.closing:  # closing may take long, and is not a stall
                del self.last_readings[report.name]
            self._workers[report.name] = tuple(
                worker if worker.remote else replace(worker, pid=self.pids.get(worker.name))
                for worker in report.workers
            )

    def times(self, stage: str) -> StageTimes:
        return self._readings[stage][-1][1]

    def status(self, state: str, stalled: str | None) -> RunStatus:
        topology, targets = self._topology, self.targets
        paths = [path for node in topology.graph.nodes.values() for path in paths_in(node.params)]
        return RunStatus(
            name=topology.folder.name,
            pid=os.getpid(),
            pipeline=topology.graph.name,
            state=state,
            seconds=time.monotonic() - self.began,
            progress=self.progress,
            size=targets.size if targets else None,
            targets=targets.labels if targets else {},
            stages=tuple(map(self._stage_status, self._readings)),
            files=tuple(str(path.absolute()) for path in [*topology.graph.files, *paths]),
            restarts=self.restarts,
            warnings=tuple(self.warnings),
            stalled=stalled,
        )

    def report(self, ended: float) -> RunReport:
        stages = {name: self.times(name) for name in self._readings}
        workers = {name: workers for name, workers in self._workers.items() if workers}
        return RunReport(
            self.steps, ended - self.began, self._rows, self._lost, stages, workers, self.restarts
        )

    def _stage_status(self, name: str) -> StageStatus:
        (since, old), (until, new) = self._readings[name][0], self._readings[name][-1]
        steps = new.steps - old.steps
        # A stalled stage sends no reports, and its rate should fall.
        seconds = max(until, time.monotonic() - 1) - since
        inputs = self._topology.graph.nodes[name].inputs.values()
        return StageStatus(
            name=name,
            inputs=tuple(dict.fromkeys((edge.stage, edge.delay) for edge in inputs)),
            pid=self.pids.get(name),
            steps=new.steps,
            rate=steps / seconds if steps else 0.0,
            work_ms=1000 * (new.work - old.work) / max(steps, 1),
            latency_ms=1000 * (new.latency - old.latency) / max(steps, 1),
            workers=self._workers.get(name, ()),
        )
