"""A whole run against the simplest programs that do part of its job."""

import sys
from collections.abc import Iterable
from time import perf_counter

import av

from haartrack.stages.source import read_frames
from haartrack.tools.bench import nano_script
from haartrack.tools.bench.children import time_command
from haartrack.tools.bench.findings import Findings, Goal, figure
from haartrack.tools.bench.interfaces import run_command
from haartrack.tools.bench.setup import NO_NANO, Setup
from haartrack.tools.evaluation.trackers import find_models


def script(setup: Setup) -> Findings:
    """The long input in seconds from start to exit, against a plain script around NanoTrack."""
    video = setup.long
    ours = time_command(run_command(setup, video)).seconds
    yield {"program": "haartrack run", "frames": str(video.frames), "seconds": figure(ours)}
    speed: float | str = NO_NANO
    if any(peer.name == "nano" for peer in setup.peers):
        arguments = (
            video.path,
            video.box,
            *find_models("nano", setup.models).values(),
            setup.scratch / "nano.csv",
        )
        # -P, or the modules beside the script would hide any of the same name.
        theirs = time_command([sys.executable, "-P", nano_script.__file__, *arguments]).seconds
        yield {"program": "NanoTrack script", "frames": str(video.frames), "seconds": figure(theirs)}
        speed = theirs / ours
    yield Goal("A run's speed, start to exit, against a NanoTrack script", speed, "×", at_least=2)


def decoding(setup: Setup) -> Findings:
    """The user's video, or else the scene as 1080p H.264, on every core, in frames a second."""
    video = setup.long if setup.given else setup.large
    ours = time_command(run_command(setup, video)).rate
    yield {"work": "haartrack run, CSV only", "rate": figure(ours)}
    with av.open(video.path) as file:
        file.streams.video[0].codec_context.thread_type = "AUTO"
        rates = {"decoding to YUV": _rate(file.decode(video=0))}
    rates["decoding to BGR"] = _rate(read_frames(video.path, threads=0))
    for work, rate in rates.items():
        yield {"work": work, "rate": figure(rate)}
        yield Goal(f"A run's rate on {video.name} against {work} alone", 100 * ours / rate, "%", at_least=70)


def _rate(frames: Iterable[object]) -> float:
    """From the first frame on, as a run's rate is."""
    moments = [perf_counter() for _ in frames]
    return (len(moments) - 1) / (moments[-1] - moments[0])
