"""Online AdaBoost for feature selection, after Grabner and Bischof, with one pool shared by all selectors."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from haartrack.jit import Bools1, Bools2, Floats1, Floats2, Ints1, Out, kernel
from haartrack.stages.papers.common import Ensemble
from haartrack.stages.papers.common.haar import feature_values
from haartrack.values import Bools, Floats, Ints


@dataclass
class Booster:
    """N selectors, each of which picks one of the same M weak classifiers."""

    features: Ints  # (M,): rows of the dictionary
    means: Floats  # (2, M): each feature's running mean on the background, and on the object
    seen: Floats  # (2, M): the number of examples in each mean
    right: Floats  # (N, M): λ_corr, the summed importance of the examples that a classifier got right
    wrong: Floats  # (N, M): λ_wrong, the same for those that it got wrong
    picks: Ints  # (N,): each selector's classifier
    alphas: Floats  # (N,): its voting weight

    @classmethod
    def untrained(cls, features: Ints, selectors: int) -> Self:
        means, seen = np.zeros((2, 2, len(features)), np.float32)
        right, wrong = np.ones((2, selectors, len(features)), np.float32)
        return cls(
            features,
            means,
            seen,
            right,
            wrong,
            np.zeros(selectors, np.int32),
            np.zeros(selectors, np.float32),
        )

    def copy(self) -> Self:
        return type(self)(*(array.copy() for array in vars(self).values()))

    def replace(self, places: Ints, features: Ints) -> None:
        """Put untrained classifiers for `features` at these indices of the pool."""
        self.features[places] = features
        self.means[:, places] = self.seen[:, places] = 0
        self.right[:, places] = self.wrong[:, places] = 1

    def worst(self, count: int, spared: Bools) -> Ints:
        """Up to `count` unpicked, not `spared` classifiers with the highest error in their best selector."""
        errors = np.where(spared, -1, (self.wrong / (self.right + self.wrong)).min(axis=0))
        errors[self.picks] = -1
        places = np.argsort(-errors, kind="stable")[:count].astype(np.int32)
        return places[errors[places] >= 0]

    def train(self, examples: Floats, labels: Bools, active: Bools, least_gain: float) -> None:
        """Learn from each example in turn. A classifier that is not `active` neither learns nor is picked."""
        if labels.shape != (len(examples),) or active.shape != self.features.shape:
            raise ValueError("it needs a label for each example and a flag for each classifier")
        values = np.ascontiguousarray(feature_values(examples, self.features))
        correct = update_classifiers(values, labels, active, least_gain, self.means, self.seen)
        update_selectors(correct, active, self.right, self.wrong, self.picks, self.alphas)

    def ensemble(self) -> Ensemble:
        """The strong classifier. Each pick votes α for values on the object's side of its means' midpoint."""
        picks, alphas = self.picks[self.alphas > 0], self.alphas[self.alphas > 0]
        background, target = self.means[:, picks]
        midpoint = (background + target) / 2
        low = np.where(target > background, midpoint, -np.inf)
        high = np.where(target > background, np.inf, midpoint)
        return Ensemble(self.features[picks], low, high, alphas / alphas.sum())


@kernel
def update_classifiers(
    values: Floats2,
    labels: Bools1,
    active: Bools1,
    least_gain: float,
    means: Out[Floats2],
    seen: Out[Floats2],
) -> Bools:
    """Update each class's mean, and say which classifiers then get each example right.

    Each mean is a Kalman filter for a constant with no prior, so its gain is 1/n at the nth example. The gain
    never falls below `least_gain`.
    """
    correct = np.empty(values.shape, np.bool_)
    for example in range(len(values)):
        own, other = int(labels[example]), 1 - int(labels[example])
        for m in range(values.shape[1]):
            value = values[example, m]
            if active[m]:
                seen[own, m] += 1
                means[own, m] += max(1 / seen[own, m], least_gain) * (value - means[own, m])
            correct[example, m] = abs(value - means[own, m]) < abs(value - means[other, m])
    return correct


@kernel
def update_selectors(
    correct: Bools2,
    active: Bools1,
    right: Out[Floats2],
    wrong: Out[Floats2],
    picks: Out[Ints1],
    alphas: Out[Floats1],
) -> None:
    """Pass each example through the selectors in order, with an importance λ that starts at 1.

    A selector adds λ to λ_corr or λ_wrong of every classifier, and picks the one with the lowest
    e = λ_wrong / (λ_corr + λ_wrong) that no earlier selector took. Then α = ½ ln((1 − e) / e), and λ is
    divided by 2(1 − e) if the pick was right, or by 2e if it was wrong. No pick with e ≥ ½ gets a vote.
    """
    selectors, pool = right.shape
    errors, barred = np.empty(pool, np.float32), np.empty(pool, np.float32)
    for example in range(len(correct)):
        hits = correct[example]
        for m in range(pool):
            barred[m] = not active[m]
        importance = np.float32(1)
        for n in range(selectors):
            for m in range(pool):
                right[n, m] += importance * np.float32(active[m] & hits[m])
                wrong[n, m] += importance * np.float32(active[m] & ~hits[m])
                errors[m] = wrong[n, m] / (right[n, m] + wrong[n, m]) + barred[m]
            pick, error = 0, errors[0]
            for m in range(pool):
                if errors[m] < error:
                    pick, error = m, errors[m]
            picks[n], alphas[n] = pick, 0
            if error < 0.5:
                barred[pick] = 1
                alphas[n] = math.log((1 - error) / error) / 2
                importance = np.float32(importance / (2 * (1 - error) if hits[pick] else 2 * error))
