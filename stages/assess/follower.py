"""Assess one target, frame after frame."""

import math
from typing import NamedTuple

import numpy as np

from haartrack.stages.assess.alignment import Fit, align, reshape
from haartrack.stages.assess.clusters import find_peaks
from haartrack.stages.assess.evidence import Cues, Judge
from haartrack.stages.kernels.colours import count_colours, likeness
from haartrack.stages.kernels.lattice import BIN, CELL, WINDOW, lattice_shape, sample_view, to_pose
from haartrack.values import Box, Floats, Particles, Scores, Windows
from haartrack.values.appearance import MARGIN, Belief, Integrals, LatticeModel, Pose

_MIDDLE = WINDOW / BIN / 2
_SAME = 0.4  # the overlap at which two boxes are taken for one thing
_FAR = 0.35  # the share of its score that a cluster loses far from the expected place
_REACH = 0.9  # the spread of that loss, in target sides
_THREAT = 0.55  # the share of the target's score that makes a cluster a threat


class Inputs(NamedTuple):
    """All that one step brings about one target."""

    windows: Windows
    integrals: Integrals
    particles: Particles
    scores: Scores
    model: LatticeModel


class Candidate(NamedTuple):
    """The peak of one cluster of particles."""

    merit: float  # its score, less what its distance costs
    score: float
    distance: float  # from where the target was expected, in target sides
    pose: Pose
    box: Box
    window: int
    place: tuple[float, float]  # in the window's bins


class Finding(NamedTuple):
    """A candidate after a close look."""

    candidate: Candidate
    others: list[Candidate]
    pose: Pose  # with its size and angle fitted
    view: Floats
    colours: Floats
    cues: Cues
    log_odds: float


class Follower:
    """What assessment remembers of one target, and its steps: candidates, examine, conclude."""

    def __init__(self, given: Box, threats: bool) -> None:
        self.pose = self._first = Pose(*given.centre, given.w, given.h)
        self.judge = Judge()
        self.companions: set[int] = set()  # targets that may share its object
        self._lattice = lattice_shape(given)
        self._heeds_threats = threats
        self._threats: tuple[Box, ...] = ()

    def start(self, windows: Windows, integrals: Integrals) -> Belief:
        """Take the user's box for the truth."""
        here = Candidate(1.0, 1.0, 0.0, self.pose, self.pose.box, 0, (_MIDDLE, _MIDDLE))
        view, colours = self._view(integrals, here), self._colours(windows, here)
        return Belief(self.pose, windows.given, 1.0, 1.0, here.window, here.place, view, colours, given=True)

    def candidates(self, inputs: Inputs) -> list[Candidate]:
        """The clusters, best first by score and by dynamics."""
        sums, affines, particles = inputs.integrals.sums, inputs.integrals.affines, inputs.particles
        peaks = find_peaks(
            sums,
            affines,
            inputs.model.corners,
            particles.boxes,
            particles.window,
            inputs.scores.values,
            3 + len(sums),
        )
        expected = to_pose(affines[0], _MIDDLE, _MIDDLE, self._lattice)
        side = math.sqrt(expected.w * expected.h)
        found = []
        for window, x, y, score in peaks.tolist():
            pose = to_pose(affines[int(window)], x, y, self._lattice)
            distance = math.dist(pose[:2], expected[:2]) / side
            cost = _FAR * (1 - math.exp(-0.5 * (distance / _REACH) ** 2))
            found.append(Candidate(score * (1 - cost), score, distance, pose, pose.box, int(window), (x, y)))
        return sorted(found, reverse=True)

    def examine(self, best: Candidate, candidates: list[Candidate], inputs: Inputs) -> Finding:
        """Fit a candidate's box, and weigh the evidence that it is the target."""
        view, colours = self._view(inputs.integrals, best), self._colours(inputs.windows, best)
        fit = Fit(*align(view, inputs.model.template))
        cues = Cues(best.score, fit.correlation, likeness(colours[0], inputs.model.histogram))
        # Overlapping windows can each see the same thing.
        others = [other for other in candidates if other.box.overlap(best.box) < _SAME]
        rival = max((other.score for other in others), default=0.0) / max(best.score, 0.01)
        log_odds = self.judge.log_odds(cues, rival, best.distance, self._is_threat(best))
        pose = reshape(best.pose, fit, self._first, inputs.windows.frame)
        return Finding(best, others, pose, view, colours, cues, log_odds)

    def conclude(self, finding: Finding, inputs: Inputs, free: bool) -> Belief:
        """Accept or refuse a finding. It is not `free` if another target has the better claim to it."""
        best, others, pose, view, colours, cues, log_odds = finding
        whole = pose.box
        box = whole.within(inputs.windows.frame)
        verdict = self.judge.decide(whole, cues, log_odds, possible=free and box.area > 0.25 * whole.area)
        seen = verdict.confidence, verdict.trust, best.window, best.place, view, colours
        if not verdict.found:
            self._threats = tuple(other.box for other in (best, *others) if self._is_threat(other))
            return Belief(self.pose, None, *seen, self._threats, lead=pose if verdict.promising else None)

        # Wang's eq. 5, as a share of the target's score, since scores here have no fixed scale.
        threats = [other for other in others if self._heeds_threats and other.score > _THREAT * best.score]
        self.pose, self._threats = pose, tuple(threat.box for threat in threats)
        cells = (
            np.ascontiguousarray(self._view(inputs.integrals, threats[0])[1::2, 1::2]) if threats else None
        )
        return Belief(pose, box, *seen, self._threats, cells)

    def _is_threat(self, candidate: Candidate) -> bool:
        return any(candidate.box.overlap(threat) > _SAME for threat in self._threats)

    def _view(self, integrals: Integrals, at: Candidate) -> Floats:
        return sample_view(integrals.sums[at.window], *at.place, *self._lattice)

    def _colours(self, windows: Windows, at: Candidate) -> Floats:
        (x, y), (rows, columns), cell = at.place, self._lattice, BIN * CELL / MARGIN
        return count_colours(windows.pixels[at.window], BIN * x, BIN * y, cell * columns, cell * rows)
