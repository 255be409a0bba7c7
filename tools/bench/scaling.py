"""How an update's cost grows with the frame, the target, the targets, the particles and the run."""

import multiprocessing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import cycle, islice, pairwise, repeat
from time import perf_counter
from typing import Any

import cv2
import numpy as np
import psutil

from haartrack.api.tracker import MultiTracker
from haartrack.graph import load_graph
from haartrack.tools.bench.findings import Findings, Goal, figure
from haartrack.tools.bench.setup import SMALL, Setup
from haartrack.tools.bench.turns import in_turns
from haartrack.tools.evaluation import Clip, Truth, choose, find_clips, follow, summarise
from haartrack.tools.scene import LAP, Scene
from haartrack.values import Box, Bytes, Doubles

_IN_VIEW = LAP // 2  # frames before the cloud: searching for a lost target would blur a comparison
_ULTRA_HD = (3840, 2160)
_TILES = (5, 4)
_ENDURANCE = 50_000 / LAP  # frames, for each of `Setup.frames`
_FLAT_MB = 5


def scaling(setup: Setup) -> Findings:
    """Pairs of runs on the scene that differ in one thing, in ms an update and target."""
    scene = Scene(SMALL, min(setup.frames, _IN_VIEW))
    images, box = list(scene), scene.box(0)
    count = load_graph(setup.pipeline).nodes["particles"].params.count
    mosaic = [np.tile(image, (*_TILES[::-1], 1)) for image in images]
    tiles = [_moved(box, across * SMALL[0], down * SMALL[1]) for across, down in np.ndindex(_TILES)]

    def cost(
        images: Iterable[Bytes], boxes: Sequence[Box], settings: Mapping[str, Any] | None = None
    ) -> float:
        return float(1e3 * _updates(setup.pipeline, images, boxes, settings).mean() / len(boxes))

    def with_target(pixels: int, backdrops: Iterable[Bytes] | None = None) -> float:
        zoom = pixels / box.h
        zoomed = _Zoomed(images, zoom)
        return cost(
            _inset(zoomed, backdrops, (0, 0)) if backdrops else zoomed, [Box(*np.multiply(box, zoom))]
        )

    ultra_hd = np.asarray(cv2.resize(images[0], _ULTRA_HD), np.uint8)
    corner = _ULTRA_HD[0] // 2, _ULTRA_HD[1] // 2
    costs = in_turns(
        {
            "4K": lambda: cost(_inset(images, repeat(ultra_hd), corner), [_moved(box, *corner)]),
            "plain": lambda: cost(images, [box]),
            "particles": lambda: cost(images, [box], {"particles.count": 10 * count}),
            "all tiles": lambda: cost(mosaic, tiles),
            "one tile": lambda: cost(mosaic, tiles[:1]),
            "30 px": lambda: with_target(30),
            "600 px": lambda: with_target(600),
            "30 px inset": lambda: with_target(30, _Zoomed(images, 600 / box.h)),
        }
    )
    for what, limit, more, less in (
        ("A 4K frame against 320x240", 1.2, "4K", "plain"),
        ("A 600 px target against 30 px, in frames of one size", 2, "600 px", "30 px inset"),
        ("The same, in frames 20 times as wide as the other's", 2, "600 px", "30 px"),
        (f"One of {len(tiles)} targets against one alone", 1, "all tiles", "one tile"),
        (f"{10 * count} particles against {count}", 10, "particles", "plain"),
    ):
        yield {"what": what, "larger": figure(costs[more]), "smaller": figure(costs[less])}
        yield Goal(what, costs[more] / costs[less], "×", at_most=limit)


def enlarged(setup: Setup) -> Findings:
    """Accuracy on clips enlarged three times, where resampling could alias."""
    entrant, clips = choose(setup.pipeline), find_clips(setup.clips or setup.labelled)
    auc = {zoom: summarise([follow(entrant, _enlarge(clip, zoom)) for clip in clips]).auc for zoom in (1, 3)}
    yield {"clips": str(len(clips)), "auc": figure(auc[1]), "auc enlarged 3×": figure(auc[3])}
    yield Goal("AUC lost on clips enlarged 3×", auc[1] - auc[3], "", at_most=0.02)


def endurance(setup: Setup) -> Findings:
    """One tracker over lap after lap of the scene, after a tenth of the frames and after all."""
    tenth = round(setup.frames * _ENDURANCE / 10)
    # In this process, a leak could hide in the memory that other sections have freed.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        marks = fresh.submit(_endure, setup.pipeline, (tenth, 10 * tenth)).result()
    for frames, (seconds, megabytes) in marks.items():
        yield {"frames": str(frames), "seconds": figure(seconds), "resident MB": f"{megabytes:.1f}"}
    (early_time, early_memory), (late_time, late_memory) = marks.values()
    yield Goal(f"{10 * tenth} frames against {tenth}", late_time / early_time, "×", at_most=10)
    yield Goal("Memory gained between those", late_memory - early_memory, " MB", at_most=_FLAT_MB)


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


def _updates(
    pipeline: str, images: Iterable[Bytes], boxes: Sequence[Box], settings: Mapping[str, Any] | None
) -> Doubles:
    """The seconds of each update after the one that starts the targets."""
    tracker, seconds = MultiTracker(pipeline, settings=settings), []
    for index, image in enumerate(images):
        start = perf_counter()
        tracker.update(image, add=() if index else boxes)
        seconds.append(perf_counter() - start)
    return np.array(seconds[1:])


def _moved(box: Box, across: float, down: float) -> Box:
    return box._replace(x=box.x + across, y=box.y + down)


def _inset(images: Iterable[Bytes], backdrops: Iterable[Bytes], corner: tuple[int, int]) -> Iterator[Bytes]:
    """Each picture at its own size in a larger frame."""
    left, top = corner
    for image, frame in zip(images, backdrops, strict=False):
        frame[top : top + image.shape[0], left : left + image.shape[1]] = image
        yield frame


@dataclass(frozen=True)
class _Zoomed:
    images: Iterable[Bytes]
    zoom: float

    def __iter__(self) -> Iterator[Bytes]:
        return (np.asarray(cv2.resize(image, None, fx=self.zoom, fy=self.zoom)) for image in self.images)


def _enlarge(clip: Clip, zoom: int) -> Clip:
    """It can be gone over only once."""
    return Clip(clip.name, _Zoomed(clip.images(), zoom), Truth(clip.truth.boxes * zoom, clip.truth.labelled))
