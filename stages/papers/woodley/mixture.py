"""A one-dimensional Gaussian mixture for each of many quantities, all fitted at once."""

import math
from typing import NamedTuple, Self

import numpy as np

from haartrack.values import Floats


class Mixtures(NamedTuple):
    """p(h_j) = Σ_k π_kj N(h_j; μ_kj, σ²_kj). Each array is (K, m): a row for each component."""

    weights: Floats
    means: Floats
    variances: Floats

    @classmethod
    def start(cls, samples: Floats, components: int, least_variance: float) -> Self:
        """A component for each equal slice of the sorted values of (N, m) samples."""
        slices = np.arange(len(samples)) * components // len(samples)
        shares = np.eye(components, dtype=np.float32)[slices][..., None]
        return cls._weighed(np.sort(samples, axis=0)[:, None], shares, least_variance)

    def refined(self, samples: Floats, least_variance: float, rounds: int) -> Self:
        """After so many rounds of expectation-maximisation."""
        fitted, samples = self, samples[:, None]  # (N, 1, m)
        for _ in range(rounds):
            shares = fitted._terms(samples)
            fitted = self._weighed(samples, shares / shares.sum(axis=1, keepdims=True), least_variance)
        return fitted

    @classmethod
    def _weighed(cls, samples: Floats, shares: Floats, least_variance: float) -> Self:
        mass = shares.sum(axis=0) + 1e-9
        means = (shares * samples).sum(axis=0) / mass
        variances = (shares * (samples - means) ** 2).sum(axis=0) / mass
        return cls(mass / len(samples) * np.ones_like(means), means, np.maximum(variances, least_variance))

    def density(self, values: Floats) -> Floats:
        """(m,): the likelihood of one value of each quantity."""
        density: Floats = self._terms(values).sum(axis=0)
        return density

    def _terms(self, values: Floats) -> Floats:
        # The limit keeps clear of underflow, which is slow and would leave an outlier with no component.
        exponents = np.minimum((values - self.means) ** 2 / (2 * self.variances), 40)
        terms: Floats = self.weights / np.sqrt(math.tau * self.variances) * np.exp(-exponents)
        return terms
