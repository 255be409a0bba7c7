"""The places where a target may be, and a close look at one of them."""

import math
from typing import NamedTuple

from haartrack.stages.assess.clusters import find_peaks
from haartrack.stages.assess.params import CandidateParams
from haartrack.stages.common.colours import count_colours
from haartrack.stages.common.lattice import CELL, MIDDLE, sample_view, to_pose
from haartrack.stages.common.values import MARGIN, Integrals, LatticeModel, Pose, Templates
from haartrack.values import Box, Floats, Particles, Scores, Windows

_REPEATED = 0.57  # the share of a candidate under better ones, at which it is the same object


class Inputs(NamedTuple):
    """All that one step brings about one target."""

    windows: Windows
    integrals: Integrals
    particles: Particles
    scores: Scores
    model: LatticeModel
    templates: Templates

    @property
    def frame(self) -> Box:
        return self.windows.frame


class Candidate(NamedTuple):
    """The peak of one cluster of particles."""

    merit: float  # its score, less what its distance costs
    score: float
    distance: float  # from where the target was expected, in target sides
    pose: Pose
    box: Box
    window: int
    place: tuple[float, float]  # in the window's bins


def find_candidates(
    inputs: Inputs, lattice: tuple[int, int], params: CandidateParams, long_term: bool = False
) -> list[Candidate]:
    """The clusters in the long-term window, or in all the others, best first by score and by distance."""
    integrals, particles = inputs.integrals, inputs.particles
    affines = integrals.affines.tolist()
    peaks = find_peaks(
        integrals.sums,
        integrals.affines,
        inputs.model.corners,
        particles.boxes,
        particles.window,
        inputs.scores.values,
        integrals.long_term,
        long_term,
        2 if long_term else 3 + len(affines),
    )
    expected = to_pose(affines[0], MIDDLE, MIDDLE, lattice)
    side = math.sqrt(expected.w * expected.h)
    found = []
    for window, x, y, score in peaks.tolist():
        pose = to_pose(affines[int(window)], x, y, lattice)
        distance = math.hypot(pose.cx - expected.cx, pose.cy - expected.cy) / side
        cost = (
            0
            if long_term
            else params.distance_cost * (1 - math.exp(-0.5 * (distance / params.distance_scale) ** 2))
        )
        found.append(Candidate(score * (1 - cost), score, distance, pose, pose.box, int(window), (x, y)))
    return sorted(found, reverse=True)


def distinct(best: Candidate, candidates: list[Candidate]) -> list[Candidate]:
    """Those that are other objects than `best`. Two windows can see one, and a peak can lie across two."""
    others: list[Candidate] = []
    for other in candidates:
        box = other.box
        if (
            other is not best
            and sum(box.shared_area(it.box) for it in (best, *others)) < _REPEATED * box.area
        ):
            others.append(other)
    return others


def view_of(at: Candidate, integrals: Integrals, lattice: tuple[int, int]) -> Floats:
    return sample_view(integrals.sums[at.window], *at.place, *lattice)


def colours_of(at: Candidate, integrals: Integrals, lattice: tuple[int, int]) -> Floats:
    rows, columns = lattice
    return count_colours(
        integrals.shades[at.window], *at.place, CELL * columns / MARGIN, CELL * rows / MARGIN
    )
