"""Where a target is expected."""

from dataclasses import dataclass

from haartrack.stages.common.values import Belief, Pose
from haartrack.values import Box

_AHEAD = 0.7  # the share of the velocity that is believed
_COAST = 3  # frames for which a lost target is taken to move on


@dataclass
class Motion:
    """A nearly constant velocity model of one target."""

    pose: Pose
    velocity: tuple[float, float] = (0.0, 0.0)  # pixels a usual frame interval
    lost_for: int = 0
    _elapsed: float = 1.0

    def observe(self, belief: Belief, inertia: float) -> None:
        pose, (vx, vy) = belief.pose, self.velocity
        if belief.box is None:
            self.lost_for += 1
            return
        if belief.redetected or self.lost_for > _COAST:
            self.velocity = (0.0, 0.0)
        elif self._elapsed and not self.lost_for:
            dx, dy = (pose.cx - self.pose.cx) / self._elapsed, (pose.cy - self.pose.cy) / self._elapsed
            self.velocity = dx + inertia * (vx - dx), dy + inertia * (vy - dy)
        self.pose, self.lost_for = pose, 0

    def predict(self, elapsed: float, frame: Box) -> Pose:
        """The pose after `elapsed` usual intervals. A lost target coasts briefly, then waits."""
        self._elapsed = elapsed
        (cx, cy, w, h, angle), (vx, vy) = self.pose, self.velocity
        ahead = _AHEAD * (elapsed + min(self.lost_for, _COAST))
        return Pose(min(max(cx + ahead * vx, 0), frame.w), min(max(cy + ahead * vy, 0), frame.h), w, h, angle)
