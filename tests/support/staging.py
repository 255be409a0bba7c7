"""Stages that misbehave on request, and the means to build, start and watch runs of them."""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from haartrack.direct import run_direct
from haartrack.errors import HaartrackError, InputError
from haartrack.graph import load_graph
from haartrack.processes import current_status, run_status, send_request
from haartrack.stage import Send
from haartrack.values import Box, Command, Frame, Particles, PerTarget, Playback, Scores, Track
from support import spawn, toys
from support.screens import wait_for

ENDLESS = 10**9


def row(frame, tracks):
    boxes = {target: (tuple(track.box), track.score) for target, track in tracks.items()}
    return f"{frame.step} {int(frame.image.sum())} {boxes}"


@dataclass(frozen=True)
class RowsParams:
    path: Path = Path("rows.txt")
    pause: float = 0.0  # seconds a step
    gate: Path | None = None  # no step ends until this file exists
    hoard: bool = False  # keep every frame, and write the rows only at the end


@dataclass
class Rows:
    """Writes every digit of each step, and a last line when it is closed."""

    params: RowsParams
    kept: list = field(default_factory=list)

    def step(self, frame: Frame, tracks: PerTarget[Track]) -> None:
        if frame.preview:
            return
        self.kept.append((frame, tracks))
        if not self.params.hoard:
            self._write()
        time.sleep(self.params.pause)
        if self.params.gate:
            wait_for(self.params.gate.exists)

    def close(self):
        self._write()
        if self.params.path.exists():
            with self.params.path.open("a") as file:
                print("closed", file=file)

    def _write(self):
        while self.kept:
            with self.params.path.open("a") as file:
                print(row(*self.kept.pop(0)), file=file)


@dataclass(frozen=True)
class CameraParams(toys.SquareParams):
    pause: float = 0.0
    extra: int = 0  # more targets
    silent_at: int = -1  # from here on there is no frame
    blocks: bool = False  # while silent, never return
    fail_at: int = -1
    secret: str = ""


@dataclass
class Camera(toys.Square):
    params: CameraParams

    def step(self) -> Frame | None:
        time.sleep(self.params.pause)
        if self.index + 1 == self.params.fail_at:
            raise InputError("the tape is torn")
        if self.index + 1 == self.params.silent_at:
            time.sleep(1000 if self.params.blocks else 0.05)
            raise BlockingIOError
        frame = super().step()
        if frame and frame.index == 0:
            extra = (Command(Box(40 + 5 * n, 10, 10, 10)) for n in range(self.params.extra))
            return replace(frame, commands=(*frame.commands, *extra))
        return frame


@dataclass(frozen=True)
class ScoringParams:
    row_seconds: float = 0.0  # asleep, so that workers overlap however few cores there are
    fault: str = ""


@dataclass
class Scoring(toys.Brightness):
    """A worker's environment can make it slow, distant or wrong."""

    params: ScoringParams

    def step(self, particles: PerTarget[Particles], tables: PerTarget[toys.Table]) -> PerTarget[Scores]:
        rows = sum(len(cloud.boxes) for cloud in particles.values())
        slowness, delay = float(os.environ.get("SLOWNESS", 1)), float(os.environ.get("DELAY", 0))
        time.sleep(rows * self.params.row_seconds * slowness + delay)
        scores = super().step(particles, tables)
        match os.environ.get("FAULT", self.params.fault):
            case "raise":
                raise ZeroDivisionError("no luck")
            case "die":
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang" if not Path("hung").exists():
                with suppress(FileExistsError):
                    Path("hung").touch(exist_ok=False)
                    time.sleep(1000)
            case "short":
                return {target: Scores(it.values[1:]) for target, it in scores.items()}
            case "double":
                return {target: Scores(it.values.astype(float)) for target, it in scores.items()}
            case "list":
                return {target: Scores(it.values.tolist()) for target, it in scores.items()}
            case "wrong":
                return {target: Scores(1 - it.values) for target, it in scores.items()}
        return scores


class Lookback:
    """Prints which steps it is given beside the present one."""

    def step(self, frame: Frame, earlier: Frame | None, tracks: PerTarget[Track]) -> None:
        print(frame.step, earlier and earlier.step, len(tracks))


class Refusing:
    def __init__(self):
        raise InputError("this sink cannot write")

    def step(self, frame: Frame) -> None:
        pass


class FailsToClose:
    def step(self, frame: Frame) -> None:
        pass

    def close(self):
        raise OSError("the lid is stuck")


class NeverCloses(FailsToClose):
    def close(self):
        time.sleep(1000)


@dataclass
class Meddler:
    """Adds a target and says how many stages the run has; stops once it sees both targets' scores."""

    send: Send
    asked: bool = False

    def step(self, frame: Frame, scores: PerTarget[Scores] | None) -> None:
        if not self.asked:
            self.asked = True
            self.send(Command(Box(50, 10, 10, 10), label="added"))
            status = current_status()
            logging.getLogger("haartrack.test").warning("stages: %s", status and len(status.stages))
        if len(scores) == 2:
            self.send(Playback.STOP)


class Echo:
    """A source that copies standard input to standard output."""

    def step(self) -> Frame | None:
        print(sys.stdin.buffer.read().decode(), end="")


def write_graph(folder, frames=30, *lines):
    """The toy graph with the stages above. Each of `lines` is TOML under `[stages]`."""
    path = folder / "graph.toml"
    base = f"""
        extends = "{toys.GRAPH}"
        [stages]
        source = {{ class = "support.staging.Camera", params.frames = {frames} }}
        scoring.class = "support.staging.Scoring"
        scoring.inputs.particles = "particles.particles"
        scoring.inputs.tables = {{ from = "integral.tables", recompute = true }}
        rows.class = "support.staging.Rows"
        rows.params.path = "rows.txt"
        rows.inputs = {{ frame = "source.frame", tracks = "results" }}
    """
    (folder / "base.toml").write_text(base)
    path.write_text("\n".join(['extends = "base.toml"', "[stages]", *lines]))
    return path


def rows_in(path):
    """The whole lines so far."""
    return path.read_text().split("\n")[:-1] if path.exists() else []


def direct_rows(graph, frames, seed=0):
    quick = {"source.pause": 0, "scoring.row_seconds": 0, "source.fail_at": -1, "source.silent_at": -1}
    checked = load_graph(graph, {"source.frames": frames, **quick})
    return [row(*step) for step in run_direct(checked.without_sinks(), seed)]


def assert_exact(graph):
    """The sink was closed, and has the rows that direct calls give, from the first on."""
    *rows, last = rows_in(graph.with_name("rows.txt"))
    assert last == "closed"
    assert rows == direct_rows(graph, len(rows))
    return len(rows)


class Program:
    """A `haartrack` command in the background."""

    def __init__(self, folder, *arguments, prefix=(), **environment):
        self.log = folder / f"{arguments[0]}-{time.monotonic_ns()}.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*prefix, *spawn.COMMAND, *map(str, arguments)],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": spawn.ENVIRONMENT["PYTHONPATH"]} | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid = self.process.pid

    @property
    def output(self):
        return self.log.read_text()

    def wait(self):
        return self.process.wait(120)

    def family(self):
        """Its processes that are still alive, orphans included."""
        alive = []
        for process in psutil.process_iter():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getsid(process.pid) == self.pid and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        return alive

    def end(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()


class Run(Program):
    def __init__(self, graph, *arguments, name="test", **more):
        super().__init__(graph.parent, "run", "--pipeline", graph, "--name", name, *arguments, **more)
        self.name, self.graph = name, graph

    def status(self):
        def answer():
            assert self.process.poll() is None, self.output
            with suppress(HaartrackError):
                return run_status(self.name)

        return wait_for(answer)

    def stage(self, name):
        return next(stage for stage in self.status().stages if stage.name == name)

    def steps(self):
        progress = self.status().progress
        return progress.step + 1 if progress else 0

    def advance(self, steps=10):
        goal = self.steps() + steps
        wait_for(lambda: self.steps() >= goal)

    def finish(self):
        """Stop it, and check its rows."""
        send_request(self.name, Playback.STOP)
        assert self.wait() == 0, self.output
        return assert_exact(self.graph)
