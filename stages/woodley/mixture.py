"""A one-dimensional Gaussian mixture for each of many quantities, all fitted at once."""

import math
from typing import NamedTuple, Self

import numpy as np

from haartrack.values import Floats

EM_ROUNDS = 15


class Mixtures(NamedTuple):
    """p(h_j) = Σ_k π_kj N(h_j; μ_kj, σ²_kj). Each array is (K, m): a row for each component."""

    weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def fit(cls, samples: Floats, components: int, least_variance: float) -> Self:
        """Expectation-maximisation on (N, m) samples, starting from equal slices of the sorted values."""
        samples = np.sort(samples, axis=0)[:, None]  # (N, 1, m)
        slices = np.arange(len(samples)) * components // len(samples)
        shares = np.eye(components, dtype=np.float32)[slices][..., None] * np.ones_like(samples)
        for _ in range(EM_ROUNDS):
            mass = shares.sum(axis=0) + 1e-9
            means = (shares * samples).sum(axis=0) / mass
            variances = (shares * (samples - means) ** 2).sum(axis=0) / mass
            fitted = cls(mass / len(samples), means, np.maximum(variances, least_variance))
            shares = fitted._terms(samples)
            shares /= shares.sum(axis=1, keepdims=True)
        return fitted

    def density(self, values: Floats) -> Floats:
        """(m,): the likelihood of one value of each quantity."""
        density: Floats = self._terms(values).sum(axis=0)
        return density

    def _terms(self, values: Floats) -> Floats:
        # The limit keeps clear of underflow, which is slow and would leave an outlier with no component.
        exponents = np.minimum((values - self.means) ** 2 / (2 * self.variances), 40)
        terms: Floats = self.weights / np.sqrt(math.tau * self.variances) * np.exp(-exponents)
        return terms
