"""Measure when workers pay, and model more cores and hosts than this machine has.

    python -m haartrack.tools.bench.workers [--seconds 3] [--particles 400000] [--only TABLE]

It prints the Markdown tables of docs/distributed.md. The machine should be otherwise idle.
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from queue import SimpleQueue

from haartrack.direct import run_direct
from haartrack.graph import Graph
from haartrack.processes import Progress, RunOptions, RunReport, run_processes
from haartrack.processes.remote.keys import make_keys
from haartrack.runtime.threads import one_thread
from haartrack.tools.bench.laps import on_laps
from haartrack.tools.cli.launch import prepare
from haartrack.tools.cli.sinks import SinkOptions, add_sinks
from haartrack.tools.evaluation.markdown import markdown_table
from haartrack.values import Playback, Request

_COMMAND = [sys.executable, "-m", "haartrack.tools.cli"]
_WARM_UP = 5  # frames that are not timed
_ENDLESS = 10**9
_ROUND_TRIP = 0.0002  # seconds, assumed for a switched network

Rows = Iterator[list[str]]


@dataclass(frozen=True)
class Timing:
    frame: float  # seconds
    report: RunReport

    @property
    def scoring(self) -> float:
        """Seconds a frame in the scoring stage, with its transport. The first frame has nothing to score."""
        times = self.report.stages["scoring"]
        return (times.work + times.transport) / (times.steps - 1)

    @property
    def job_bytes(self) -> float:
        (worker,) = self.report.workers["scoring"]
        return worker.sent_bytes / (worker.jobs - 1)


@dataclass(frozen=True)
class Bench:
    pipeline: str
    seconds: float  # for each figure
    many: int  # particles
    folder: Path

    @property
    def usual(self) -> int:
        count: int = self._graph(None, 1, 1).nodes["particles"].params.count
        return count

    def workers(self) -> Rows:
        one, two = (self.processes(self.many, 1, workers) for workers in (1, 2))
        yield [f"{self.many:,} particles", "1 worker", "2 workers", "Gain"]
        for name, amount, seconds in (
            ("Million particles scored a second", self.many / 1e6, (one.scoring, two.scoring)),
            ("Frames a second", 1, (one.frame, two.frame)),
        ):
            yield [name, *(f"{amount / it:.1f}" for it in seconds), f"{seconds[0] / seconds[1]:.2f}×"]

    def cores(self) -> Rows:
        """Up to a worker for each core of this machine."""
        yield ["Workers", "Million particles scored a second", "Frames a second"]
        for workers in (2**power for power in range((os.cpu_count() or 1).bit_length())):
            timing = self.processes(self.many, 1, workers)
            yield [str(workers), f"{self.many / 1e6 / timing.scoring:.1f}", f"{1 / timing.frame:.1f}"]

    def break_even(self) -> Rows:
        yield ["Particles", "Targets", "`--in-process`, ms", "1 worker, ms", "2 workers, ms"]
        counts = [count for count in (4_000, 16_000, 64_000) if self.usual < count < self.many]
        cases = [(count, 1) for count in (self.usual, *counts, self.many)]
        for count, targets in [*cases, (self.usual, 4), (self.usual, 16), (self.usual, 64)]:
            times = [self.direct(count, targets), *(self.processes(count, targets, n).frame for n in (1, 2))]
            yield [f"{count:,}", str(targets), *(f"{1000 * seconds:.2f}" for seconds in times)]

    def traffic(self) -> Rows:
        yield ["Particles", "Through local sockets, bytes", "Job for one remote worker, bytes"]
        for count in (self.usual, self.many):
            report = self.processes(count, 1, 1).report
            local = sum(times.sent_bytes for times in report.stages.values()) / report.steps
            yield [f"{count:,}", f"{local:,.0f}", f"{self.remote(count).job_bytes:,.0f}"]

    def model(self) -> Rows:
        """Amdahl's law on the measured parts. docs/distributed.md states its assumptions."""
        one, two = (self.processes(self.many, 1, workers) for workers in (1, 2))
        serial, sharing = one.frame - one.scoring, max(two.scoring - one.scoring / 2, 0)
        few, many = self.remote(self.usual).job_bytes, self.remote(self.many).job_bytes
        row_bytes = (many - few) / (self.many - self.usual)
        fixed_bytes = few - row_bytes * self.usual
        yield [f"Model, {self.many:,} particles", "ms a frame", "Gain over 1 worker"]
        cases = {"16 cores": one.scoring / 16}
        for gigabits in (1, 10):
            byte = 8 / (gigabits * 1e9)
            # In T seconds the local worker does T/S of the rows, and 8 hosts do the rest. The last of them
            # has its job once all 8 jobs have left through the run's one link.
            fixed = 8 * fixed_bytes * byte + _ROUND_TRIP
            per_share = self.many * row_bytes * byte + (one.scoring + self.many * 4 * byte) / 8
            shared = (fixed + per_share) / (1 + per_share / one.scoring)
            cases[f"8 hosts and 1 local worker, {gigabits} Gbit/s"] = min(shared, one.scoring)
        for name, scoring in cases.items():
            frame = serial + sharing + scoring
            yield [name, f"{1000 * frame:.1f}", f"{one.frame / frame:.1f}×"]

    def direct(self, count: int, targets: int) -> float:
        clock = _Clock(self.seconds)
        with (
            one_thread(),
            closing(run_direct(self._graph(count, targets, 1), requests=clock.requests)) as steps,
        ):
            for _ in steps:
                clock.tick()
        return clock.period

    @cache  # noqa: B019 (there is one bench)
    def processes(self, count: int, targets: int, workers: int, options: RunOptions | None = None) -> Timing:
        clock = _Clock(self.seconds)
        report = run_processes(self._graph(count, targets, workers), 0, clock.requests, options, clock.tick)
        return Timing(clock.period, report)

    @cache  # noqa: B019
    def remote(self, count: int) -> Timing:
        """With one `haartrack worker` over loopback, and no local one."""
        make_keys(keys := self.folder / f"keys{count}")
        with socket.create_server(("127.0.0.1", 0)) as server:
            address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        command = [*_COMMAND, "worker", address, "--keys", str(keys), "--pipeline", self.pipeline]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as worker:
            try:
                return self.processes(count, 1, 0, RunOptions(listen=address, keys=keys))
            finally:
                worker.kill()

    def _graph(self, count: int | None, targets: int, workers: int) -> Graph:
        plan = on_laps(self.pipeline, _ENDLESS, targets)
        add_sinks(plan, SinkOptions(out=self.folder / "tracks.csv"))
        if count is not None:
            plan.set("particles.count", count)
        return prepare(plan, workers)


class _Clock:
    """Times a run's frames after the first few, and stops it once it has run long enough."""

    def __init__(self, seconds: float) -> None:
        self.requests: SimpleQueue[Request] = SimpleQueue()
        self._seconds = seconds
        self._times: list[float] = []
        self._stopped = False

    def tick(self, _: Progress | None = None) -> None:
        if not self._stopped:
            self._times.append(time.perf_counter())
            if len(self._times) > 2 * _WARM_UP and self._times[-1] - self._times[_WARM_UP] > self._seconds:
                self._stopped = True
                self.requests.put(Playback.STOP)

    @property
    def period(self) -> float:
        return (self._times[-1] - self._times[_WARM_UP]) / (len(self._times) - 1 - _WARM_UP)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=3.0)
    parser.add_argument("--particles", type=int, default=400_000)
    parser.add_argument("--pipeline", default="default")
    parser.add_argument("--only", choices=(tables := ["workers", "cores", "break_even", "traffic", "model"]))
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options.pipeline, options.seconds, options.particles, Path(folder))
        for table in [options.only] if options.only else tables:
            print(markdown_table(getattr(bench, table)()), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
