"""Assess one target, frame after frame."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from haartrack.stages.assess.alignment import Fit, align
from haartrack.stages.assess.candidates import (
    Candidate,
    Inputs,
    colours_of,
    distinct,
    find_candidates,
    view_of,
)
from haartrack.stages.assess.comparison import Likeness, compare
from haartrack.stages.assess.logistic import Logistic, ramp, sigmoid
from haartrack.stages.assess.look_alikes import LookAlikes
from haartrack.stages.assess.outline.fusion import OutlineFusion, moved
from haartrack.stages.assess.outline.segmenter import Segmentation, Segmenter, same_structure
from haartrack.stages.assess.params import AssessmentParams
from haartrack.stages.assess.pose_filter import PoseFilter, snapped
from haartrack.stages.assess.presence import ConfidenceCues, Observation, PresenceTest
from haartrack.stages.assess.redetector import Redetector
from haartrack.stages.common.colours import chance_map
from haartrack.stages.common.lattice import COLOUR, MIDDLE, lattice_shape
from haartrack.stages.common.values import LONG_TERM, SHORT_TERM, Belief, Integrals, Pose, SearchHints
from haartrack.values import Box, Floats, Windows

_LEAST_IN_FRAME = 0.25  # of a box; less is too little to go by
_SAME_BOX = 0.7  # the overlap at which the re-detector has only found the box itself
_CROWDED_TRUST = 0.1  # what two touching targets learn would be partly each other
_SURE_LIKENESS, _SURE_LOG_ODDS = 0.55, 1.5  # from which the target is surely where its box is
_RELIT_LOG_ODDS = 3.0  # the presence of a target that is recognised under a new light
_WHOLE = -0.2  # the least log of the mask's area over its usual one, for a target that is all in view
_OCCLUDED = 0.1  # the hidden share from which a shrinking mask is put down to occlusion
_SUDDENLY_UNLIKE = 0.9  # of the usual correlation; it shows an occluder a frame before the LNMF mask does
_SURROUND_RATE = 0.05
_COASTING_SCORE = 0.5


class Finding(NamedTuple):
    """A candidate after a close look."""

    candidate: Candidate
    others: list[Candidate]  # the clusters that are other objects, best first
    view: Floats
    colours: Floats
    pose: Pose  # after alignment
    segmentation: Segmentation
    seen: Observation
    log_odds: float  # that it is the target
    relit: bool  # the light has changed


class TargetTracker:
    """What assessment remembers of one target. Each frame goes through its public methods in order."""

    def __init__(self, params: AssessmentParams, given: Box, windows: Windows, integrals: Integrals) -> None:
        self.pose = pose = Pose(*given.centre, given.w, given.h)  # the template's, not the outline's
        self.lattice = lattice_shape(given)
        self.companions: set[int] = set()  # targets that may share its object
        self.finding: Finding | None = None  # this frame's, if the presence test judged one
        self.confidence_cues = ConfidenceCues(*[0.0] * len(ConfidenceCues._fields))  # of the last box
        self._params = params
        self._segmenter = Segmenter(params.mask, given, windows.pixels[0], windows.affines[0])
        self.fusion = OutlineFusion(params.outline, mask := self._segmenter.first.statistics)
        self.presence = PresenceTest(params.presence, mask.area * given.area)
        self._confidence = Logistic(params.presence.confidence, ConfidenceCues)
        self._pose_filter = PoseFilter(params.pose, pose)
        self.look_alikes = LookAlikes(params.look_alikes, pose)
        self._redetector = Redetector(params.redetector)
        self._unclaimed: list[Candidate] = []  # by look-alikes, in this frame
        self._segmented_last = True

        here = Candidate(1.0, 1.0, 0.0, pose, given, 0, (MIDDLE, MIDDLE))
        colours = colours_of(here, integrals, self.lattice)
        self._surround = colours[1]  # the usual histogram round the target
        # These integral images were made before there was a palette.
        sums = integrals.sums.copy()
        sums[0, 1:, 1:, COLOUR] = chance_map(integrals.shades[0], colours).cumsum(0).cumsum(1)
        view = view_of(here, replace(integrals, sums=sums), self.lattice)
        self.first = Belief(pose, given, 1.0, 1.0, 1.0, here.window, here.place, view, colours, given=True)
        self._last = self.first

    def candidates(self, inputs: Inputs) -> list[Candidate]:
        """The clusters that may be the target, best first. There are none if look-alikes have them all."""
        lost = self.presence.lost_for > 0
        found = find_candidates(inputs, self.lattice, self._params.candidates)
        self._unclaimed = self.look_alikes.assign(found, self.presence.usual.score, lost)
        # While the target is tracked, further windows only survey its surroundings.
        return [candidate for candidate in self._unclaimed if lost or candidate.window == 0]

    def examine(self, best: Candidate, candidates: list[Candidate], inputs: Inputs, crowded: bool) -> Finding:
        """Weigh the evidence that a candidate is the target. It is `crowded` if another target touches it."""
        view, colours, like = self._compare(best, inputs)
        fit = self._align(best, view, inputs.templates.views[SHORT_TERM])
        pose = self._pose_filter.aligned(best.pose, fit, like.shape, inputs.frame, crowded, self.fusion.trust)
        box, windows = pose.box, inputs.windows
        crop = self._segmenter.crop(
            box, windows.pixels[best.window], windows.affines[best.window], self.fusion.freedom
        )
        segmentation = self._segmenter.segment(crop, self._segmented_last)
        others = distinct(best, candidates)
        rival = max((other.score for other in others), default=0.0) / max(best.score, 0.01)
        in_frame, hidden = box.shared_area(inputs.frame) / box.area, inputs.templates.hidden
        seen = Observation(
            box, best.score, like, segmentation.statistics, rival, best.distance, in_frame, hidden
        )
        log_odds = self.presence.log_odds(seen, self.fusion.trust)
        if relit := self._is_relit(seen, colours, segmentation):
            log_odds = max(log_odds, _RELIT_LOG_ODDS)
        return Finding(best, others, view, colours, pose, segmentation, seen, log_odds, relit)

    def conclude(self, finding: Finding | None, inputs: Inputs, crowded: bool) -> Belief:
        """Accept or refuse a finding. There is none if every cluster belongs to another object."""
        self.finding, was_lost = None, self.presence.lost_for > 0
        if not was_lost and self._is_behind_look_alike(finding) and (belief := self._coast(inputs.frame)):
            return belief
        if finding is None:
            self.presence.lose()
            return self._lose(None)
        self.finding = finding
        verdict = self.presence.decide(
            finding.seen, finding.log_odds, finding.seen.in_frame > _LEAST_IN_FRAME
        )
        if not verdict.found:
            return self._lose(finding.pose if verdict.promising else None)
        turned = math.remainder(finding.pose.angle - self.pose.angle, math.tau)
        self._pose_filter.note_turn(0.0 if was_lost else turned)
        # Beyond the frame a window only repeats the edge, which is nothing to learn from.
        trust = verdict.trust * finding.seen.in_frame**2 * (_CROWDED_TRUST if crowded else 1)
        self._last = self._accept(finding, inputs, trust, crowded)
        return self._last

    def redetect(self, belief: Belief, inputs: Inputs, is_free: Callable[[Box], bool]) -> Belief:
        """Move to the long-term window's best cluster, if it matches that template far better."""
        found, *_ = find_candidates(inputs, self.lattice, self._params.candidates, long_term=True)
        view, colours, like = self._compare(found, inputs)
        pose = snapped(found.pose, self._align(found, view, inputs.templates.views[LONG_TERM]))
        box, own = pose.box.within(inputs.frame), belief.box and belief.pose.box
        possible = box.area > _LEAST_IN_FRAME * pose.box.area and not (own and own.overlap(box) > _SAME_BOX)
        possible = possible and is_free(box) and not self.look_alikes.is_at(pose)
        near = bool(possible and own and box.mostly_shares(own))
        if not self._redetector.is_convinced(pose if possible else None, like.long_term, near):
            return replace(belief, hints=belief.hints._replace(long_term=self._redetector.promising))
        self.pose, self._segmented_last, self.finding = pose, False, None
        self.presence = PresenceTest(self._params.presence, self._segmenter.first.statistics.area * box.area)
        self.look_alikes.restart(pose)
        self.fusion.forget_feedback()
        score = self._score(like, 0.0, self._segmenter.last.statistics.colour, 0.0)
        self._last = Belief(
            pose, box, score, 0.0, 0.0, found.window, found.place, view, colours, redetected=True
        )
        return self._last

    def _accept(self, finding: Finding, inputs: Inputs, trust: float, crowded: bool) -> Belief:
        best, seen, like, frame = finding.candidate, finding.seen, finding.seen.likeness, inputs.frame
        # The mask would take in a look-alike that touches the target, and leave out a part that is hidden.
        whole = self.presence.shrinkage > _WHOLE
        covered = seen.hidden > _OCCLUDED or like.shape < _SUDDENLY_UNLIKE * self.presence.usual.shape
        obscured = crowded or self.look_alikes.touches_target(finding.pose) or (covered and not whole)
        offsets = self.fusion.offsets(seen, self.presence.usual.shape, obscured)
        box = moved(seen.box, offsets).within(frame)
        change = self.fusion.feedback(offsets, allowed=not obscured and _is_inside(seen.box, frame))
        self.pose = self._pose_filter.fed_back(finding.pose, *change, frame)

        disagreement = (
            sum(abs(edge - offset) for edge, offset in zip(seen.mask.edges, offsets, strict=True)) / 4
        )
        score = self._score(like, finding.log_odds, seen.mask.colour, disagreement)
        if finding.relit:
            self._segmenter.restart(finding.segmentation.crop)
        else:
            self._segmenter.accept(finding.segmentation, score * min(2 * trust, 1.0))
        self._segmented_last = True
        self._surround = self._surround + (1.0 if finding.relit else _SURROUND_RATE) * (
            finding.colours[1] - self._surround
        )
        self._redetector.observe(like.long_term)

        self.look_alikes.update(finding.pose, True, finding.segmentation.camera)
        if self._params.threats and like.long_term > _SURE_LIKENESS and finding.log_odds > _SURE_LOG_ODDS:
            self.look_alikes.start_tracks(self._unclaimed, finding.pose)
        threats = self._threats(finding)
        return Belief(
            self.pose,
            box if min(box.w, box.h) > 0 else seen.box.within(frame),
            score * (1 - self.look_alikes.doubt),
            trust,
            ramp((like.long_term - 0.5) / 0.2),
            best.window,
            best.place,
            finding.view,
            finding.colours,
            tuple(threat.box for threat in threats),
            view_of(threats[0], inputs.integrals, self.lattice)[1::2, 1::2].copy() if threats else None,
            SearchHints(None, None, self._redetector.doubtful),
            relit=finding.relit,
            intact=self.fusion.trust > self._params.outline.intact and whole,
        )

    def _lose(self, promising: Pose | None) -> Belief:
        self._segmented_last = False
        self._redetector.observe(0.0)
        self.look_alikes.update(self.pose, False, None)
        hints = SearchHints(promising, None, self._redetector.doubtful)
        return Belief(self.pose, None, 0.0, 0.0, 0.0, *self._last_seen(), self.look_alikes.boxes, None, hints)

    def _is_behind_look_alike(self, finding: Finding | None) -> bool:
        if not self.look_alikes.hides_target(self.pose):
            return False
        if finding is None or finding.log_odds < self._params.presence.lose:
            return True
        return self.look_alikes.target.distance(finding.pose) > 0.5

    def _coast(self, frame: Box) -> Belief | None:
        """Report the target where its motion predicts it. Nothing is learnt."""
        pose = self.pose._replace(cx=self.look_alikes.target.x, cy=self.look_alikes.target.y)
        if (box := pose.box.within(frame)).area < _LEAST_IN_FRAME * pose.box.area:
            return None
        self.pose, self._segmented_last = pose, False
        self.look_alikes.update(pose, False, None)
        return Belief(
            pose, box, _COASTING_SCORE, 0.0, 0.0, *self._last_seen(), self.look_alikes.boxes, coasting=True
        )

    def _last_seen(self) -> tuple[int, tuple[float, float], Floats, Floats]:
        return 0, (MIDDLE, MIDDLE), self._last.view, self._last.colours

    def _threats(self, finding: Finding) -> list[Candidate]:
        """Wang's eq. 5, as a share of the target's score, since scores here have no fixed scale."""
        if not self._params.threats:
            return []
        best, tracked = finding.candidate, (track.found for track in self.look_alikes.tracks)
        others = distinct(
            best, sorted([*finding.others, *(it for it in tracked if it and it.window == 0)], reverse=True)
        )
        return [other for other in others if other.score > self._params.candidates.threat * best.score]

    def _is_relit(self, seen: Observation, colours: Floats, segmentation: Segmentation) -> bool:
        params, usual, like = self._params.light, self.presence.usual, seen.likeness
        return (
            like.colour < params.colour * usual.colour
            and like.shape > max(params.shape * usual.shape, 0.4)
            and seen.distance < 1.5
            and float(np.sqrt(self._surround * colours[1]).sum()) < params.colour
            and same_structure(segmentation.crop, self._segmenter.last.crop) > params.structure
        )

    def _score(self, like: Likeness, log_odds: float, mask_colour: float, disagreement: float) -> float:
        """The probability that the reported box overlaps the target by half or more."""
        self.confidence_cues = ConfidenceCues(
            like.long_term_shape,
            like.long_term_colour,
            like.contrast,
            like.shape,
            sigmoid(log_odds / 2),
            mask_colour,
            min(disagreement, 0.5),
            math.log(min(self.presence.frames, 300) + 3),
        )
        return sigmoid(self._confidence.log_odds(self.confidence_cues))

    def _compare(self, candidate: Candidate, inputs: Inputs) -> tuple[Floats, Floats, Likeness]:
        view = view_of(candidate, inputs.integrals, self.lattice)
        colours, templates = colours_of(candidate, inputs.integrals, self.lattice), inputs.templates
        return view, colours, Likeness(*compare(view, colours, templates.views, templates.histograms))

    def _align(self, candidate: Candidate, view: Floats, template: Floats) -> Fit:
        (rows, columns), pose = self.lattice, candidate.pose
        return Fit(*align(view, template, pose.w * rows / (pose.h * columns)))


def _is_inside(box: Box, frame: Box) -> bool:
    return box.x >= 1 and box.y >= 1 and box.x + box.w <= frame.w - 1 and box.y + box.h <= frame.h - 1
