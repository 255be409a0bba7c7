"""The places where a target may be, and a close look at one of them."""

import math
from typing import NamedTuple

from haartrack.stages.assess.clusters import find_peaks
from haartrack.stages.common.colours import count_colours
from haartrack.stages.common.lattice import CELL, MIDDLE, sample_view, to_pose
from haartrack.stages.common.values import MARGIN, Integrals, LatticeModel, Looks, Pose
from haartrack.values import Box, Floats, Particles, Scores

_FAR = 0.37  # the share of its score that a cluster loses far from the expected place
_REACH = 0.9  # the spread of that loss, in target sides


class Inputs(NamedTuple):
    """All that one step brings about one target."""

    frame: Box
    integrals: Integrals
    particles: Particles
    scores: Scores
    model: LatticeModel
    looks: Looks


class Candidate(NamedTuple):
    """The peak of one cluster of particles."""

    merit: float  # its score, less what its distance costs
    score: float
    distance: float  # from where the target was expected, in target sides
    pose: Pose
    box: Box
    window: int
    place: tuple[float, float]  # in the window's bins


def find_candidates(inputs: Inputs, lattice: tuple[int, int], scouting: bool = False) -> list[Candidate]:
    """The clusters in the scout's window, or in all the others, best first by score and by dynamics."""
    integrals, particles = inputs.integrals, inputs.particles
    affines = integrals.affines.tolist()
    peaks = find_peaks(
        integrals.sums,
        integrals.affines,
        inputs.model.corners,
        particles.boxes,
        particles.window,
        inputs.scores.values,
        integrals.scout,
        scouting,
        2 if scouting else 3 + len(affines),
    )
    expected = to_pose(affines[0], MIDDLE, MIDDLE, lattice)
    side = math.sqrt(expected.w * expected.h)
    found = []
    for window, x, y, score in peaks.tolist():
        pose = to_pose(affines[int(window)], x, y, lattice)
        distance = math.hypot(pose.cx - expected.cx, pose.cy - expected.cy) / side
        cost = 0 if scouting else _FAR * (1 - math.exp(-0.5 * (distance / _REACH) ** 2))
        found.append(Candidate(score * (1 - cost), score, distance, pose, pose.box, int(window), (x, y)))
    return sorted(found, reverse=True)


def view_of(at: Candidate, integrals: Integrals, lattice: tuple[int, int]) -> Floats:
    return sample_view(integrals.sums[at.window], *at.place, *lattice)


def colours_of(at: Candidate, integrals: Integrals, lattice: tuple[int, int]) -> Floats:
    rows, columns = lattice
    return count_colours(
        integrals.shades[at.window], *at.place, CELL * columns / MARGIN, CELL * rows / MARGIN
    )
