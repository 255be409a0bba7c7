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
        """Initialise from (N, m) samples: sort each column, and fit one component to each equal slice."""
        slices = np.arange(len(samples)) * components // len(samples)
        memberships = np.eye(components, dtype=np.float32)[slices][..., None]
        return cls._from_memberships(np.sort(samples, axis=0)[:, None], memberships, least_variance)

    def refined(self, samples: Floats, least_variance: float, rounds: int) -> Self:
        """The mixtures after `rounds` iterations of expectation-maximisation."""
        fitted, samples = self, samples[:, None]  # (N, 1, m)
        for _ in range(rounds):
            memberships = fitted._terms(samples)
            fitted = self._from_memberships(
                samples, memberships / memberships.sum(axis=1, keepdims=True), least_variance
            )
        return fitted

    @classmethod
    def _from_memberships(cls, samples: Floats, memberships: Floats, least_variance: float) -> Self:
        mass = memberships.sum(axis=0) + 1e-9
        means = (memberships * samples).sum(axis=0) / mass
        variances = (memberships * (samples - means) ** 2).sum(axis=0) / mass
        return cls(mass / len(samples) * np.ones_like(means), means, np.maximum(variances, least_variance))

    def density(self, values: Floats) -> Floats:
        """(m,): the likelihood of one value of each quantity."""
        density: Floats = self._terms(values).sum(axis=0)
        return density

    def _terms(self, values: Floats) -> Floats:
        # The cap avoids underflow, which is slow and would give an outlier zero density in every component.
        exponents = np.minimum((values - self.means) ** 2 / (2 * self.variances), 40)
        terms: Floats = self.weights / np.sqrt(math.tau * self.variances) * np.exp(-exponents)
        return terms
