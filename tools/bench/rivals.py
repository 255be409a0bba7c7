"""A whole run against the simplest programs that do part of its job."""

import sys
from collections.abc import Iterable, Sequence
from functools import partial
from time import perf_counter

from haartrack.stages.source import read_frames
from haartrack.tools.bench import nano_script
from haartrack.tools.bench.bare_decoding import decode_alone
from haartrack.tools.bench.children import time_command
from haartrack.tools.bench.findings import Findings, Goal, figure
from haartrack.tools.bench.interfaces import run_command
from haartrack.tools.bench.setup import NO_NANO, Setup
from haartrack.tools.bench.turns import in_turns
from haartrack.tools.evaluation.trackers import find_models

_OURS, _NANO = "haartrack run", "NanoTrack script"


def script(setup: Setup) -> Findings:
    """The long input in seconds from start to exit, against a plain script around NanoTrack."""
    video = setup.long
    commands: dict[str, Sequence[object]] = {_OURS: run_command(setup, video)}
    if any(peer.name == "nano" for peer in setup.peers):
        files = *find_models("nano", setup.models).values(), setup.scratch / "nano.csv"
        # -P, or the modules beside the script would hide any of the same name.
        commands[_NANO] = [sys.executable, "-P", nano_script.__file__, video.path, video.box, *files]
    trials = {name: partial(time_command, command) for name, command in commands.items()}
    timings = in_turns(trials, lambda timing: timing.seconds)
    for name, timing in timings.items():
        yield {"program": name, "frames": str(video.frames), "seconds": figure(timing.seconds)}
    speed = timings[_NANO].seconds / timings[_OURS].seconds if _NANO in timings else NO_NANO
    yield Goal("A run's speed, start to exit, against a NanoTrack script", speed, "×", at_least=2)


def decoding(setup: Setup) -> Findings:
    """The user's video, or else the scene as 1080p H.264, on every core, in frames a second."""
    video = setup.long if setup.given else setup.large
    rates = in_turns(
        {
            _OURS: lambda: time_command(run_command(setup, video)).rate,
            "decoding to YUV": lambda: _rate(decode_alone(video.path, threads=0)),
            "decoding to BGR": lambda: _rate(read_frames(video.path, threads=0)),
        }
    )
    ours = rates.pop(_OURS)
    yield {"work": f"{_OURS}, CSV only", "rate": figure(ours)}
    for work, rate in rates.items():
        yield {"work": work, "rate": figure(rate)}
        yield Goal(f"A run's rate on {video.name} against {work} alone", 100 * ours / rate, "%", at_least=70)


def _rate(frames: Iterable[object]) -> float:
    """From the first frame on, as a run's rate is."""
    moments = [perf_counter() for _ in frames]
    return (len(moments) - 1) / (moments[-1] - moments[0])
