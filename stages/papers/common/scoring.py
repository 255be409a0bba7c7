"""The Haar scoring stage of both papers."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from haartrack.stage import NO_DELAY, DelayLimit, DelayLimits
from haartrack.stages.papers.common.haar import CELLS, dictionary, vote
from haartrack.stages.papers.common.integral import GreyIntegrals
from haartrack.values import Floats, Ints, Model, Particles, PerTarget, Scores

SCORING_DELAYS: DelayLimits = {
    "particles": NO_DELAY,
    "integrals": NO_DELAY,
    "models": DelayLimit(1, "the published method scores each frame with the previous frame's classifier"),
}


@dataclass(frozen=True, slots=True)
class Ensemble(Model):
    """M weak classifiers, each of which votes for a sample if its feature's value lies in an interval."""

    features: Ints  # (M,): rows of the dictionary
    low: Floats  # (M,); a one-sided threshold has an infinite `low` or `high`
    high: Floats
    votes: Floats  # (M,): they sum to 1

    def score(self, corners: Floats) -> Floats:
        """(N,): the weighted fraction of the classifiers that accept each sample."""
        return vote(corners, self.features, self.low, self.high, self.votes)

    def supports(self) -> Floats:
        strength = self.votes / self.votes.max(initial=1e-9)
        return np.column_stack((dictionary().rectangles[self.features] / CELLS, strength)).astype(np.float32)


class EnsembleScoring:
    """Score every particle with its target's classifiers."""

    delay_limits: ClassVar[DelayLimits] = SCORING_DELAYS
    divides: ClassVar[str] = "particles"

    def step(
        self,
        particles: PerTarget[Particles],
        integrals: PerTarget[GreyIntegrals],
        models: PerTarget[Ensemble],
    ) -> PerTarget[Scores]:
        return {
            target: scores_of(integrals[target].observe(samples), models.get(target))
            for target, samples in particles.items()
        }


def scores_of(corners: Floats, model: Ensemble | None) -> Scores:
    """A new target has no model yet, and scores 0 everywhere."""
    return Scores(np.zeros(len(corners), np.float32) if model is None else model.score(corners))
