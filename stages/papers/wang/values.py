"""The values that only this method passes between its stages."""

from dataclasses import dataclass

import numpy as np

from haartrack.values import Box, Floats, Ints

PARTICLES = 1089  # the paper's count
MAX_JITTER = 2  # the largest shift of a positive example from the target, in window pixels


@dataclass(frozen=True, slots=True)
class Observations:
    """V(z) for every particle, stored as the lattice values from which any feature can be computed."""

    corners: Floats  # (N, CORNERS)


@dataclass(frozen=True, slots=True)
class Belief:
    """The target's estimated box and velocity, and which particles lie on the background."""

    box: Box
    velocity: tuple[float, float]  # in frame pixels per step
    clusters: Ints  # (N,): each particle's cluster
    chosen: int  # the target's cluster
    threatening: Ints  # the indices of the particles near the threats' peaks

    def background(self) -> Ints:
        """The particles of every cluster but the target's."""
        return np.flatnonzero(self.clusters != self.chosen).astype(np.int32)
