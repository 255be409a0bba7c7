"""Whole commands, timed from outside: each runner, number of workers and sink, and a batch."""

import csv
import os

from haartrack.errors import HaartrackError
from haartrack.tools.bench.results import Goal, Measurements, UnavailableError, figure
from haartrack.tools.bench.setup import Setup
from haartrack.tools.bench.timing import HAARTRACK, time_command

RUNNERS = {"--in-process": ["--in-process"], "processes": []}
_MANY_PARTICLES = 16_000, 64_000, 400_000
_MANY_TARGETS = 4, 16, 64
_BATCH_VIDEOS = 6


def run(setup: Setup) -> Measurements:
    """`haartrack run` writing CSV: frames a second, and in brackets the seconds from start to exit."""
    for pipeline in setup.pipelines:
        for video in setup.small, setup.large:
            cells = {
                name: _fps_and_seconds(setup.run_command(video, *options, pipeline=pipeline))
                for name, options in RUNNERS.items()
            }
            yield {"pipeline": pipeline, "input": video.name, **cells}


def workers(setup: Setup) -> Measurements:
    """`haartrack run` on the small input with more particles, targets and scoring workers, in ms a frame."""
    video = setup.small._replace(frames=min(setup.small.frames, setup.frames_in_view))
    counts = [2**power for power in range(1, max(os.cpu_count() or 2, 2).bit_length())]
    runners = RUNNERS | {f"--workers {count}": ["--workers", str(count)] for count in counts}
    cases = [(particles, 1) for particles in (setup.particles, *_MANY_PARTICLES)]
    for particles, targets in cases + [(setup.particles, targets) for targets in _MANY_TARGETS]:
        # All targets start from the same box, so that each costs the same.
        load = ["--set", f"particles.count={particles}", *["--box", str(video.box)] * (targets - 1)]
        cells = {
            name: figure(1e3 / time_command(setup.run_command(video, *load, *options)).fps)
            for name, options in runners.items()
        }
        yield {"particles": f"{particles:,}", "targets": str(targets), **cells}


def sinks(setup: Setup) -> Measurements:
    """`haartrack run` with one more sink: frames a second, and in brackets the seconds from start to exit."""
    recording = setup.scratch / "tracks.mp4"
    choices: dict[str, list[object]] = {
        "CSV only": [],
        "--record": ["--record", recording],
        "--record --draw": ["--record", recording, "--draw"],
        "--view": ["--view", "--set", "view.pace=false"],
        "--web": ["--web", 0, "--set", "web.pace=false"],
    }
    for name, options in choices.items():
        row = {"sink": name}
        for video in setup.small, setup.large:
            try:
                row[video.name] = _fps_and_seconds(setup.run_command(video, *options))
            except HaartrackError as error:  # such as a window without a display
                row[video.name] = str(error)
                break
        yield row


def batch(setup: Setup) -> Measurements:
    """`haartrack batch` over copies of the long input, on one core and on two, from start to exit."""
    if not hasattr(os, "sched_setaffinity") or len(allowed := os.sched_getaffinity(0)) < 2:
        raise UnavailableError("it needs Linux and two cores")
    video, manifest, seconds = setup.long, setup.scratch / "videos.csv", {}
    with manifest.open("w", encoding="utf-8", newline="") as file:
        rows = ([video.path.absolute(), *video.box, number] for number in range(_BATCH_VIDEOS))
        csv.writer(file).writerows([["source", *"xywh", "name"], *rows])
    for cores in 1, 2:
        options = "--pipeline", setup.pipeline, "--workers", cores, "--out", setup.scratch / f"batch-{cores}"
        os.sched_setaffinity(0, sorted(allowed)[:cores])  # the child inherits the limit
        try:
            seconds[cores] = time_command([*HAARTRACK, "batch", manifest, *options]).seconds
        finally:
            os.sched_setaffinity(0, allowed)
        frames = f"{_BATCH_VIDEOS} × {video.frames}"
        yield {"cores": str(cores), "frames": frames, "seconds": figure(seconds[cores])}
    yield Goal("A batch's speed on two cores against one", seconds[1] / seconds[2], "×", at_least=1.8)


def _fps_and_seconds(command: list[object]) -> str:
    timing = time_command(command)
    return f"{figure(timing.fps)} ({timing.seconds:.1f})"
