"""The commands, each timed as a process from start to exit."""

import csv
import os
from collections.abc import Iterator
from contextlib import contextmanager

from haartrack.errors import HaartrackError
from haartrack.stages.sinks.formats import FORMATS
from haartrack.tools.bench.children import HAARTRACK, Timing, time_command
from haartrack.tools.bench.findings import Findings, Goal, figure
from haartrack.tools.bench.setup import Setup, Video

_RUNNERS = {"--in-process": ["--in-process"], "processes": [], "--workers 2": ["--workers", "2"]}
_BATCH_VIDEOS = 6


def run_command(setup: Setup, video: Video, *options: object, pipeline: str | None = None) -> list[object]:
    """`haartrack run`, writing CSV unless the options say otherwise."""
    out = [] if "--out" in options else ["--out", setup.scratch / "tracks.csv"]
    return [*HAARTRACK, "run", *video.arguments, "--pipeline", pipeline or setup.pipeline, *out, *options]


def run(setup: Setup) -> Findings:
    """`haartrack run` with CSV: frames a second, and in brackets the seconds from start to exit."""
    for pipeline in setup.pipelines:
        for video in setup.small, setup.large:
            cells = {
                name: _cell(time_command(run_command(setup, video, *options, pipeline=pipeline)))
                for name, options in _RUNNERS.items()
            }
            yield {"pipeline": pipeline, "input": video.name, **cells}


def sinks(setup: Setup) -> Findings:
    """`haartrack run` with each sink: frames a second, and in brackets the seconds from start to exit."""
    table, recording = setup.scratch / "tracks.txt", setup.scratch / "tracks.mp4"
    tables: dict[str, list[object]] = {
        f"--format {name}": ["--out", table, "--format", name] for name in FORMATS
    }
    pictures: dict[str, list[object]] = {
        "--record": ["--record", recording],
        "--record --draw": ["--record", recording, "--draw"],
        "--view": ["--view", "--set", "view.pace=false"],
        "--web": ["--web", 0, "--set", "web.pace=false", "--set", "web.keep=false"],
    }
    for name, options in (tables | pictures).items():
        row = {"sink": name}
        for video in (setup.small, setup.large) if name in pictures else (setup.small,):
            try:
                row[video.name] = _cell(time_command(run_command(setup, video, *options)))
            except HaartrackError as error:  # such as a window without a display
                row[video.name] = str(error)
                break
        yield row


def tools(setup: Setup) -> Findings:
    """`eval` on the small scene, and `learn`, in seconds from start to exit."""
    for pipeline in setup.pipelines:
        command = ["eval", setup.labelled, "--tracker", pipeline, "--out", setup.scratch / "eval"]
        seconds = time_command([*HAARTRACK, *command]).seconds
        yield {"command": f"eval --tracker {pipeline}", "seconds": figure(seconds)}
    for video in setup.small, setup.large:
        seconds = time_command(
            [*HAARTRACK, "learn", *video.arguments, "--out", setup.scratch / "model.npz"]
        ).seconds
        yield {"command": f"learn {video.name}", "seconds": figure(seconds)}


def batch(setup: Setup) -> Findings:
    """`haartrack batch` over copies of the long input, held to one core and to two, from start to exit."""
    video, manifest, seconds = setup.long, setup.scratch / "videos.csv", {}
    with manifest.open("w", encoding="utf-8", newline="") as file:
        rows = ([video.path.absolute(), *video.box, number] for number in range(_BATCH_VIDEOS))
        csv.writer(file).writerows([["source", *"xywh", "name"], *rows])
    for cores in 1, 2:
        options = "--pipeline", setup.pipeline, "--workers", cores, "--out", setup.scratch / f"batch-{cores}"
        with _held_to(cores):
            seconds[cores] = time_command([*HAARTRACK, "batch", manifest, *options]).seconds
        yield {
            "cores": str(cores),
            "frames": f"{_BATCH_VIDEOS} × {video.frames}",
            "seconds": figure(seconds[cores]),
        }
    yield Goal("A batch's speed on two cores against one", seconds[1] / seconds[2], "×", at_least=1.8)


def _cell(timing: Timing) -> str:
    return f"{figure(timing.rate)} ({timing.seconds:.1f})"


@contextmanager
def _held_to(cores: int) -> Iterator[None]:
    """Children inherit the limit."""
    if not hasattr(os, "sched_setaffinity") or len(allowed := os.sched_getaffinity(0)) < 2:
        raise HaartrackError("it needs Linux and two cores")
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
