"""Choose further windows: for a target that is lost or may have drifted, and for its look-alikes."""

import math
from dataclasses import dataclass, field

import numpy as np

from haartrack.stages.common.lattice import WINDOW, window_stride
from haartrack.stages.common.values import Belief, Pose
from haartrack.values import Box, Doubles

_SEEN = 0.7 * WINDOW  # the side of the part of a window in which a whole target fits
_NEAR = 9  # tiles that count as the neighbourhood of the last place
_MOST_TILES = 128  # each way
_LONG_TERM_EVERY = 2  # frames from one long-term window to the next
_LONG_DOUBT = 30  # frames, after which the target has more likely changed, and they come half as often
_NEIGHBOURS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))
_FIRST_SURVEYS = 16  # after these, surveys come half as often
_EVEN_STEPS = 0.7548776662, 0.5698402910  # multiples of these cover a square evenly


@dataclass
class Search:
    """Chooses up to three more windows a frame, so that a search has a bounded cost."""

    lattice: tuple[int, int]
    familiar: Pose  # the last one in which the target resembled its long-term template
    _surveys: int = 0
    _since_survey: int = 0
    _doubted_for: int = 0
    _tiles: Doubles = field(default_factory=lambda: np.empty((0, 2)))

    def sweep(self, belief: Belief, lost_for: int, frame: Box, random: np.random.Generator) -> list[Pose]:
        """Two places for a lost target: one near the last, one from a tour of the whole frame.

        A promising place replaces either, at random, so that a false one stops neither.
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
        if belief.hints.short_term:
            places[random.integers(2)] = belief.hints.short_term
        return places

    def survey(self, pose: Pose, frame: Box, every: int) -> list[Pose]:
        """Now and then, a place to look for look-alikes: round the target first, then also anywhere."""
        self._since_survey += 1
        if not every or self._since_survey < every * (1 if self._surveys < _FIRST_SURVEYS else 2):
            return []
        number, self._surveys, self._since_survey = self._surveys, self._surveys + 1, 0
        if number < len(_NEIGHBOURS) or number % 2:
            across, down = _NEIGHBOURS[
                (number if number < len(_NEIGHBOURS) else number // 2) % len(_NEIGHBOURS)
            ]
            stride_x, stride_y = window_stride(pose, self.lattice)
            cx, cy = pose.cx + across * _SEEN * stride_x, pose.cy + down * _SEEN * stride_y
        else:
            cx, cy = frame.w * (number * _EVEN_STEPS[0] % 1), frame.h * (number * _EVEN_STEPS[1] % 1)
        in_frame = -pose.w < cx < frame.w + pose.w and -pose.h < cy < frame.h + pose.h
        return [pose._replace(cx=cx, cy=cy)] if in_frame else []

    def observe(self, belief: Belief) -> None:
        if belief.long_term_trust > 0.7:
            self.familiar = belief.pose
        self._doubted_for = self._doubted_for + 1 if belief.hints.doubtful else 0

    def is_long_term_due(self, belief: Belief, step: int) -> bool:
        every = _LONG_TERM_EVERY * (2 if self._doubted_for >= _LONG_DOUBT else 1)
        return belief.hints.long_term is not None or (belief.hints.doubtful and step % every == 0)

    def long_term(self, belief: Belief, frame: Box, random: np.random.Generator) -> Pose:
        """Where to seek the long-term template: a promising place, or on the box, near it or anywhere."""
        if belief.hints.long_term:
            return belief.hints.long_term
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
