"""A whole run against two baselines: a plain script around NanoTrack, and decoding with no tracking."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from time import perf_counter

import av

from haartrack.stages.source import read_frames
from haartrack.tools.bench import nano_script
from haartrack.tools.bench.results import Goal, Measurements, figure
from haartrack.tools.bench.setup import NO_NANO, Setup
from haartrack.tools.bench.timing import interleaved, time_command
from haartrack.tools.evaluation.trackers import find_models

_OURS, _NANO = "haartrack run", "NanoTrack script"


def script(setup: Setup) -> Measurements:
    """The long input in seconds from start to exit, against a plain script around NanoTrack."""
    video = setup.long
    commands: dict[str, Sequence[object]] = {_OURS: setup.run_command(video)}
    if any(tracker.name == "nano" for tracker in setup.opencv_trackers):
        files = *find_models("nano", setup.models).values(), setup.scratch / "nano.csv"
        # Without -P the script's folder is on sys.path, where its modules could shadow others.
        commands[_NANO] = [sys.executable, "-P", nano_script.__file__, video.path, video.box, *files]
    trials = {name: partial(time_command, command) for name, command in commands.items()}
    timings = interleaved(trials, lambda timing: timing.seconds)
    for name, timing in timings.items():
        yield {"program": name, "frames": str(video.frames), "seconds": figure(timing.seconds)}
    speed = timings[_NANO].seconds / timings[_OURS].seconds if _NANO in timings else NO_NANO
    yield Goal("A run's speed, start to exit, against a NanoTrack script", speed, "×", at_least=2)


def decoding(setup: Setup) -> Measurements:
    """The user's video, or else the scene as 1080p H.264, on every core, in frames a second."""
    video = setup.long if setup.given else setup.large
    rates = interleaved(
        {
            _OURS: lambda: time_command(setup.run_command(video)).fps,
            "decoding to YUV": lambda: _fps(_decode(video.path)),
            "decoding to BGR": lambda: _fps(read_frames(video.path, threads=0)),
        }
    )
    ours = rates.pop(_OURS)
    yield {"work": f"{_OURS}, CSV only", "fps": figure(ours)}
    for work, rate in rates.items():
        yield {"work": work, "fps": figure(rate)}
        yield Goal(f"A run's rate on {video.name} against {work} alone", 100 * ours / rate, "%", at_least=70)


def _decode(path: Path) -> Iterator[av.VideoFrame]:
    """Decode with PyAV alone, on every core."""
    with av.open(path) as file:
        file.streams.video[0].thread_type = "AUTO"
        yield from file.decode(video=0)


def _fps(frames: Iterable[object]) -> float:
    """Counted from the first frame on, as `haartrack run` counts it."""
    moments = [perf_counter() for _ in frames]
    return (len(moments) - 1) / (moments[-1] - moments[0])
