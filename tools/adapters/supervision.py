"""`supervision.Detections` in and out."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from supervision import Detections
from supervision.config import CLASS_NAME_DATA_FIELD

from haartrack.tracker import MultiTracker
from haartrack.values import Box, Bytes, PerTarget, Track


def to_boxes(detections: Detections) -> list[Box]:
    """Each detection as x, y, w, h."""
    return [
        Box(left, top, right - left, bottom - top) for left, top, right, bottom in detections.xyxy.tolist()
    ]


def to_detections(tracks: PerTarget[Track], classes: PerTarget[int] | None = None) -> Detections:
    """The targets that are not lost. Annotators need a class, so without `classes` each has class 0."""
    boxes = {target: track.box for target, track in sorted(tracks.items()) if track.box}
    return Detections(
        xyxy=np.array([(x, y, x + w, y + h) for x, y, w, h in boxes.values()], np.float32).reshape(-1, 4),
        confidence=np.array([tracks[target].score for target in boxes], np.float32),
        class_id=np.array([(classes or {}).get(target, 0) for target in boxes], int),
        tracker_id=np.array(list(boxes), int),
        data={"state": np.array([str(tracks[target].state) for target in boxes], str)},
    )


class DetectionsTracker:
    """Follow what a detector found, keeping each target's class. Takes `haartrack.Tracker`'s arguments."""

    def __init__(
        self,
        pipeline: str | os.PathLike[str] = "default",
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self._tracker = MultiTracker(pipeline, seed, settings)
        self._classes: PerTarget[int] = {}
        self._names: PerTarget[str] = {}

    def update(self, image: Bytes, detections: Detections | None = None) -> Detections:
        """Find every target in the next frame.

        A detection with a `tracker_id` corrects that target, or starts it. One without starts a new target.
        """
        given = Detections.empty() if detections is None else detections
        boxes = to_boxes(given)
        if given.tracker_id is None:
            tracks = self._tracker.update(image, add=boxes)
            targets = sorted(tracks.keys() - self._classes.keys())
        else:
            targets = given.tracker_id.tolist()
            tracks = self._tracker.update(image, correct=dict(zip(targets, boxes, strict=True)))
        self._classes = {target: self._classes.get(target, 0) for target in tracks}
        if given.class_id is not None:
            self._classes.update(zip(targets, given.class_id.tolist(), strict=True))
        if CLASS_NAME_DATA_FIELD in given.data:
            self._names.update(zip(targets, map(str, given.data[CLASS_NAME_DATA_FIELD]), strict=True))
        found = to_detections(tracks, self._classes)
        if self._names:
            names = [self._names.get(target, "") for target, track in sorted(tracks.items()) if track.box]
            found.data[CLASS_NAME_DATA_FIELD] = np.array(names, str)
        return found
