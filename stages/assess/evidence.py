"""Decide whether the best candidate is the target."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from haartrack.values import Box


class Cues(NamedTuple):
    """Ways in which a candidate resembles the target, each about 0 to 1."""

    score: float  # of the selected features
    shape: float  # correlation with the template
    colour: float  # likeness of the histograms
    continuity: float  # correlation with the last view
    contrast: float  # with the colours round it


class Verdict(NamedTuple):
    found: bool
    promising: bool  # not found, but worth a second look
    trust: float  # how far to learn from it


# All evidence is in log odds that the candidate is the target.
_USUAL_MATCH = 5.5
_WORTH = Cues(2.5, 3.5, 6.5, 2.5, 1.0)  # what is lost when a cue falls from its usual value to 0
_STANDING_OUT = 4.0  # gained for each unit of contrast, which a piece of background or of a wall lacks
_RIVAL = 2.75  # lost when another cluster scores as well
_JUMP = 1.5  # lost for each of the three things that `log_odds` counts as a jump
_THREAT = 1.5  # lost where a look-alike was a frame ago
_COVERED = 3.0  # lost if all was masked: a target that is being covered is the likeliest to go
_LOSE = -2.2  # a tracked target is lost below this
_BACKGROUND = -1.4  # about what the best piece of background reaches
_REFIND = 4.5  # above the background, summed over frames, to claim a lost target again


@dataclass
class Judge:
    """Weighs cues against their usual values: a rigid target matches closely, a running one never does."""

    usual: Cues = Cues(0.6, 0.5, 0.8, 0.7, 0.4)  # noqa: RUF009 (a tuple)
    restlessness: float = 2.5  # the mean size of `_change`; high at first, since little is known yet
    frames: int = 0
    lost_for: int = 0
    _lead: Box | None = None
    _support: float = 0.0

    def log_odds(self, cues: Cues, rival: float, distance: float, threat: bool, hidden: float) -> float:
        """`rival` is the next cluster's share of the candidate's score; `distance` is in target sides."""
        resemblance = _USUAL_MATCH + self._change(cues) * math.pow(2.2 / (1 + self.restlessness), 0.45)
        resemblance += _STANDING_OUT * min(cues.contrast, 0.6)
        away = _ramp(distance)
        sudden = away * (1 - _ramp(self.lost_for / 10))
        too_far = _ramp((distance - 1 - self.lost_for / 20) / 2)
        covered = 0.0 if self.lost_for else hidden - 0.15
        doubts = _RIVAL * _ramp(2 * rival - 1) + _JUMP * (away + sudden + too_far)
        return resemblance - doubts - _THREAT * threat - _COVERED * covered

    def decide(self, box: Box, cues: Cues, log_odds: float, possible: bool) -> Verdict:
        """A tracked target stays so on weak evidence. A lost one must earn its way back."""
        convinced = self._has_returned(box, log_odds) if self.lost_for else log_odds > _LOSE
        if not (possible and convinced):
            self.lost_for += 1
            self._lead = box if possible and log_odds > _BACKGROUND - 0.6 else None
            return Verdict(False, self._lead is not None, 0.0)

        trust = _sigmoid(log_odds - _BACKGROUND)
        self.frames, self.lost_for, self._lead = self.frames + 1, 0, None
        self.restlessness += max(0.01, 1 / (self.frames + 6)) * (abs(self._change(cues)) - self.restlessness)
        rate = trust * max(0.025, 1 / (self.frames + 4))
        self.usual = Cues(
            *[usual + rate * (cue - usual) for cue, usual in zip(cues, self.usual, strict=True)]
        )
        # A rigid target gains nothing from being learnt fast, and drifts by it.
        return Verdict(True, False, trust * min(math.sqrt(0.6 / max(self.usual.shape, 0.1)), 1.15))

    def _change(self, cues: Cues) -> float:
        """The evidence gained or, mostly, lost by differing from the usual."""
        change = 0.0
        for cue, usual, worth in zip(cues, self.usual, _WORTH, strict=True):
            ratio = cue / usual if usual > 0.1 else cue / 0.1
            change += worth * (ratio - 1 if ratio < 1.1 else 0.1)
        return change

    def _has_returned(self, box: Box, log_odds: float) -> bool:
        """A sequential test: a clear match is claimed at once, a faint one only if it stays in one place.

        The bar rises with the time lost, since a longer search meets better pieces of background.
        """
        earlier = self._support if self._lead and self._lead.overlap(box) > 0.3 else 0.0
        self._support = max(0.9 * earlier + log_odds - _BACKGROUND - _ramp(self.lost_for / 200), 0.0)
        return self._support > _REFIND * _ramp(self.lost_for / 8)


def confidence(lasting: float, contrast: float) -> float:
    """The probability that a claimed box overlaps the target by half or more, as fitted in docs/accuracy.md.

    The recent look has no say: it matches whatever the box has held of late.
    """
    return _sigmoid(7.2 * lasting + 4.6 * contrast - 4.1)


def familiarity(lasting: float) -> float:
    """How far a view with this likeness to the lasting look may be learnt into it."""
    return _ramp((lasting - 0.5) / 0.2)


def _ramp(value: float) -> float:
    return 0.0 if value < 0 else 1.0 if value > 1 else value


def _sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
