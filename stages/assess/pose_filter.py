"""Let the template's box follow its target's size, aspect and angle without drifting."""

import math

from haartrack.stages.assess.alignment import Fit
from haartrack.stages.assess.params import PoseParams
from haartrack.stages.common.values import Pose
from haartrack.values import Box

_SMALLEST = 6.0  # pixels on a side, below which a box stops shrinking
# The most that one frame may change, in log size or in radians.
_MOST_GROWTH, _MOST_STRETCH, _MOST_TURN, _MOST_SNAPPED = 0.08, 0.007, 0.15, 0.15
_GROW_MEAN = 0.05  # the share that is taken of the mean change of size, whether or not both sides agree
_LARGE_TURN, _LARGE_TURN_GAIN = 0.05, 25  # up to this many radians, a turn's gain grows with it
_SPIN_RATE, _SPIN_KEPT = 0.3, 0.65  # the newest turn's share in the spin, and the share that is carried on
_FAST_SPIN = 1 / 30  # radians a frame, above which the box is no longer drawn upright
_ASPECT_FOLLOWS = 0.5  # the share of the outline's change of aspect that the preferred aspect takes


class PoseFilter:
    def __init__(self, params: PoseParams, first: Pose) -> None:
        self._params = params
        self._smallest = min(first.w, _SMALLEST), min(first.h, _SMALLEST)
        self._log_aspect = math.log(first.w / first.h)  # the preferred one
        self._spin = 0.0  # radians a frame

    def aligned(
        self, pose: Pose, fit: Fit, correlation: float, frame: Box, crowded: bool, mask_trust: float
    ) -> Pose:
        """Take part of an alignment's step, and less the worse the template matches.

        Size follows mostly what width and height agree on, and aspect moves slowly: a limb or a passer-by
        changes one side far more often than the target does. A box that another touches is slow to grow.
        """
        params, (cx, cy, w, h, angle), gain = self._params, pose, max(correlation, 0.0) + 0.1
        agreed, mean = sorted((fit.wider, fit.taller, 0.0))[1], (fit.wider + fit.taller) / 2
        grow = _limit(gain * (params.grow * agreed + _GROW_MEAN * mean), _MOST_GROWTH)
        stretch = _limit(params.stretch * gain * (fit.wider - fit.taller), _MOST_STRETCH)
        grow *= 1 - mask_trust**2  # a template that holds only a part of the target would resist the outline
        if crowded:
            grow, stretch = min(grow, grow / 2), 0.0
        stretch -= params.restoring * (math.log(w / h) - self._log_aspect)
        right, down = params.move * gain * fit.right * w, params.move * gain * fit.down * h
        cos, sin = math.cos(angle), math.sin(angle)
        sides = self._resized(pose, grow + stretch, grow - stretch, frame)
        turned = self._turn(pose, fit.turned, gain)
        return Pose(cx + cos * right - sin * down, cy + sin * right + cos * down, *sides, angle + turned)

    def fed_back(self, pose: Pose, wider: float, taller: float, frame: Box) -> Pose:
        """Apply the outline's change of log width and log height, which are along the frame's axes."""
        upright = math.cos(pose.angle) ** 2
        along, across = taller + upright * (wider - taller), wider + upright * (taller - wider)
        self._log_aspect += _ASPECT_FOLLOWS * (along - across)
        return Pose(pose.cx, pose.cy, *self._resized(pose, along, across, frame), pose.angle)

    def note_turn(self, turned: float) -> None:
        """Take note of how far the box has turned since the last frame."""
        self._spin += _SPIN_RATE * (turned - self._spin)

    def _resized(self, pose: Pose, wider: float, taller: float, frame: Box) -> tuple[float, float]:
        return (
            min(max(pose.w * math.exp(wider), self._smallest[0]), 2 * frame.w),
            min(max(pose.h * math.exp(taller), self._smallest[1]), 2 * frame.h),
        )

    def _turn(self, pose: Pose, measured: float, gain: float) -> float:
        """A spin is carried forward, and only a box that has stopped spinning tends back upright.

        A large turn is always measured too small, since the background in the box does not turn. And a long,
        thin target, such as a person, more often leans than turns.
        """
        squareness = min(pose.w / pose.h, pose.h / pose.w)
        gain *= (self._params.turn + _LARGE_TURN_GAIN * min(abs(measured), _LARGE_TURN)) * squareness**2
        upright = self._params.restoring * math.exp(-abs(self._spin) / _FAST_SPIN) * math.sin(pose.angle)
        return _limit(gain * measured, _MOST_TURN) + _SPIN_KEPT * self._spin - upright


def snapped(pose: Pose, fit: Fit) -> Pose:
    """Apply an alignment's change of size and angle undamped, since a re-detected pose is coarse."""
    scale = math.exp(_limit(0.6 * (fit.wider + fit.taller), _MOST_SNAPPED))
    return Pose(pose.cx, pose.cy, pose.w * scale, pose.h * scale, pose.angle + _limit(fit.turned, _MOST_TURN))


def _limit(value: float, bound: float) -> float:
    return bound if value > bound else -bound if value < -bound else value
