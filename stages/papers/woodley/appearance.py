"""The local generative model (sections 3.2 and 3.3)."""

import numpy as np

from haartrack.stages.kernels import lnmf
from haartrack.stages.papers.woodley.mixture import Mixtures
from haartrack.stages.papers.woodley.patches import PATCH
from haartrack.values import Bools, Bytes, Floats

GRID = 9  # the bases are initialised as blobs on a GRID × GRID grid
PIXELS, BASES = PATCH**2, GRID**2
SUPPORT = 0.5  # a pixel is in a basis's support if that basis is at least this fraction of the largest there


class LocalModel:
    """Models a patch as x ≈ Bh, with a density p_fg for each coefficient h_j on the unoccluded target."""

    def __init__(self, bases: Floats, mixtures: Mixtures, projection: Floats | None = None) -> None:
        self.bases = bases  # B, (PIXELS, BASES); each column sums to 1
        self.mixtures = mixtures
        self.supports = lnmf.supports(bases, SUPPORT)
        self._projection = scaled_projection(bases) if projection is None else projection

    def coefficients(self, patch: Bytes) -> Floats:
        """h = B⁺x (step 1 of Algorithm 1), in units that make each roughly a grey level."""
        pixels = patch.ravel().astype(np.float32)
        coefficients: Floats = np.einsum("mn,n->m", self._projection, pixels)  # `@` would wake BLAS's threads
        return coefficients

    def reconstruct(self, patch: Bytes) -> Floats:
        """Bh: the least-squares reconstruction of a patch from the bases."""
        return (self.bases @ self.coefficients(patch)).reshape(PATCH, PATCH) * (PIXELS / BASES)

    def outliers(self, patch: Bytes, least_likelihood: float, least_area: int) -> Bools:
        """The supports of the bases with p_fg(h_j) < θ_fg, minus small connected regions (steps 2 to 4)."""
        unlikely = self.mixtures.density(self.coefficients(patch)) < least_likelihood
        return lnmf.without_specks(self.supports[unlikely].any(axis=0).reshape(PATCH, PATCH), least_area)


def scaled_projection(bases: Floats) -> Floats:
    """The pseudo-inverse B⁺, scaled so that the coefficients are roughly grey levels."""
    return lnmf.projection(bases) * (BASES / PIXELS)
