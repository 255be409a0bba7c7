"""Kill scoring workers throughout a long run, and check that no row changes and memory stays flat.

    python -m haartrack.tools.dev.soak [--frames 50000] [--kills 100] [--workers 2] [--pipeline NAME|FILE]

The rows are compared with those of direct calls. Memory is read from /proc, so this needs Linux.
"""

import argparse
import os
import random
import re
import signal
import statistics
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from haartrack.direct import run_direct
from haartrack.errors import HaartrackError
from haartrack.processes import RunOptions, run_processes, run_status
from haartrack.runtime.threads import one_thread
from haartrack.tools.cli.launch import prepare
from haartrack.tools.cli.sinks import SinkOptions, add_sinks
from haartrack.tools.dev.laps import on_laps

MAX_GROWTH = 1.05  # the largest allowed ratio of memory in the run's last quarter to that in its second


@dataclass
class FaultInjector:
    """Samples a run's memory, and at each step in `due` kills the scoring stage or one of its workers."""

    name: str
    due: list[int]  # step numbers, in descending order
    killed: set[int] = field(default_factory=set)
    memory: list[tuple[int, float]] = field(default_factory=list)  # (step, MB)
    done: threading.Event = field(default_factory=threading.Event)

    def watch(self, stage: str) -> None:
        choice = random.Random(0).choice
        while not self.done.wait(0.05):
            with suppress(HaartrackError, OSError):  # the run is starting or ending, or a process is gone
                status = run_status(self.name)
                step = status.progress.step if status.progress else -1
                if not self.memory or step > self.memory[-1][0] + 50:
                    self.memory.append((step, sum(map(_megabytes, _process_tree(os.getpid())))))
                scoring = next(it for it in status.stages if it.name == stage)
                candidates = [scoring.pid, *(worker.pid for worker in scoring.workers)]
                pids = [pid for pid in candidates if pid and pid not in self.killed]
                if self.due and step >= self.due[-1] and pids:
                    os.kill(victim := choice(pids), signal.SIGKILL)
                    self.killed.add(victim)
                    self.due.pop()

    def typical_memory(self, start: float, stop: float) -> float:
        return statistics.median(megabytes for step, megabytes in self.memory if start <= step < stop)


def _process_tree(pid: int) -> Iterator[int]:
    yield pid
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        yield from _process_tree(int(child))


def _megabytes(pid: int) -> float:
    """The proportional set size, which counts a shared page once among those that share it."""
    found = re.search(r"^Pss: +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def soak(pipeline: str, frames: int, kills: int, workers: int, folder: Path) -> bool:
    plan = on_laps(pipeline, frames)
    add_sinks(plan, SinkOptions(out=folder / "processes.csv"))
    graph = prepare(plan, workers)
    stage = next(name for name, node in graph.nodes.items() if node.interface.divides)
    due = sorted(random.Random(0).sample(range(frames * 9 // 10), kills), reverse=True)
    injector = FaultInjector(f"soak-{os.getpid()}", due)
    watcher = threading.Thread(target=injector.watch, args=[stage])
    try:
        report = run_processes(
            graph, options=RunOptions(injector.name), on_step=lambda it: None if it.step else watcher.start()
        )
    finally:
        injector.done.set()

    plan.set("out.path", folder / "direct.csv")
    with one_thread(), closing(run_direct(prepare(plan))) as steps:
        for _ in steps:
            pass
    got, wanted = ((folder / f"{name}.csv").read_text().splitlines()[1:] for name in ("processes", "direct"))
    wrong = sum(one != other for one, other in zip_longest(got, wanted))
    early, late = (
        injector.typical_memory(frames / 4, frames / 2),
        injector.typical_memory(frames * 3 / 4, frames),
    )
    print(f"{report.steps} frames in {report.seconds:.0f} s; {len(got)} rows, {wrong} unlike direct calls'")
    print(f"{len(injector.killed)} kills of {kills}, {report.restarts} restarts")
    print(f"memory {early:.1f} MB in the second quarter, {late:.1f} MB in the last")
    return len(got) == frames and not wrong and report.restarts == kills and late < early * MAX_GROWTH


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--frames", type=int, default=50_000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--pipeline", default="default")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        passed = soak(options.pipeline, options.frames, options.kills, options.workers, Path(folder))
    print("passed" if passed else "FAILED")
    sys.exit(not passed)


if __name__ == "__main__":
    main()
