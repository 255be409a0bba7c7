"""Decide whether the best candidate is the target, with two logistic models and a sequential test."""

import math
from typing import NamedTuple

from haartrack.stages.assess.comparison import Likeness
from haartrack.stages.assess.logistic import Logistic, ramp, sigmoid
from haartrack.stages.assess.outline.segmenter import MaskStatistics
from haartrack.stages.assess.params import PresenceParams
from haartrack.values import Box

_USUAL_RATE = 0.025  # the newest frame's share in a usual value, once the track is old
_HIDDEN_KEPT = 0.97  # each frame, of the largest share that has been hidden
_SUPPORT_KEPT = 0.9  # each frame, of the evidence for a lost target's return
_SAME_PLACE = 0.3  # the overlap of two candidates whose evidence adds up
_BRIEF = 8  # frames; after a shorter loss, less evidence is needed


class Observation(NamedTuple):
    """What was measured of one candidate."""

    box: Box
    score: float  # of the selected features
    likeness: Likeness
    mask: MaskStatistics
    rival: float  # the next cluster's share of its score
    distance: float  # from where the target was expected, in target sides
    in_frame: float  # the share of its box that is in the frame
    hidden: float  # the share of the target that has been masked of late


class Usual(NamedTuple):
    """Running means for one target. A rigid one matches its template closely; a runner never does."""

    score: float = 0.6
    shape: float = 0.5
    colour: float = 0.8
    contrast: float = 0.4
    long_term_colour: float = 0.8
    mask_motion: float = 0.0
    distance: float = 0.15


class PresenceCues(NamedTuple):
    """A `relative` cue is 0 at its usual value, and −1 if nothing of it is left."""

    score: float
    relative_score: float
    deformable_score: float  # `relative_score` times the trust in the mask: a bending target's score varies
    shape: float
    relative_shape: float
    usual_shape: float
    relative_colour: float
    contrast: float
    usual_contrast: float
    long_term_shape: float
    clear_long_term_shape: float  # the part of it above 0.5
    relative_long_term_colour: float
    mask_colour: float
    mask_clutter: float
    clean_mask: float  # of about the usual area
    relative_mask_motion: float
    mask_shrinkage: float  # the log of its area over the usual one, if that is negative
    mask_growth: float  # and if it is positive
    rival: float
    distance: float
    jump: float  # the distance, against the usual one and the time that the target has been lost
    hidden: float
    recently_hidden: float  # a mask that grows and then vanishes has lost the target to the occluder
    in_frame: float


class ConfidenceCues(NamedTuple):
    """What the reported score depends on."""

    long_term_shape: float
    long_term_colour: float
    contrast: float
    shape: float
    presence: float  # the probability that the candidate is the target
    mask_colour: float
    disagreement: float  # the mean distance of the mask's edges from the reported box's, in sides
    age: float  # log of the frames so far


class Verdict(NamedTuple):
    found: bool
    promising: bool  # not found, but worth a second look
    trust: float  # how fast to learn from it


class PresenceTest:
    def __init__(self, params: PresenceParams, mask_area: float) -> None:
        self.usual = Usual()
        self.frames = 0  # in which the target was found
        self.lost_for = 0
        self.cues: PresenceCues | None = None  # of the last candidate
        self._params = params
        self._tracking = Logistic(params.tracking, PresenceCues)
        self._searching = Logistic(params.searching, PresenceCues)
        self._mask_area = mask_area  # the usual one, in frame pixels
        self._recently_hidden = 0.0
        self._promising: Box | None = None
        self._support = 0.0

    @property
    def shrinkage(self) -> float:
        return self.cues.mask_shrinkage if self.cues else 0.0

    def log_odds(self, seen: Observation, mask_trust: float) -> float:
        """That the candidate is the target."""
        usual, like, mask, area = self.usual, seen.likeness, seen.mask, seen.box.area
        if not self.lost_for:
            self._recently_hidden = max(seen.hidden, _HIDDEN_KEPT * self._recently_hidden)
        relative_score = _relative(seen.score, usual.score)
        growth = math.log((mask.area + 0.03) * area / (self._mask_area + 0.03 * area))
        self.cues = PresenceCues(
            seen.score,
            relative_score,
            relative_score * mask_trust,
            like.shape,
            _relative(like.shape, usual.shape),
            usual.shape,
            _relative(like.colour, usual.colour),
            min(like.contrast, 0.6),
            usual.contrast,
            like.long_term_shape,
            max(like.long_term_shape - 0.5, 0.0),
            _relative(like.long_term_colour, usual.long_term_colour),
            mask.colour,
            math.log(mask.clutter + 0.003),
            mask.clean * ramp(1 - abs(growth)),
            mask.motion - usual.mask_motion,
            min(growth, 0.0),
            max(growth, 0.0),
            ramp(2 * seen.rival - 1),
            ramp(seen.distance),
            math.log1p(seen.distance / ((0.3 + 3 * usual.distance) * (1 + self.lost_for / 10))),
            seen.hidden,
            self._recently_hidden,
            seen.in_frame,
        )
        return (self._searching if self.lost_for else self._tracking).log_odds(self.cues)

    def decide(self, seen: Observation, log_odds: float, possible: bool) -> Verdict:
        """A tracked target stays tracked on weak evidence. A lost one needs more to be claimed again."""
        params = self._params
        convinced = self._has_returned(seen.box, log_odds) if self.lost_for else log_odds > params.lose
        if not (possible and convinced):
            promising = possible and log_odds > params.background - params.second_look
            self.lose(seen.box if promising else None)
            return Verdict(False, promising, 0.0)

        trust = sigmoid(log_odds - (params.background if self.lost_for else params.learn))
        like, usual = seen.likeness, self.usual
        distance = usual.distance if self.lost_for else min(seen.distance, 1.0)
        newest = (
            seen.score,
            like.shape,
            like.colour,
            like.contrast,
            like.long_term_colour,
            seen.mask.motion,
            distance,
        )
        self.frames, self.lost_for, self._promising = self.frames + 1, 0, None
        rate = trust * max(_USUAL_RATE, 1 / (self.frames + 4))
        self.usual = Usual(*[old + rate * (new - old) for old, new in zip(usual, newest, strict=True)])
        self._mask_area += (
            2 * _USUAL_RATE * ramp(1 - 5 * seen.hidden) * (seen.mask.area * seen.box.area - self._mask_area)
        )
        # A rigid target gains nothing from being learnt fast, and drifts by it.
        return Verdict(True, False, trust * min(math.sqrt(0.6 / max(self.usual.shape, 0.1)), 1.15))

    def lose(self, promising: Box | None = None) -> None:
        """Count a frame without the target. Evidence for a `promising` place is kept for the next."""
        self.lost_for, self._promising = self.lost_for + 1, promising

    def _has_returned(self, box: Box, log_odds: float) -> bool:
        """A clear match is claimed at once, and a faint one only if it stays in one place."""
        same_place = self._promising is not None and self._promising.overlap(box) > _SAME_PLACE
        self._support = max(
            _SUPPORT_KEPT * self._support * same_place + log_odds - self._params.background, 0.0
        )
        return self._support > self._params.refind * ramp(self.lost_for / _BRIEF)


def _relative(value: float, usual: float) -> float:
    """Being far better than usual is no further evidence."""
    return min(value / max(usual, 0.1), 1.1) - 1
