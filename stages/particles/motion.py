"""Where a target is expected, and where to look for it once it is lost."""

import math
from dataclasses import dataclass, field

import numpy as np

from haartrack.stages.kernels.lattice import BIN, CELL, WINDOW
from haartrack.stages.kernels.windows import window_affine
from haartrack.values import Box, Doubles
from haartrack.values.appearance import MARGIN, Belief, Pose

_AHEAD = 0.8  # the share of the velocity that is believed
_COAST = 2  # frames for which a lost target is taken to move on
_SEEN = 0.7 * WINDOW  # the side of the part of a window in which a whole target fits
_NEAR = 9  # tiles that count as the neighbourhood of the last place
_MOST_TILES = 128  # each way


@dataclass
class Motion:
    """A nearly constant velocity model of one target."""

    lattice: tuple[int, int]
    pose: Pose
    velocity: tuple[float, float] = (0.0, 0.0)  # pixels a usual frame interval
    lost_for: int = 0
    _tiles: Doubles = field(default_factory=lambda: np.empty((0, 2)))
    _elapsed: float = 1.0

    def affine(self, pose: Pose) -> Doubles:
        """The window in which a target of this pose fills its lattice."""
        return window_affine((pose.cx, pose.cy), self._stride(pose), (WINDOW, WINDOW), pose.angle)

    def observe(self, belief: Belief, inertia: float) -> None:
        pose, (vx, vy) = belief.pose, self.velocity
        if belief.box is None:
            self.lost_for += 1
            return
        if self.lost_for:
            self.velocity = (0.0, 0.0)
        else:
            dx, dy = (pose.cx - self.pose.cx) / self._elapsed, (pose.cy - self.pose.cy) / self._elapsed
            self.velocity = dx + inertia * (vx - dx), dy + inertia * (vy - dy)
        self.pose, self.lost_for = pose, 0

    def predict(self, elapsed: float, frame: Box) -> Pose:
        """The pose after `elapsed` usual intervals. A lost target coasts briefly, then waits."""
        self._elapsed = elapsed
        pose, (vx, vy) = self.pose, self.velocity
        ahead = _AHEAD * (elapsed + min(self.lost_for, _COAST))
        cx, cy = min(max(pose.cx + ahead * vx, 0), frame.w), min(max(pose.cy + ahead * vy, 0), frame.h)
        return Pose(cx, cy, pose.w, pose.h, pose.angle)

    def sweep(self, frame: Box, lead: Pose | None, random: np.random.Generator) -> list[Pose]:
        """Two more places for a lost target: one near the last, one from a tour of the whole frame.

        A `lead` takes the place of either, at random, so that a false one stops neither.
        """
        if self.lost_for == 1:
            self._tiles = self._tile(frame)
        near, far = self.lost_for % min(_NEAR, len(self._tiles)), (self.lost_for + _NEAR) % len(self._tiles)
        # It may come back larger, smaller or upright; the longer it is away, the more so.
        spread = min(0.05 + 0.005 * self.lost_for, 0.25)
        places = []
        for cx, cy in self._tiles[[near, far]].tolist():
            scale = math.exp(spread * random.normal())
            angle = self.pose.angle if random.random() < 0.5 else 0.0
            places.append(Pose(cx, cy, self.pose.w * scale, self.pose.h * scale, angle))
        if lead:
            places[random.integers(2)] = lead
        return places

    def _stride(self, pose: Pose) -> tuple[float, float]:
        rows, columns = self.lattice
        return MARGIN * pose.w / (columns * CELL * BIN), MARGIN * pose.h / (rows * CELL * BIN)

    def _tile(self, frame: Box) -> Doubles:
        """The centres of windows that together cover the frame, nearest first."""
        axes = []
        for side, stride in zip((frame.w, frame.h), self._stride(self.pose), strict=True):
            count = min(math.ceil(side / (_SEEN * stride)), _MOST_TILES)
            axes.append((np.arange(count) + 0.5) * side / count)
        centres = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        return centres[np.argsort(np.hypot(*(centres - self.pose[:2]).T), kind="stable")]
