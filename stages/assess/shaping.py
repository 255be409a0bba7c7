"""Let a box follow its target's size, aspect and angle without drifting."""

import math
from dataclasses import dataclass

from haartrack.stages.assess.alignment import Fit
from haartrack.stages.common.values import Pose
from haartrack.values import Box

_SMALLEST = 6.0  # pixels on a side, below which a box stops shrinking
# The shares of a fit's step that are taken, and the most that one frame may change.
_MOVE = 0.5
_GROW_AGREED, _GROW_MEAN, _MOST_GROWTH = 0.85, 0.05, 0.08  # in log size
_STRETCH, _MOST_STRETCH = 0.08, 0.007
_TURN, _TURN_BOOST, _LARGE_TURN, _MOST_TURN = 0.45, 25, 0.05, 0.15  # in radians
_GUESS, _MOST_GUESSED = 0.6, 0.15
_PULL = 0.03  # a frame, back to the first aspect and to upright
_SPIN_RATE, _SPIN_KEPT, _SPIN_FREES = 0.3, 0.65, 30


@dataclass
class Shaper:
    first: Pose
    spin: float = 0.0  # radians a frame

    def reshape(self, pose: Pose, fit: Fit, likeness: float, frame: Box, crowded: bool) -> Pose:
        """Take part of a fit's step, less the worse the match. Aspect tends back to the first pose's.

        Size follows mostly what width and height agree on, and aspect moves slowly: a limb or a passer-by
        changes one side far more often than the target does. A box that another touches is slow to grow.
        """
        first, (cx, cy, w, h, angle), gain = self.first, pose, max(likeness, 0.0) + 0.1
        agreed, mean = sorted((fit.wider, fit.taller, 0.0))[1], (fit.wider + fit.taller) / 2
        grow = _limit(gain * (_GROW_AGREED * agreed + _GROW_MEAN * mean), _MOST_GROWTH)
        stretch = _limit(_STRETCH * gain * (fit.wider - fit.taller), _MOST_STRETCH)
        if crowded:
            grow, stretch = min(grow, grow / 2), 0.0
        stretch -= _PULL * math.log(w / h * first.h / first.w)
        right, down = _MOVE * gain * fit.right * w, _MOVE * gain * fit.down * h
        cos, sin = math.cos(angle), math.sin(angle)
        return Pose(
            cx + cos * right - sin * down,
            cy + sin * right + cos * down,
            min(max(w * math.exp(grow + stretch), min(first.w, _SMALLEST)), 2 * frame.w),
            min(max(h * math.exp(grow - stretch), min(first.h, _SMALLEST)), 2 * frame.h),
            angle + self._turn(pose, fit.turned, gain),
        )

    def accept(self, turned: float) -> None:
        """Take note of how far the box has turned since the last frame."""
        self.spin += _SPIN_RATE * (turned - self.spin)

    def _turn(self, pose: Pose, measured: float, gain: float) -> float:
        """A spin is carried forward, and only a box that has stopped spinning tends back upright.

        A large turn is always measured too small, since the background in the box does not turn. And a long,
        thin target, such as a person, more often leans than turns.
        """
        squareness = min(pose.w / pose.h, pose.h / pose.w)
        gain *= (_TURN + _TURN_BOOST * min(abs(measured), _LARGE_TURN)) * squareness**2
        upright = _PULL * math.exp(-_SPIN_FREES * abs(self.spin)) * math.sin(pose.angle)
        return _limit(gain * measured, _MOST_TURN) + _SPIN_KEPT * self.spin - upright


def nudge(pose: Pose, fit: Fit) -> Pose:
    """A whole step in size and angle, for a pose that was only guessed."""
    scale = math.exp(_limit(_GUESS * (fit.wider + fit.taller), _MOST_GUESSED))
    return Pose(pose.cx, pose.cy, pose.w * scale, pose.h * scale, pose.angle + _limit(fit.turned, _MOST_TURN))


def _limit(value: float, bound: float) -> float:
    return bound if value > bound else -bound if value < -bound else value
