"""The verification step (section 5): score the particles, and keep their observations."""

from typing import ClassVar, NamedTuple

from haartrack.stage import DelayLimits
from haartrack.stages.papers.common import Ensemble, GreyIntegrals
from haartrack.stages.papers.common.scoring import SCORING_DELAYS, scores_of
from haartrack.stages.papers.wang.values import Observations
from haartrack.values import Particles, PerTarget, Scores


class Verified(NamedTuple):
    scores: PerTarget[Scores]
    observations: PerTarget[Observations]


class Verification:
    """w(z) = Σ h_m(z) / M (eq. 4). Reselection reuses the observations as its negative examples."""

    delay_limits: ClassVar[DelayLimits] = SCORING_DELAYS
    divides: ClassVar[str] = "particles"

    def step(
        self,
        particles: PerTarget[Particles],
        integrals: PerTarget[GreyIntegrals],
        models: PerTarget[Ensemble],
    ) -> Verified:
        verified = Verified({}, {})
        for target, samples in particles.items():
            corners = integrals[target].observe(samples)
            verified.scores[target] = scores_of(corners, models.get(target))
            verified.observations[target] = Observations(corners)
        return verified
