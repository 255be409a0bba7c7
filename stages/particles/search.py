"""Where else to look for a target that is lost, or that may have been mistaken."""

import math
from dataclasses import dataclass, field

import numpy as np

from haartrack.stages.common.lattice import WINDOW, window_stride
from haartrack.stages.common.values import Belief, Pose
from haartrack.values import Box, Doubles

_SEEN = 0.7 * WINDOW  # the side of the part of a window in which a whole target fits
_NEAR = 9  # tiles that count as the neighbourhood of the last place
_MOST_TILES = 128  # each way
_SCOUT_EVERY = 2  # frames
_LONG_DOUBT = 30  # frames, after which the target has more likely changed, and the scout goes half as often


@dataclass
class Search:
    """Chooses up to three more windows a frame, so that a search has a bounded cost."""

    lattice: tuple[int, int]
    familiar: Pose  # the last one in which the target had its lasting look
    _doubted_for: int = 0
    _tiles: Doubles = field(default_factory=lambda: np.empty((0, 2)))

    def sweep(self, belief: Belief, lost_for: int, frame: Box, random: np.random.Generator) -> list[Pose]:
        """Two places for a lost target: one near the last, one from a tour of the whole frame.

        A lead takes the place of either, at random, so that a false one stops neither.
        """
        last = belief.pose
        if lost_for == 1:
            self._tiles = self._tile(last, frame)
        near, far = lost_for % min(_NEAR, len(self._tiles)), (lost_for + _NEAR) % len(self._tiles)
        # It may come back larger, smaller or upright; the longer it is away, the more so.
        spread = min(0.05 + 0.005 * lost_for, 0.25)
        places = []
        for cx, cy in self._tiles[[near, far]].tolist():
            scale = math.exp(spread * random.normal())
            angle = last.angle if random.random() < 0.5 else 0.0
            places.append(Pose(cx, cy, last.w * scale, last.h * scale, angle))
        if belief.leads.recent:
            places[random.integers(2)] = belief.leads.recent
        return places

    def observe(self, belief: Belief) -> None:
        if belief.familiarity > 0.7:
            self.familiar = belief.pose
        self._doubted_for = self._doubted_for + 1 if belief.leads.doubtful else 0

    def wants_scout(self, belief: Belief, step: int) -> bool:
        every = _SCOUT_EVERY * (2 if self._doubted_for >= _LONG_DOUBT else 1)
        return belief.leads.lasting is not None or (belief.leads.doubtful and step % every == 0)

    def scout(self, belief: Belief, frame: Box, random: np.random.Generator) -> Pose:
        """A place to seek the lasting look: the lead, or else where the box is, near it or anywhere."""
        if belief.leads.lasting:
            return belief.leads.lasting
        (cx, cy, w, h, _), familiar = belief.pose, self.familiar
        # The box's own size may be the mistake, or the target may have changed size since.
        scale = math.exp(0.15 * random.normal())
        if random.random() < 0.3:
            scale *= math.sqrt(w * h / (familiar.w * familiar.h)) * math.exp(0.3 * random.normal())
        reach = (0, 3.5 * scale * math.sqrt(familiar.w * familiar.h), math.inf)[random.integers(3)]
        cx, cy = (
            random.uniform(min(max(at - reach, 0), side), min(max(at + reach, 0), side))
            for at, side in ((cx, frame.w), (cy, frame.h))
        )
        return Pose(cx, cy, familiar.w * scale, familiar.h * scale)

    def _tile(self, last: Pose, frame: Box) -> Doubles:
        """The centres of windows that together cover the frame, nearest first."""
        axes = []
        for side, stride in zip((frame.w, frame.h), window_stride(last, self.lattice), strict=True):
            count = min(math.ceil(side / (_SEEN * stride)), _MOST_TILES)
            axes.append((np.arange(count) + 0.5) * side / count)
        centres = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
        return centres[np.argsort(np.hypot(*(centres - last[:2]).T), kind="stable")]
