"""Localisation (section 3.1): score a grid of positions around the last one, and take the best response."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, ClassVar

import cv2
import numpy as np
from msgspec import Meta

from haartrack.jit import Floats1, Floats2, kernel
from haartrack.stage import NO_DELAY, ONE_STEP, DelayLimits
from haartrack.stages.papers.common.haar import SIDE
from haartrack.stages.papers.common.windows import Count, grey_windows, kept_in_frame
from haartrack.values import Box, Floats, Frame, Ints, Particles, PerTarget, Proposal, Scores, Track, Windows

SURROUND = SIDE // 2  # window pixels from the target to its furthest negative examples


@dataclass(frozen=True)
class SearchParams:
    count: Count = 2401  # 49 × 49; higher places the box more finely, down to one window pixel
    reach: Annotated[float, Meta(gt=0, le=1.5)] = 0.75  # the search radius, in sides of the box


@dataclass
class SearchRegion:
    """Put the particles on a grid around each target's last box. The box's size never changes."""

    delay_limits: ClassVar[DelayLimits] = {"tracks": ONE_STEP}

    params: SearchParams
    last: PerTarget[Box] = field(default_factory=dict, init=False)

    def step(self, frame: Frame, tracks: PerTarget[Track]) -> Proposal:
        given = {command.target: command.box for command in frame.commands}
        reach = math.ceil(self.params.reach * SIDE)
        offsets, margin = _grid(self.params.count, reach), reach + SURROUND
        proposal = Proposal({}, {})
        found = {target: track.box for target, track in tracks.items()}
        self.last = {
            target: given.get(target) or kept_in_frame(found.get(target) or self.last[target], frame)
            for target in frame.labels
        }
        for target, box in self.last.items():
            boxes = _boxes(offsets, *box.centre, box.w, box.h)
            proposal.particles[target] = Particles(boxes, np.zeros(len(boxes), np.int32))
            proposal.windows[target] = grey_windows(frame, box, (margin, margin), given=given.get(target))
        return proposal


@dataclass(frozen=True, slots=True)
class Response:
    """The strong classifier's highest response in the search region."""

    box: Box
    confidence: float  # the share of the votes; above a half, the classifier says "object"


@dataclass(frozen=True)
class ResponseParams:
    smoothing: Annotated[float, Meta(gt=0, le=12)] = 1.5  # in window pixels; higher ignores narrow peaks


@dataclass
class BestResponse:
    """Move each box to the maximum of its smoothed confidence map."""

    delay_limits: ClassVar[DelayLimits] = dict.fromkeys(("particles", "scores", "windows"), NO_DELAY)

    params: ResponseParams

    def step(
        self, particles: PerTarget[Particles], scores: PerTarget[Scores], windows: PerTarget[Windows]
    ) -> PerTarget[Response]:
        return {
            target: Response(cut.given, 1.0)
            if cut.given
            else self._best(particles[target], scores[target], cut)
            for target, cut in windows.items()
        }

    def _best(self, particles: Particles, scores: Scores, windows: Windows) -> Response:
        (across, _, left), (_, down, top) = windows.affines[0].tolist()
        if particles.boxes.shape != (len(scores.values), 4):
            raise ValueError("it needs one score for each particle")
        maps, places = _maps(
            particles.boxes, scores.values, left, top, across, down, *windows.pixels.shape[1:3]
        )
        # Normalised convolution: dividing by the blurred occupancy corrects for the grid's gaps and edges.
        confidence, occupancy = (
            cv2.GaussianBlur(one, (0, 0), self.params.smoothing).take(places) for one in maps
        )
        # The grid is ordered from its centre outwards, so a tie leaves the box where it was.
        best = int(np.round(confidence / occupancy, 5).argmax())
        x, y = particles.boxes[best, :2].tolist()
        return Response(Box.around(x, y, across * SIDE, down * SIDE), min(float(scores.values[best]), 1.0))


@kernel
def _boxes(offsets: Floats2, x: float, y: float, w: float, h: float) -> Floats:
    boxes = np.empty((len(offsets), 4), np.float32)
    for n in range(len(boxes)):
        boxes[n, 0], boxes[n, 1] = x + offsets[n, 0] * (w / SIDE), y + offsets[n, 1] * (h / SIDE)
        boxes[n, 2], boxes[n, 3] = w, h
    return boxes


@kernel
def _maps(
    boxes: Floats2,
    scores: Floats1,
    left: float,
    top: float,
    across: float,
    down: float,
    height: int,
    width: int,
) -> tuple[Floats, Ints]:
    """A score map, an occupancy map (1 where a particle lies), and each particle's flat index into them."""
    columns, rows = np.empty(len(boxes), np.int32), np.empty(len(boxes), np.int32)
    for n in range(len(boxes)):
        columns[n] = min(max(round((boxes[n, 0] - left) / across), 0), width)
        rows[n] = min(max(round((boxes[n, 1] - top) / down), 0), height)
    first_column, first_row = min(columns), min(rows)
    width, height = int(max(columns) - first_column) + 1, int(max(rows) - first_row) + 1
    maps, places = np.zeros((2, height * width), np.float32), np.empty(len(boxes), np.int32)
    for n in range(len(boxes)):
        places[n] = place = (rows[n] - first_row) * width + columns[n] - first_column
        maps[0, place], maps[1, place] = scores[n], 1
    return maps.reshape(2, height, width), places


@lru_cache(maxsize=4)
def _grid(count: int, reach: int) -> Floats:
    """(count, 2): integer offsets on a near-uniform grid from −`reach` to `reach`, nearest first."""
    half = math.ceil((math.sqrt(count) - 1) / 2)
    steps = np.rint(np.arange(-half, half + 1) * reach / max(half, 1)).astype(np.float32)
    offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    return offsets[np.argsort(np.hypot(*offsets.T), kind="stable")[:count]]
