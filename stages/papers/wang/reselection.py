"""The appearance model: selected at the start (section 2), and adjusted while tracking (section 4)."""

from dataclasses import dataclass, field
from itertools import product
from typing import Annotated, ClassVar, Self

import numpy as np
from msgspec import Meta

from haartrack.stage import NO_DELAY, Context, DelayLimits
from haartrack.stages.kernels.fisher import fisher_ratio
from haartrack.stages.papers.common import Ensemble, GreyIntegrals, Share
from haartrack.stages.papers.common.haar import feature_values
from haartrack.stages.papers.wang.features import Moments, features_needed, informative, moments
from haartrack.stages.papers.wang.values import MAX_JITTER, PARTICLES, Belief, Observations
from haartrack.values import Bools, Floats, Ints, PerTarget, Windows

JITTER = np.array(list(product(range(-MAX_JITTER, MAX_JITTER + 1), repeat=2)), np.int32)


@dataclass(frozen=True)
class ReselectionParams:
    pool: Annotated[int, Meta(ge=500, le=5000)] = 4000  # the expected size of F_ori
    power: Annotated[float, Meta(gt=0)] = 0.45  # T of eq. 3; higher selects more features
    width: Annotated[float, Meta(gt=0)] = 0.5  # θ as a share of the gap between the classes' means
    memory: Annotated[int, Meta(ge=1, le=1000)] = 96  # frames of positive examples; higher drifts less
    negatives: Annotated[int, Meta(ge=2, le=PARTICLES)] = 32  # the most that one reselection uses
    against_threats: bool = True  # reselect when there are threats (section 4.1)
    keep: Share = 0.7  # the fraction of the features that such a reselection keeps
    on_change: bool = True  # reselect when the target's appearance changes (section 4.2)
    least_score: Share = 0.75  # a mean score on the positive examples below this counts as a change


@dataclass
class Appearance:
    """One target's model H, and the data that reselection needs."""

    pool: Ints  # (F,): F_ori, as rows of the dictionary
    chosen: Ints  # (M,): indices into the pool
    widths: Floats  # (M,): θ, the half-width of each classifier's interval
    recent: Floats  # (memory, CORNERS): a ring buffer of each recent frame's mean positive example

    @classmethod
    def select(cls, pool: Ints, positives: Floats, negative: Moments, params: ReselectionParams) -> Self:
        """Add features in descending order of their Fisher ratios, until those sum to more than T."""
        positive = moments(positives, pool)
        gap = positive.mean - negative.mean
        ratios = fisher_ratio(gap, positive.scatter, negative.scatter)
        chosen = np.argsort(-ratios, kind="stable")[: features_needed(ratios, params.power)].astype(np.int32)
        recent = np.tile(_mean(positives), (params.memory, 1))
        return cls(pool, chosen, params.width * np.abs(gap[chosen]), recent)

    def ensemble(self) -> Ensemble:
        """h_i(z) = 1 if v_i(z) lies within θ_i of v̄⁺_i (eq. 1), and every classifier has one vote (eq. 4)."""
        features = self.pool.take(self.chosen)
        (mean,) = feature_values(_mean(self.recent), features)
        return Ensemble(features, mean - self.widths, mean + self.widths, np.full_like(mean, 1 / len(mean)))

    def replace(self, failing: Bools, keep: float, negative: Moments, width: float) -> None:
        """Replace features one for one with the best unused ones in the pool, by Fisher ratio.

        All failing features go, and then the weakest, until at most a fraction `keep` of the model remains.
        """
        positive = moments(self.recent, self.pool)
        gap = positive.mean - negative.mean
        ratios = fisher_ratio(gap, positive.scatter * len(JITTER), negative.scatter)
        count = max(int(failing.sum()), len(failing) - int(keep * len(failing)))
        count = min(count, len(self.pool) - len(self.chosen))
        dropped = np.argsort(np.where(failing, -1, ratios[self.chosen]), kind="stable")[:count]
        ratios[self.chosen] = -1
        added = np.sort(np.argpartition(-ratios, count)[:count])
        self.chosen[dropped], self.widths[dropped] = added, width * np.abs(gap[added])


@dataclass
class Reselection:
    """Keep each target's model discriminative, with the background particles as negative examples."""

    delay_limits: ClassVar[DelayLimits] = dict.fromkeys(
        ("windows", "integrals", "observations", "beliefs"), NO_DELAY
    )

    params: ReselectionParams
    context: Context
    appearances: PerTarget[Appearance] = field(default_factory=dict, init=False)
    models: PerTarget[Ensemble] = field(default_factory=dict, init=False)

    def step(
        self,
        windows: PerTarget[Windows],
        integrals: PerTarget[GreyIntegrals],
        observations: PerTarget[Observations],
        beliefs: PerTarget[Belief],
    ) -> PerTarget[Ensemble]:
        params, appearances = self.params, {}
        for target, belief in beliefs.items():
            positives = integrals[target].observe_around(0, belief.box.centre, JITTER)
            observed, step = observations[target].corners, windows[target].step
            if windows[target].given is None:
                appearances[target] = appearance = self.appearances[target]
                appearance.recent[step % params.memory] = _mean(positives)
                self._reselect(appearance, self.models[target], positives, observed, belief)
            else:
                pool = informative(positives, params.pool, self.context.random(target, step))
                negative = _negative_moments(observed, belief.background(), pool, PARTICLES)
                appearances[target] = Appearance.select(pool, positives, negative, params)
        self.appearances = appearances
        self.models = {target: appearance.ensemble() for target, appearance in appearances.items()}
        return self.models

    def _reselect(
        self, appearance: Appearance, model: Ensemble, positives: Floats, observed: Floats, belief: Belief
    ) -> None:
        params = self.params
        if params.against_threats and len(belief.threatening):
            particles, keep = belief.threatening, params.keep
        elif params.on_change and model.score(positives).sum() < params.least_score * len(positives):
            particles, keep = belief.background(), 1
        else:
            return
        negative = _negative_moments(observed, particles, appearance.pool, params.negatives)
        appearance.replace(failing(model, positives), keep, negative, params.width)


def failing(model: Ensemble, positives: Floats) -> Bools:
    """H2: the classifiers that output 0 on most of the positive examples (the object observations)."""
    values = feature_values(positives, model.features)
    misses: Bools = ((values < model.low) | (values > model.high)).sum(axis=0) > len(positives) / 2
    return misses


def _mean(corners: Floats) -> Floats:
    """(1, CORNERS): the mean sample. Features are linear, so their values on it are their means."""
    return np.asarray(np.einsum("nc->c", corners)[None] / len(corners), np.float32)


def _negative_moments(observed: Floats, particles: Ints, pool: Ints, limit: int) -> Moments:
    """The moments of the negative examples `particles`, estimated from at most `limit` of them.

    A scatter is a sum, so it grows with the number of particles. It is rescaled to the paper's count, so that
    the threshold T means the same whatever `particles.count` is.
    """
    if not len(particles):  # with very few particles, none may lie on the background
        return Moments(*np.zeros((2, len(pool)), np.float32))
    sample = particles[:: -(-len(particles) // limit)]
    mean, scatter = moments(observed[sample], pool)
    return Moments(mean, scatter * (len(particles) / len(sample) * PARTICLES / len(observed)))
