"""Decide when a match of the long-term template elsewhere outweighs the box that is being followed.

The short-term template learns whatever the box holds, so it cannot tell that the box has drifted.
"""

from dataclasses import dataclass

from haartrack.stages.assess.params import RedetectorParams
from haartrack.stages.common.values import Pose

_NEARLY = 0.1  # a detection that falls short by less gets another look, since its size may be wrong
_MOST_LOOKS = 3  # at one such detection
_WHILE_LOST = 0.3  # a lost target's frames count as this likeness, so that not just any detection beats it
_RECENT_RATE, _USUAL_RATE = 0.06, 0.02
_SAME_PLACE = 0.3  # the overlap of two detections


@dataclass
class Redetector:
    """Each likeness is to the long-term template."""

    params: RedetectorParams
    promising: Pose | None = None  # where to look again
    _now: float = 1.0  # the box's likeness in this frame
    _recent: float = 1.0  # and of late
    _usual: float = 0.0  # and while it was recognisable
    _support: float = 0.0
    _looks: int = 0

    @property
    def doubtful(self) -> bool:
        return max(self._recent, self._now) < self.params.doubt

    def observe(self, likeness: float) -> None:
        """Take note of the box's likeness in each frame, which is 0 while the target is lost."""
        self._now = likeness
        self._recent += _RECENT_RATE * (max(likeness, _WHILE_LOST) - self._recent)
        if likeness > self.params.doubt:
            self._usual += (_USUAL_RATE if self._usual else 1) * (likeness - self._usual)

    def is_convinced(self, pose: Pose | None, likeness: float, near: bool) -> bool:
        """Weigh a detection. It has no pose if it is the box itself, or belongs to another object."""
        params = self.params
        least = max(params.least, params.of_usual * self._usual) - params.near * near
        gain = likeness - max(least, self._recent + params.margin, self._now + params.margin)
        if pose and self.promising and self.promising.box.overlap(pose.box) > _SAME_PLACE:
            self._looks, self._support = self._looks + 1, max(self._support + gain, 0)
        else:
            self._looks, self._support = 0, max(gain, 0)
        self.promising = pose if gain > (-_NEARLY if self._looks < _MOST_LOOKS else 0) else None
        if self.promising and self._looks and self._support > params.proof:
            self.promising, self._recent, self._now = None, likeness, likeness
            return True
        return False
