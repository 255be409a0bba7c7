"""The feature reselection stage."""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from haartrack.stages.kernels.lattice import fold
from haartrack.stages.reselect.memory import Memory
from haartrack.stages.reselect.selection import Selection
from haartrack.values import PerTarget, State, Track, Windows
from haartrack.values.appearance import Belief, Integrals, LatticeModel


@dataclass(frozen=True)
class ReselectionParams:
    rate: Annotated[float, Meta(ge=0, le=1)] = 0.025  # higher follows change sooner, and drifts sooner
    share: Annotated[float, Meta(ge=0.01, le=0.99)] = 0.75  # of the features to keep
    every: Annotated[int, Meta(ge=1)] = 3  # frames from one reselection to the next


class Learnt(NamedTuple):
    models: PerTarget[LatticeModel]


class _Learner:
    """One target's memory, and the model made from it."""

    def __init__(self, first: Belief, params: ReselectionParams) -> None:
        self._params = params
        self._memory = Memory(first)
        self._selection = Selection(*self._memory.variance.shape[:2])
        self._clean = []

    def learn(self, belief: Belief, track: Track, integrals: Integrals) -> LatticeModel:
        """Nothing is learnt while the target is lost."""
        if track.mask is None:
            if 0 and self._clean:
                return self._clean[0]
            return self._model
        memory, due = self._memory, self._memory.frames % self._params.every == 0
        template, colours = memory.learn(belief, track.mask, self._params.rate)
        if due:
            self._selection.observe(integrals.sums[belief.window], belief.place, belief.threat_cells)
            visible = None
            if 0 == 2 and 0 < track.hidden < 0.5:
                visible = ~np.pad(track.mask[1::2, 1::2], 1, "edge")[..., None]
            self._weights = self._selection.choose(
                template[1::2, 1::2], memory.variance, self._params.share, visible
            )
            self._corners = fold(self._weights)
        weights, corners = self._weights, self._corners
        if 0 == 1 and 0 < track.hidden < 0.5:
            weights = weights.copy()
            weights[..., :15] *= ~np.pad(track.mask[1::2, 1::2], 1, "edge")[..., None]
            corners = fold(weights)
        self._model = LatticeModel(weights, corners, template, memory.histograms[0].copy(), colours)
        if track.state is State.TRACKED and belief.trust > 0.95 or not self._clean:
            self._clean = [*self._clean, self._model][-0 or -1 :]
        return self._model


@dataclass
class Reselection:
    """Learn what each target looks like, and reselect its features against background and threats."""

    params: ReselectionParams
    _learners: PerTarget[_Learner] = field(default_factory=dict)

    def step(
        self,
        windows: PerTarget[Windows],
        integrals: PerTarget[Integrals],
        beliefs: PerTarget[Belief],
        tracks: PerTarget[Track],
    ) -> Learnt:
        self._learners = {
            target: _Learner(belief, self.params) if windows[target].given else self._learners[target]
            for target, belief in beliefs.items()
        }
        return Learnt(
            {
                target: learner.learn(beliefs[target], tracks[target], integrals[target])
                for target, learner in self._learners.items()
            }
        )
