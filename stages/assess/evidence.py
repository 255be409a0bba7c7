"""Decide whether the best candidate is the target."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from haartrack.values import Box


class Cues(NamedTuple):
    """Three ways in which a candidate resembles the target, each about 0 to 1."""

    score: float  # of the selected features
    shape: float  # correlation with the template
    colour: float  # likeness of the histograms


class Verdict(NamedTuple):
    found: bool
    promising: bool  # if not found: worth a second look
    confidence: float  # that the box overlaps the target by half or more
    trust: float  # how far to learn from it


_AT_FIRST = Cues(0.6, 0.5, 0.8)


@dataclass
class Judge:
    """Weighs cues against their usual values: a rigid target matches closely, a running one never does."""

    usual: Cues = _AT_FIRST
    frames: int = 0
    lost_for: int = 0
    _lead: Box | None = None
    _support: float = 0.0

    def log_odds(self, cues: Cues, rival: float, distance: float, hidden: float, threat: bool) -> float:
        """That a candidate is the target.

        `rival` is the next cluster's share of its score, and `distance` is from the expected place, in
        target sides. A `threat` is where a known look-alike was a frame ago.
        """
        score, shape, colour = (
            min(cue / max(usual, 0.1), 1.1) - 1 for cue, usual in zip(cues, self.usual, strict=True)
        )
        resemblance = 6.0 + 2.5 * score + 3.5 * shape + 7.5 * colour
        doubt = 5.5 * min(max(rival - 0.5, 0), 0.5) + 1.5 * min(distance, 1) + 1.0 * hidden
        return resemblance - doubt - 1.0 * threat

    def decide(self, box: Box, cues: Cues, log_odds: float, possible: bool) -> Verdict:
        """A tracked target stays so on weak evidence. A lost one must earn its way back.

        Evidence for one place adds up over frames, as in a sequential test, so a clear match is claimed
        at once and a faint one only if it persists.
        """
        if self.lost_for:
            earlier = self._support if self._lead and self._lead.overlap(box) > 0.3 else 0.0
            self._support = max(0.9 * earlier + log_odds - -1.0, 0.0)
            found = possible and self._support > min(0.5 * self.lost_for, 4.0)
        else:
            found = possible and log_odds > -1.3
        if not found:
            self.lost_for += 1
            self._lead = box if possible and log_odds > -1.0 - 1 else None
            return Verdict(False, self._lead is not None, min(_sigmoid(log_odds), 0.3), 0.0)

        trust = _sigmoid(log_odds - -1.3)
        self.frames, self.lost_for, self._lead = self.frames + 1, 0, None
        rate = trust * max(0.025, 1 / (self.frames + 4))
        self.usual = Cues(
            *(usual + rate * (cue - usual) for cue, usual in zip(cues, self.usual, strict=True))
        )
        return Verdict(True, False, _sigmoid(log_odds), trust)


def _sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2
