"""The cost of `Tracker.update`, and how it grows with the frame, the target, the particles and the run."""

import multiprocessing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle, islice, pairwise, repeat
from time import perf_counter

import cv2
import numpy as np
import psutil

from haartrack.api.tracker import MultiTracker
from haartrack.tools.bench.results import Goal, Measurements, figure
from haartrack.tools.bench.setup import NO_NANO, SMALL, Setup
from haartrack.tools.bench.timing import interleaved
from haartrack.tools.evaluation import Clip, Truth, choose, find_clips, follow, summarise
from haartrack.tools.evaluation.clips import demo_clip
from haartrack.tools.scene import LAP, Scene
from haartrack.values import Box, Bytes

_SPEED_GOALS = {"default": 5, "wang2005": 5, "woodley2007": 2.5}  # times NanoTrack's speed
_ULTRA_HD = (3840, 2160)
_TILES = (5, 4)
_ENDURANCE = 50_000 / LAP  # the endurance run's length, as a multiple of `Setup.frames`


def update(setup: Setup) -> Measurements:
    """`Tracker.update` on one thread, beside OpenCV's trackers, in ms."""
    trackers = [*map(choose, setup.pipelines), *setup.opencv_trackers]
    for video in setup.small, setup.large:
        trials = {tracker.name: partial(follow, tracker, video.clip) for tracker in trackers}
        runs = interleaved(trials, lambda run: run.seconds.sum())
        nano = runs["nano"].seconds.mean() if "nano" in runs else None
        for name, run in runs.items():
            mean, slowest = (
                run.seconds.mean(),
                np.sort(run.seconds)[-max(len(run.seconds) // 100, 1) :].mean(),
            )
            yield {
                "input": video.name,
                "tracker": name,
                "mean": figure(1e3 * mean),
                "slowest 1%": figure(1e3 * slowest),
                "frames lost": "failed" if run.error else f"{1 - run.claimed.mean():.0%}",
            }
            if video is setup.small and name in _SPEED_GOALS:
                speed = nano / mean if nano else NO_NANO
                yield Goal(f"{name}: speed against NanoTrack", speed, "×", at_least=_SPEED_GOALS[name])
            if video is setup.small and name == setup.pipeline:
                tail = slowest / nano if nano else NO_NANO
                yield Goal("The slowest 1% of updates against NanoTrack's mean", tail, "×", at_most=1)


def scaling(setup: Setup) -> Measurements:
    """Pairs of runs on the scene that differ in one thing, in ms for each update and target."""
    scene = Scene(SMALL, setup.frames_in_view)
    images, box, count = list(scene), scene.box(0), setup.particles
    mosaic = [np.tile(image, (*_TILES[::-1], 1)) for image in images]
    tiles = [_moved(box, across * SMALL[0], down * SMALL[1]) for across, down in np.ndindex(_TILES)]

    def cost(images: Iterable[Bytes], boxes: Sequence[Box], settings: Mapping[str, int] = {}) -> float:
        tracker, seconds = MultiTracker(setup.pipeline, settings=settings), []
        for index, image in enumerate(images):
            start = perf_counter()
            tracker.update(image, add=() if index else boxes)
            seconds.append(perf_counter() - start)
        return 1e3 * float(np.mean(seconds[1:])) / len(boxes)  # the first update only starts the targets

    def with_target(pixels: int, backdrops: Iterable[Bytes] | None = None) -> float:
        zoomed = _zoomed(images, zoom := pixels / box.h)
        frames = _inset(zoomed, backdrops, (0, 0)) if backdrops else zoomed
        return cost(frames, [Box(*np.multiply(box, zoom))])

    ultra_hd = np.asarray(cv2.resize(images[0], _ULTRA_HD), np.uint8)
    corner = _ULTRA_HD[0] // 2, _ULTRA_HD[1] // 2
    costs = interleaved(
        {
            "4K": lambda: cost(_inset(images, repeat(ultra_hd), corner), [_moved(box, *corner)]),
            "plain": lambda: cost(images, [box]),
            "particles": lambda: cost(images, [box], {"particles.count": 10 * count}),
            "all tiles": lambda: cost(mosaic, tiles),
            "one tile": lambda: cost(mosaic, tiles[:1]),
            "30 px": lambda: with_target(30),
            "600 px": lambda: with_target(600),
            "30 px inset": lambda: with_target(30, _zoomed(images, 600 / box.h)),
        }
    )
    for what, limit, more, less in (
        ("A 4K frame against 320x240", 1.2, "4K", "plain"),
        ("A 600 px target against 30 px, in frames of one size", 2, "600 px", "30 px inset"),
        ("A 600 px target against 30 px, with the frames scaled too", 2, "600 px", "30 px"),
        (f"One of {len(tiles)} targets against one alone", 1, "all tiles", "one tile"),
        (f"{10 * count} particles against {count}", 10, "particles", "plain"),
    ):
        yield {"what": what, "larger": figure(costs[more]), "smaller": figure(costs[less])}
        yield Goal(what, costs[more] / costs[less], "×", at_most=limit)


def enlarged(setup: Setup) -> Measurements:
    """Accuracy on clips enlarged three times, where resampling could alias."""
    tracker, clips = (
        choose(setup.pipeline),
        find_clips(setup.clips) if setup.clips else [demo_clip(Scene(SMALL, setup.frames))],
    )
    auc = {zoom: summarise([follow(tracker, _enlarge(clip, zoom)) for clip in clips]).auc for zoom in (1, 3)}
    yield {"clips": str(len(clips)), "auc": figure(auc[1]), "auc enlarged 3×": figure(auc[3])}
    yield Goal("AUC lost on clips enlarged 3×", auc[1] - auc[3], "", at_most=0.02)


def endurance(setup: Setup) -> Measurements:
    """One tracker on the looping scene: its time and memory after a tenth of the frames, and after all."""
    tenth = round(setup.frames * _ENDURANCE / 10)
    # A new process, because here a leak could go unseen in memory that earlier sections have freed.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        marks = fresh.submit(_endure, setup.pipeline, (tenth, 10 * tenth)).result()
    for frames, (seconds, megabytes) in marks.items():
        yield {"frames": str(frames), "seconds": figure(seconds), "resident MB": f"{megabytes:.1f}"}
    (early_time, early_memory), (late_time, late_memory) = marks.values()
    yield Goal(f"{10 * tenth} frames against {tenth}", late_time / early_time, "×", at_most=10)
    yield Goal("Growth in memory between those two", late_memory - early_memory, " MB", at_most=5)


def _endure(pipeline: str, counts: Sequence[int]) -> dict[int, tuple[float, float]]:
    """The seconds and the resident megabytes after each count of frames."""
    scene = Scene(SMALL)
    images, tracker = cycle(list(scene)), MultiTracker(pipeline)
    tracker.update(next(images), add=[scene.box(0)])
    marks, start = {}, perf_counter()
    for done, frames in pairwise([0, *counts]):
        for image in islice(images, frames - done):
            tracker.update(image)
        marks[frames] = perf_counter() - start, psutil.Process().memory_info().rss / 1e6
    return marks


def _moved(box: Box, across: float, down: float) -> Box:
    return box._replace(x=box.x + across, y=box.y + down)


def _inset(images: Iterable[Bytes], backdrops: Iterable[Bytes], corner: tuple[int, int]) -> Iterator[Bytes]:
    """Paste each image, unscaled, into a larger backdrop with its top left at `corner`."""
    left, top = corner
    for image, frame in zip(images, backdrops, strict=False):
        frame[top : top + image.shape[0], left : left + image.shape[1]] = image
        yield frame


def _zoomed(images: Iterable[Bytes], zoom: float) -> Iterator[Bytes]:
    return (np.asarray(cv2.resize(image, None, fx=zoom, fy=zoom)) for image in images)


def _enlarge(clip: Clip, zoom: int) -> Clip:
    """The frames of the returned clip can be read only once."""
    return Clip(clip.name, _zoomed(clip.images(), zoom), Truth(clip.truth.boxes * zoom, clip.truth.labelled))
