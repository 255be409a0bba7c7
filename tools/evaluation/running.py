"""One-pass evaluation: a tracker gets the first box and is never reset."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from time import perf_counter

import cv2
import numpy as np

from haartrack.errors import HaartrackError, InputError
from haartrack.tools.evaluation.clips import Clip
from haartrack.tools.evaluation.metrics import Run
from haartrack.tools.evaluation.trackers import TrackerFactory

log = logging.getLogger(__name__)

WARM_UP_FRAMES = 3


@dataclass
class Results:
    """One tracker's runs: by the clip's name, one for each seed."""

    name: str
    by_clip: dict[str, list[Run]] = field(default_factory=dict)

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.by_clip.values() for run in runs]


def follow(factory: TrackerFactory, clip: Clip, seed: int = 0) -> Run:
    """Track one clip, timing `update` alone. A frame on which the tracker raises counts as lost."""
    tracker, images = factory.make(seed), clip.images()
    boxes, claimed, scores, seconds = [clip.truth.boxes[0]], [True], [math.nan], []
    error = None
    first = next(images, None)
    try:
        tracker.init(first, tuple(round(number) for number in boxes[0]))
    except (cv2.error, HaartrackError) as raised:
        error = str(raised).strip()
    started = error is None
    for image in images:
        found, start = False, perf_counter()
        try:
            if started:
                found, box = tracker.update(image)
        except (cv2.error, HaartrackError) as raised:
            error = error or str(raised).strip()
        seconds.append(perf_counter() - start)
        boxes.append(np.array(box, np.float64) if found else boxes[-1])
        claimed.append(bool(found))
        scores.append(tracker.getTrackingScore() if found and factory.scored else math.nan)
    if not seconds:
        raise InputError(f"{clip.name} has fewer than two frames")
    truth = clip.truth[: len(boxes)]
    return Run(truth, np.array(boxes), np.array(claimed), np.array(scores), np.array(seconds), error)


def evaluate(
    factories: Sequence[TrackerFactory], clips: Sequence[Clip], seeds: Sequence[int] = (0,)
) -> Iterator[list[Results]]:
    """Run every tracker on every clip, and yield all the results so far after each clip.

    All trackers run on one clip before the next, so that a change in the machine's load affects them equally.
    """
    results = [Results(factory.name) for factory in factories]
    for factory in factories:
        follow(factory, clips[0].cut(WARM_UP_FRAMES))
    for clip in clips:
        passes = [[follow(one, clip, seed) for seed in (seeds if one.seeded else (0,))] for one in factories]
        for result, runs in zip(results, passes, strict=True):
            result.by_clip[clip.name] = runs
            if error := next((run.error for run in runs if run.error), None):
                log.warning("%s failed on %s, and counts as lost there: %s", result.name, clip.name, error)
        if (frames := len(passes[0][0].truth)) < len(clip.truth):
            log.warning("%s: the video ends after %d of %d rows", clip.name, frames, len(clip.truth))
        yield results
