"""The cost of an update by direct calls: as a whole, and stage by stage."""

from functools import partial

import numpy as np

from haartrack.direct import Pipeline
from haartrack.graph import load_graph
from haartrack.jit import load_kernels
from haartrack.runtime.targets import TargetRegistry
from haartrack.stages.source import read_frames
from haartrack.tools.bench.findings import Findings, Goal, figure
from haartrack.tools.bench.setup import NO_NANO, Setup, Video
from haartrack.tools.bench.turns import in_turns
from haartrack.tools.cli.profile import timed
from haartrack.tools.evaluation import Entrant, Run, choose, evaluate
from haartrack.values import Command, Doubles

_TIMES_NANO = {"default": 5, "wang2005": 5, "woodley2007": 2.5}


def update(setup: Setup) -> Findings:
    """`Tracker.update` on one thread, beside OpenCV's trackers, in ms."""
    entrants = [*map(choose, setup.pipelines), *setup.peers]
    for video in setup.small, setup.large:
        trials = {entrant.name: partial(_follow, entrant, video) for entrant in entrants}
        runs = in_turns(trials, lambda run: run.seconds.sum())
        nano = runs["nano"].seconds.mean() if "nano" in runs else None
        for name, run in runs.items():
            mean, slowest = run.seconds.mean(), _slowest_hundredth(run.seconds)
            yield {
                "input": video.name,
                "tracker": name,
                "mean": figure(1e3 * mean),
                "slowest 1%": figure(1e3 * slowest),
                "slowest": figure(1e3 * run.seconds.max()),
                "frames lost": "failed" if run.error else f"{1 - run.claimed.mean():.0%}",
            }
            if video is setup.small and name in _TIMES_NANO:
                speed = nano / mean if nano else NO_NANO
                yield Goal(f"{name}: speed against NanoTrack", speed, "×", at_least=_TIMES_NANO[name])
            if video is setup.small and name == setup.pipeline:
                tail = slowest / nano if nano else NO_NANO
                yield Goal("The slowest 1% of updates against NanoTrack's mean", tail, "×", at_most=1)


def _follow(entrant: Entrant, video: Video) -> Run:
    *_, (result,) = evaluate([entrant], [video.clip])
    return result.runs[0]


def _slowest_hundredth(seconds: Doubles) -> float:
    return float(np.sort(seconds)[-max(len(seconds) // 100, 1) :].mean())


def stages(setup: Setup) -> Findings:
    """Each stage's work by direct calls, in ms a frame, after the first frame."""
    for pipeline in setup.pipelines:
        for video in setup.small, setup.large:
            graph, work = timed(load_graph(pipeline).without_sinks())
            load_kernels()
            stepper, registry = Pipeline(graph, seed=0), TargetRegistry()
            frames = read_frames(video.path, end=video.frames)
            first = next(frames)
            stepper.step(registry.stamp(first, [registry.admit(Command(video.box), first)]))
            start = sum(work.values())
            work.update(dict.fromkeys(work, 0.0))
            for frame in frames:
                stepper.step(registry.stamp(frame, []))
            del work[graph.source.name]
            each = {name: figure(1e3 * seconds / (video.frames - 1)) for name, seconds in work.items()}
            yield {"pipeline": pipeline, "input": video.name, **each, "first frame": figure(1e3 * start)}
