"""Online feature selection, kept away from occluded regions: steps 5 and 6 of Algorithm 1."""

import math
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from haartrack.stage import NO_DELAY, Context, DelayLimits
from haartrack.stages.papers.common import Ensemble, GreyIntegrals, Share
from haartrack.stages.papers.common.haar import covered, dictionary
from haartrack.stages.papers.woodley.boosting import Booster
from haartrack.stages.papers.woodley.search import SURROUND
from haartrack.values import Bools, Ints, PerTarget, State, Track, Windows

FIRST_ROUNDS = 50  # training rounds on a box that the user gives
DRAWS = 1000  # features drawn at random in each round; new classifiers take the unoccluded ones
NEGATIVES = 4  # in each round; a positive example follows each, so that the classes are balanced
LABELS: Bools = np.tile((False, True), NEGATIVES)
_LOST = Track(None, 0.0, State.LOST)


@dataclass(frozen=True)
class SelectionParams:
    selectors: Annotated[int, Meta(ge=1, le=DRAWS)] = 50
    pool: Annotated[int, Meta(ge=1, le=DRAWS)] = 250
    renewals: Annotated[int, Meta(ge=0)] = 2  # how many of the worst classifiers are replaced in each frame
    least_gain: Share = 0.001  # the class means' lowest learning rate; higher adapts faster, and drifts
    overlap: Share = 0.5  # θ₂: a feature with more of its support masked than this is occluded
    occluded: Literal["replace", "deactivate"] = "replace"  # what happens to such a feature
    # Thresholds on the fraction of the box that is masked.
    slight: Share = 0.2  # up to this, the target counts as unoccluded, and its classifier is cached
    significant: Share = 0.5  # beyond this, nothing is learnt, and the cached classifier takes over


@dataclass
class OnlineSelection:
    """Train each target's strong classifier on what is visible of it, against its surroundings."""

    delay_limits: ClassVar[DelayLimits] = dict.fromkeys(("windows", "integrals", "tracks"), NO_DELAY)

    params: SelectionParams
    context: Context
    boosters: PerTarget[Booster] = field(default_factory=dict, init=False)
    cached: PerTarget[Booster] = field(default_factory=dict, init=False)

    def step(
        self, windows: PerTarget[Windows], integrals: PerTarget[GreyIntegrals], tracks: PerTarget[Track]
    ) -> PerTarget[Ensemble]:
        params, boosters, cached = self.params, {}, {}
        for target, cut in windows.items():
            # A box that the user gives is learnt without a mask, whatever a custom stage's track says.
            track = Track(cut.given, 1.0, State.TRACKED) if cut.given else tracks.get(target, _LOST)
            if track.box is None or (hidden := track.hidden) > params.significant:
                boosters[target] = cached[target] = self.cached[target]
                continue
            random, clear = self.context.random(target, cut.step), hidden <= params.slight
            if cut.given is None:
                # Once an occlusion ends, discard what was learnt during it and resume from the cache.
                booster, rounds = (self.cached if clear else self.boosters)[target].copy(), 1
            else:
                booster = Booster.untrained(_draw(random)[: params.pool], params.selectors)
                rounds, clear = FIRST_ROUNDS, True
            for _ in range(rounds):
                active = self._renew(booster, track.mask if hidden else None, clear, random)
                examples = integrals[target].observe_around(0, track.box.centre, _offsets(random))
                booster.train(examples, LABELS, active, params.least_gain)
            boosters[target], cached[target] = booster, booster if clear else self.cached[target]
        self.boosters, self.cached = boosters, cached
        return {target: booster.ensemble() for target, booster in boosters.items()}

    def _renew(self, booster: Booster, mask: Bools | None, clear: bool, random: np.random.Generator) -> Bools:
        """Replace the worst and the occluded features with new ones. Returns which classifiers are active."""
        params = self.params
        fresh, occluded = _draw(random), np.zeros(params.pool, np.bool_)
        if mask is not None:
            under = (
                covered(np.concatenate((booster.features, fresh)), np.ascontiguousarray(mask, np.bool_))
                > params.overlap
            )
            occluded, fresh = under[: params.pool], fresh[~under[params.pool :]]

        places = booster.worst(params.renewals, spared=occluded)
        if params.occluded == "replace" and not clear:
            places = np.concatenate((occluded.nonzero()[0], places), dtype=np.int32)
        places = places[: len(fresh)]  # occluded features that cannot be replaced stay inactive
        booster.replace(places, fresh[: len(places)])
        occluded[places] = False
        return ~occluded


def _draw(random: np.random.Generator) -> Ints:
    return random.integers(len(dictionary().kinds), size=DRAWS, dtype=np.int32)


def _offsets(random: np.random.Generator) -> Ints:
    """The offsets of one round's examples: 0 for positives; negatives at even angles and random distances."""
    offsets, turn = np.zeros((len(LABELS), 2), np.int32), random.random()
    for n, distance in enumerate(random.uniform(SURROUND / 3, SURROUND, NEGATIVES).tolist()):
        angle = math.tau * (n + turn) / NEGATIVES
        across, down = math.cos(angle), math.sin(angle)
        distance /= max(abs(across), abs(down))  # the distance is to a square, not a circle
        offsets[2 * n] = round(distance * across), round(distance * down)
    return offsets
