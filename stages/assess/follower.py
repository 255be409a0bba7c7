"""Assess one target, frame after frame."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from haartrack.stages.assess.alignment import Fit, align
from haartrack.stages.assess.candidates import Candidate, Inputs, colours_of, find_candidates, view_of
from haartrack.stages.assess.comparison import Likeness, compare
from haartrack.stages.assess.evidence import Cues, Judge, confidence, familiarity
from haartrack.stages.assess.scout import Scout
from haartrack.stages.assess.shaping import Shaper, nudge
from haartrack.stages.common.colours import chance_map
from haartrack.stages.common.lattice import COLOUR, MIDDLE, lattice_shape
from haartrack.stages.common.values import LASTING, RECENT, Belief, Integrals, Leads, Pose
from haartrack.values import Box, Floats

_SAME = 0.4  # the overlap at which two boxes are taken for one thing
_TOLD = 0.57  # the share of a candidate under better ones, at which it is nothing new
_NO_NEWS = 0.7  # the overlap at which the scout has only seen the box
_THREAT = 0.6  # the share of the target's score that makes a cluster a threat
_CROWDED_TRUST = 0.1  # what two touching targets learn would be partly each other


class Finding(NamedTuple):
    """A candidate after a close look."""

    candidate: Candidate
    others: list[Candidate]
    view: Floats
    colours: Floats
    likeness: Likeness
    cues: Cues
    log_odds: float


class Follower:
    """What assessment remembers of one target, and its steps: examine, conclude, reconsider."""

    def __init__(self, given: Box, threats: bool) -> None:
        self.pose = Pose(*given.centre, given.w, given.h)
        self.lattice = lattice_shape(given)
        self.judge = Judge()
        self.companions: set[int] = set()  # targets that may share its object
        self._shaper = Shaper(self.pose)
        self._scout = Scout()
        self._heeds_threats = threats
        self._threats: tuple[Box, ...] = ()

    def start(self, given: Box, integrals: Integrals) -> Belief:
        """Take the user's box for the truth."""
        here = Candidate(1.0, 1.0, 0.0, self.pose, given, 0, (MIDDLE, MIDDLE))
        colours = colours_of(here, integrals, self.lattice)
        # These integral images came before there was a palette.
        sums = integrals.sums.copy()
        sums[0, 1:, 1:, COLOUR] = chance_map(integrals.shades[0], colours).cumsum(0).cumsum(1)
        self._last_view = view = view_of(here, replace(integrals, sums=sums), self.lattice)
        return Belief(self.pose, given, 1.0, 1.0, 1.0, here.window, here.place, view, colours, given=True)

    def examine(self, best: Candidate, candidates: list[Candidate], inputs: Inputs) -> Finding:
        """Weigh the evidence that a candidate is the target."""
        view, colours, like = self._look_at(best, inputs)
        cues = Cues(best.score, like.shape, like.colour, like.continuity, like.contrast)
        others: list[Candidate] = []
        for other in candidates:  # two windows can see one thing, and a peak can lie across two
            box = other.box
            if (
                other is not best
                and sum(box.shared_area(it.box) for it in (best, *others)) < _TOLD * box.area
            ):
                others.append(other)
        rival = max((other.score for other in others), default=0.0) / max(best.score, 0.01)
        log_odds = self.judge.log_odds(cues, rival, best.distance, self._is_threat(best), inputs.looks.hidden)
        return Finding(best, others, view, colours, like, cues, log_odds)

    def conclude(self, finding: Finding, inputs: Inputs, free: bool, crowded: bool) -> Belief:
        """Accept or refuse a finding.

        It is not `free` if another target has the better claim to it, and `crowded` if another touches it.
        """
        best, others, view, colours, like, cues, log_odds = finding
        fit, was_lost = self._fit(best, view, inputs.looks.templates[RECENT]), self.judge.lost_for > 0
        pose = self._shaper.reshape(best.pose, fit, like.shape, inputs.frame, crowded)
        box = _in_frame(whole := pose.box, inputs.frame)
        verdict = self.judge.decide(whole, cues, log_odds, possible=free and box is not None)
        self._scout.watch(like.lasting if verdict.found else 0.0)
        leads = Leads(pose if verdict.promising else None, None, self._scout.doubtful)
        seen = best.window, best.place, view, colours
        if box is None or not verdict.found:
            self._threats = tuple(other.box for other in (best, *others) if self._is_threat(other))
            return Belief(self.pose, None, 0.0, 0.0, 0.0, *seen, self._threats, None, leads)

        # Wang's eq. 5, as a share of the target's score, since scores here have no fixed scale.
        threats = [other for other in others if self._heeds_threats and other.score > _THREAT * best.score]
        cells = view_of(threats[0], inputs.integrals, self.lattice)[1::2, 1::2].copy() if threats else None
        self._shaper.accept(0.0 if was_lost else math.remainder(pose.angle - self.pose.angle, math.tau))
        self.pose, self._last_view, self._threats = pose, view, tuple(threat.box for threat in threats)
        # Beyond the frame a window only repeats the edge, which is nothing to learn from.
        trust = verdict.trust * (box.area / whole.area) ** 2 * (_CROWDED_TRUST if crowded else 1)
        sure, familiar = confidence(like.lasting, like.contrast), familiarity(like.lasting)
        return Belief(pose, box, sure, trust, familiar, *seen, self._threats, cells, leads)

    def reconsider(self, belief: Belief, inputs: Inputs, is_free: Callable[[Box], bool]) -> Belief:
        """Hear the scout, and move to what it saw if that is much more like the lasting look."""
        sighting, *_ = find_candidates(inputs, self.lattice, scouting=True)
        view, colours, like = self._look_at(sighting, inputs)
        pose = nudge(sighting.pose, self._fit(sighting, view, inputs.looks.templates[LASTING]))
        box = _in_frame(pose.box, inputs.frame)
        news = box and is_free(box) and not (belief.box and belief.box.overlap(box) > _NO_NEWS)
        near = bool(box and belief.box and box.mostly_shares(belief.box))
        if not self._scout.is_convinced(pose if news else None, like.lasting, near):
            return replace(belief, leads=belief.leads._replace(lasting=self._scout.lead))
        self.pose, self._last_view, self._threats, self.judge = pose, view, (), Judge()
        seen = sighting.window, sighting.place, view, colours
        return Belief(pose, box, confidence(like.lasting, like.contrast), 0.0, 0.0, *seen, restored=True)

    def _look_at(self, candidate: Candidate, inputs: Inputs) -> tuple[Floats, Floats, Likeness]:
        view = view_of(candidate, inputs.integrals, self.lattice)
        colours, looks = colours_of(candidate, inputs.integrals, self.lattice), inputs.looks
        like = Likeness(*compare(view, colours, looks.templates, looks.histograms, self._last_view))
        return view, colours, like

    def _fit(self, candidate: Candidate, view: Floats, template: Floats) -> Fit:
        (rows, columns), pose = self.lattice, candidate.pose
        return Fit(*align(view, template, pose.w * rows / (pose.h * columns)))

    def _is_threat(self, candidate: Candidate) -> bool:
        return any(candidate.box.overlap(threat) > _SAME for threat in self._threats)


def _in_frame(box: Box, frame: Box) -> Box | None:
    """The part of a box that is in the frame, if that is enough to go by."""
    part = box.within(frame)
    return part if part.area > 0.25 * box.area else None
