"""`supervision.Detections` in and out."""

import numpy as np
from supervision import Detections
from supervision.config import CLASS_NAME_DATA_FIELD

from haartrack.api.tracker import MultiTracker
from haartrack.graph.plan import GraphName, Settings
from haartrack.values import Box, Bytes, Command, PerTarget, Track

# The id of every detection that a tracker has not confirmed yet. Such an object comes again in the next
# frames, so starting a target for it would start several.
_PENDING = -1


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

    def __init__(self, pipeline: GraphName = "default", seed: int = 0, settings: Settings = None) -> None:
        self._tracker = MultiTracker(pipeline, seed, settings)
        self._classes: PerTarget[int] = {}
        self._names: PerTarget[str] = {}

    def update(self, image: Bytes, detections: Detections | None = None) -> Detections:
        """Find every target in the next frame.

        A detection with a `tracker_id` corrects that target, or starts it. One without starts a new target.
        One that is pending, or whose box cannot be followed, is skipped.
        """
        given = Detections.empty() if detections is None else detections
        boxes, rows = to_boxes(given), _rows_to_apply(given)
        ids = [None] * len(given) if given.tracker_id is None else given.tracker_id.astype(int).tolist()
        commands = [Command(boxes[row], ids[row]) for row in rows]
        tracks, targets = self._tracker.update_skipping_refused(image, commands)
        for row, target in zip(rows, targets, strict=True):
            if target is not None:
                self._keep_class(target, given, row)
        found = to_detections(tracks, self._classes)
        if self._names:
            names = [self._names.get(target, "") for target, track in sorted(tracks.items()) if track.box]
            found.data[CLASS_NAME_DATA_FIELD] = np.array(names, str)
        return found

    def _keep_class(self, target: int, detections: Detections, row: int) -> None:
        if detections.class_id is not None:
            class_id = int(detections.class_id[row])
            if target in self._names and self._classes.get(target, class_id) != class_id:
                self._names[target] = ""  # the name belonged to the old class
            self._classes[target] = class_id
        if CLASS_NAME_DATA_FIELD in detections.data:
            self._names[target] = str(detections.data[CLASS_NAME_DATA_FIELD][row])


def _rows_to_apply(detections: Detections) -> list[int]:
    """The last box for an id is the one that holds, so the most confident detections come last."""
    if detections.tracker_id is None:
        return list(range(len(detections)))
    rows = np.flatnonzero(detections.tracker_id != _PENDING)
    if detections.confidence is not None:
        rows = rows[np.argsort(np.nan_to_num(detections.confidence[rows]), kind="stable")]
    return [int(row) for row in rows]
