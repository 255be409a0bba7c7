"""Move each edge of the template's box towards the mask's, as far as the mask can be trusted there."""

import math
from typing import NamedTuple

from haartrack.stages.assess.logistic import Logistic, ramp, sigmoid
from haartrack.stages.assess.outline.segmenter import MaskStatistics
from haartrack.stages.assess.params import OutlineParams
from haartrack.stages.assess.presence import Observation
from haartrack.values import Box

_EARLY_FRAMES = 3  # over which the offset between the mask and the user's box is averaged
_SMOOTHING = 0.2  # the newest frame's share in a cue
_OLDEST = 300  # frames, after which the age of a track changes nothing more
_CLEAN = 0.001  # less clutter than this makes no difference
_CLOSE_FIT = 0.035  # a mean misfit of the first masks, in sides, which is no more than rounding
_SMALLEST = 0.2  # the least share of a side that the mask can leave


class TrustCues(NamedTuple):
    """What the trust in one edge of the mask depends on. `edge_motion` alone differs between edges."""

    long_term: float  # the box's likeness to the long-term template: a rigid target needs no mask
    clean: float  # how far colour alone separates the figure, if the first masks filled the user's box
    usual_shape: float  # the usual correlation with the short-term template
    colour: float  # the mask's mean colour evidence
    colour_now: float  # the same, unsmoothed
    first_clutter: float  # log of how much of the first ground had the figure's colours
    first_misfit: float  # how far the first masks' edges were from the user's box
    age: float  # log of the frames so far
    edge_motion: float  # the evidence of the background model at that edge


class OutlineFusion:
    """Edges are in the order left, right, top, bottom. Offsets point outwards, in sides of the box."""

    def __init__(self, params: OutlineParams, first: MaskStatistics) -> None:
        self._params = params
        self._model = Logistic(params.trust, TrustCues)
        self._first_clutter = math.log(first.clutter + _CLEAN)
        self._frames = 1
        self._means = [1.0, first.clean, first.colour, *first.edge_motion]
        self._fed_back = [0.0] * 4  # the offsets by which `feedback` has resized the template's box
        self.early = first.edges  # the offsets of the first masks from the user's box
        self.trust = 0.0  # the mean over the edges
        self.cues = TrustCues(*[0.0] * len(TrustCues._fields))  # of the last frame

    @property
    def edge_motion(self) -> list[float]:
        """The smoothed evidence of the background model at each edge."""
        return self._means[3:]

    @property
    def freedom(self) -> float:
        """From 0 to 1: how far the mask may leave the template's box. Only a clean mask does not leak."""
        return self.trust**2 * ramp(2 * self._means[1])

    def offsets(self, seen: Observation, usual_shape: float, obscured: bool) -> list[float]:
        """Each edge's offset is g (m − c·e) − (1 − g) f.

        g is the trust, m the mask's offset, e its early offset and f what has been fed back. So an edge that
        is not trusted goes back to where the template alone would have it. No edge is trusted while the
        target is `obscured`.
        """
        mask, likeness = seen.mask, seen.likeness
        self._frames += 1
        if self._frames <= _EARLY_FRAMES:
            self.early = [e + (m - e) / self._frames for e, m in zip(self.early, mask.edges, strict=True)]
        newest = likeness.long_term, mask.clean, mask.colour, *mask.edge_motion
        self._means = [old + _SMOOTHING * (new - old) for old, new in zip(self._means, newest, strict=True)]
        long_term, clean, colour = self._means[:3]
        misfit, age = sum(map(abs, self.early)) / 4, math.log(min(self._frames, _OLDEST) + 3)
        clean *= ramp(2 - misfit / _CLOSE_FIT)
        self.cues = TrustCues(
            long_term, clean, usual_shape, colour, mask.colour, self._first_clutter, misfit, age, 0.0
        )
        shared, by_motion = self._model.log_odds(self.cues), self._params.trust.get("edge_motion", 0.0)
        trusts = [0.0 if obscured else sigmoid(shared + by_motion * motion) for motion in self.edge_motion]
        self.trust, calibration = sum(trusts) / 4, self._params.calibration
        return [
            trust * (edge - calibration * early) - (1 - trust) * fed_back
            for trust, edge, early, fed_back in zip(
                trusts, mask.edges, self.early, self._fed_back, strict=True
            )
        ]

    def feedback(self, offsets: list[float], allowed: bool) -> tuple[float, float]:
        """The change of log width and log height that brings the template's box nearer to the outline."""
        rate, kept = self._params.feedback * allowed, 1 - self._params.acceptance
        wider, taller = (rate * math.log(scale) for scale in _scales(offsets))
        steps = wider, wider, taller, taller
        self._fed_back = [kept * (old + step / 2) for old, step in zip(self._fed_back, steps, strict=True)]
        return wider, taller

    def forget_feedback(self) -> None:
        self._fed_back = [0.0] * 4


def moved(box: Box, offsets: list[float]) -> Box:
    (left, right, top, bottom), (cx, cy), (across, down) = offsets, box.centre, _scales(offsets)
    return Box.around(
        cx + (right - left) / 2 * box.w, cy + (bottom - top) / 2 * box.h, across * box.w, down * box.h
    )


def _scales(offsets: list[float]) -> tuple[float, float]:
    left, right, top, bottom = offsets
    return max(1 + left + right, _SMALLEST), max(1 + top + bottom, _SMALLEST)
