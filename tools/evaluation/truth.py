"""Read ground truth in the formats of the public benchmarks."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from haartrack.errors import InputError
from haartrack.io.tables import Row, read_numbers, read_table
from haartrack.values import Bools, Doubles

_BOX = ("x", "y", "w", "h")
_CORNERS = ("x1", "y1", "x2", "y2")
_POLYGON = (*_CORNERS, "x3", "y3", "x4", "y4")
_HEADINGS = {"left": "x", "top": "y", "width": "w", "height": "h"}
# VOT's masks: the bounds, then run lengths. An empty mask has a width of 0.
_MASK = re.compile(rb"\bm(-?\d+),(-?\d+),(\d+),(\d+)")
# LaSOT and GOT-10k keep a box while the target is away, and flag those frames in files beside it.
_ABSENCE_FLAGS = ("full_occlusion.txt", "out_of_view.txt", "absence.label")


@dataclass(frozen=True)
class Truth:
    """Where the target is in each of N frames."""

    boxes: Doubles  # (N, 4): x, y, w, h in pixels from 0; NaN where it is absent or unlabelled
    labelled: Bools  # (N,); an unlabelled frame is left out of every metric

    @classmethod
    def of(cls, boxes: Doubles) -> Self:
        """Truth with every frame labelled."""
        return cls(boxes, np.ones(len(boxes), np.bool_))

    @property
    def present(self) -> Bools:
        return np.asarray(np.isfinite(self.boxes).all(axis=1))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, frames: slice) -> Self:
        return type(self)(self.boxes[frames], self.labelled[frames])


def read_truth(path: Path, *, corners: bool = False, origin: int = 0) -> Truth:
    """Read a row for each frame: x,y,w,h; or four corners or a VOT mask, whose bounding box is used.

    With `corners`, four numbers are the first and last pixel, x1,y1,x2,y2. Pixels count from `origin`.
    """
    if masks := _MASK.findall(text := path.read_bytes()):
        if len(masks) != len(text.split()):
            raise InputError(f"{path}: some of its rows are VOT masks and some are not")
        bounds = np.array(masks).astype(np.float64)
        return Truth.of(np.where(bounds[:, 2:].all(axis=1, keepdims=True), bounds, np.nan))
    columns = _CORNERS if corners else _BOX
    rows = read_table(path, columns, aliases=None if corners else _HEADINGS, bare={4: columns, 8: _POLYGON})
    boxes = np.array([_box(row) for row in rows]).reshape(-1, 4)
    flagged = _flagged(path.parent, len(boxes))
    labelled = boxes.any(axis=1) | flagged
    boxes[:, :2] -= origin
    boxes[flagged | np.isnan(boxes).any(axis=1) | (boxes[:, 2:] <= 0).any(axis=1)] = np.nan
    return Truth(boxes, labelled)


def _box(row: Row) -> Doubles:
    numbers = np.array([row.number(name) for name in (*_BOX, *_POLYGON) if name in row.cells])
    if np.isinf(numbers).any():
        raise row.error("a box must be finite; write nan where the target is absent")
    if "x" in row.cells or not numbers.any():
        return numbers[:4]
    points = numbers.reshape(-1, 2)
    if len(points) == 4:
        return np.concatenate([points.min(axis=0), np.ptp(points, axis=0)])
    if (points[1] < points[0]).any():
        raise row.error("the second corner comes before the first; if it is x,y,w,h, name it groundtruth.txt")
    return np.concatenate([points[0], points[1] - points[0] + 1])


def _flagged(folder: Path, count: int) -> Bools:
    absent = np.zeros(count, np.bool_)
    for path in filter(Path.is_file, map(folder.joinpath, _ABSENCE_FLAGS)):
        flags = np.array([flag for row in read_numbers(path) for flag in row.values], np.bool_)
        if len(flags) < count:
            raise InputError(f"{path}: it has {len(flags)} flags for {count} boxes")
        absent |= flags[:count]
    return absent
