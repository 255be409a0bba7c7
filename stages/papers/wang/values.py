"""The values that only this method passes between its stages."""

from dataclasses import dataclass

import numpy as np

from haartrack.values import Box, Floats, Ints

PARTICLES = 1089  # the paper's count
MAX_JITTER = 2  # window pixels by which an object observation may be off


@dataclass(frozen=True, slots=True)
class Observations:
    """V(z) for every particle, in the form from which each feature's value is one short sum."""

    corners: Floats  # (N, CORNERS)


@dataclass(frozen=True, slots=True)
class Belief:
    """Where the target is, and which particles saw something else."""

    box: Box
    velocity: tuple[float, float]  # frame pixels a step
    clusters: Ints  # (N,): each particle's cluster
    chosen: int  # the target's cluster
    threatening: Ints  # the particles on the peaks that could be taken for it

    def background(self) -> Ints:
        """The particles of every cluster but the target's."""
        return np.flatnonzero(self.clusters != self.chosen).astype(np.int32)
