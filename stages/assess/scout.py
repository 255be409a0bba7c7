"""Decide when the lasting look, seen elsewhere, outweighs the box that is being followed."""

from dataclasses import dataclass

from haartrack.stages.common.values import Pose

# All of these are in units of `Likeness.lasting`.
_DOUBTFUL = 0.6  # a box that stays below this may have slipped, so a scout goes out
_LEAST = 0.64  # a sighting counts by how far it is above this,
_OF_USUAL = 0.8  # above this share of what the target reached while it was recognisable,
_BETTER = 0.13  # and above the box by this much
_NEAR = 0.12  # the first two are this much lower for a sighting on the box, where a mistake costs little
_PROOF = 0.25  # summed over sightings of one place
_NEARLY = 0.1  # a sighting that falls short by less gets another look, since its size may be wrong
_FLOOR = 0.3  # a lost target's frames count as this, so that its level does not invite any sighting

_LOOKS = 3  # at most
_LEVEL_RATE, _USUAL_RATE = 0.06, 0.02
_SAME_PLACE = 0.3  # the overlap of two sightings


@dataclass
class Scout:
    """The recent look learns whatever the box holds, so it cannot tell that the box has slipped."""

    lead: Pose | None = None
    _now: float = 1.0  # how well the box matches
    _level: float = 1.0  # and has matched of late
    _usual: float = 0.0  # how well it matched while it was recognisable
    _support: float = 0.0
    _looks: int = 0

    @property
    def doubtful(self) -> bool:
        return max(self._level, self._now) < _DOUBTFUL

    def watch(self, likeness: float) -> None:
        """Take note of the box's likeness in each frame, which is 0 while the target is lost."""
        self._now = likeness
        self._level += _LEVEL_RATE * (max(likeness, _FLOOR) - self._level)
        if likeness > _DOUBTFUL:
            self._usual += (_USUAL_RATE if self._usual else 1) * (likeness - self._usual)

    def is_convinced(self, pose: Pose | None, likeness: float, near: bool) -> bool:
        """Weigh what the scout saw. It has no pose if it saw nothing that the target is free to take."""
        least = max(_LEAST, _OF_USUAL * self._usual) - _NEAR * near
        gain = likeness - max(least, self._level + _BETTER, self._now + _BETTER)
        if pose and self.lead and self.lead.box.overlap(pose.box) > _SAME_PLACE:
            self._looks, self._support = self._looks + 1, max(self._support + gain, 0)
        else:
            self._looks, self._support = 0, max(gain, 0)
        self.lead = pose if gain > (-_NEARLY if self._looks < _LOOKS else 0) else None
        if self.lead and self._looks and self._support > _PROOF:
            self.lead, self._level, self._now = None, likeness, likeness
            return True
        return False
