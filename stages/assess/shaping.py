"""Let a box follow its target's size, aspect and angle without drifting."""

import math
from dataclasses import dataclass

from haartrack.stages.assess.alignment import Fit
from haartrack.values import Box
from haartrack.values.appearance import Pose

_SMALLEST = 6.0  # pixels on a side, below which a box stops shrinking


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
        grow = _limit(gain * (0.85 * agreed + 0.05 * mean), 0.08)
        stretch = _limit(0.08 * gain * (fit.wider - fit.taller), 0.007)
        if crowded:
            grow, stretch = min(grow, grow / 2), 0.0
        stretch -= 0.03 * math.log(w / h * first.h / first.w)
        right, down = 0.5 * gain * fit.right * w, 0.5 * gain * fit.down * h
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
        self.spin += 0.3 * (turned - self.spin)

    def _turn(self, pose: Pose, measured: float, gain: float) -> float:
        """A spin is carried forward, and only a box that has stopped spinning tends back upright.

        A large turn is always measured too small, since the background in the box does not turn. And a long,
        thin target, such as a person, more often leans than turns.
        """
        gain *= (0.45 + 25 * min(abs(measured), 0.05)) * min(pose.w / pose.h, pose.h / pose.w) ** 2
        upright = 0.03 * math.exp(-30 * abs(self.spin)) * math.sin(pose.angle)
        return _limit(gain * measured, 0.15) + 0.65 * self.spin - upright


def nudge(pose: Pose, fit: Fit) -> Pose:
    """A whole step in size and angle, for a pose that was only guessed."""
    scale = math.exp(_limit(0.6 * (fit.wider + fit.taller), 0.15))
    return Pose(pose.cx, pose.cy, pose.w * scale, pose.h * scale, pose.angle + _limit(fit.turned, 0.15))


def _limit(value: float, bound: float) -> float:
    return bound if value > bound else -bound if value < -bound else value
