"""The feature reselection stage."""

from collections import deque
from dataclasses import dataclass, field, replace
from typing import Annotated, NamedTuple

from msgspec import Meta

from haartrack.stages.kernels.lattice import COLOUR, fold, hidden_cells
from haartrack.stages.reselect.memory import Memory
from haartrack.stages.reselect.selection import Selection
from haartrack.values import Bools, PerTarget, Track
from haartrack.values.appearance import Belief, Integrals, LatticeModel

_KEPT_MODELS = 5  # a lost target is sought with the oldest: what hid it may have got into the later ones


@dataclass(frozen=True)
class ReselectionParams:
    rate: Annotated[float, Meta(ge=0, le=1)] = 0.025  # higher follows change sooner, and drifts sooner
    share: Annotated[float, Meta(ge=0.01, le=1)] = 0.75  # of the features to keep
    every: Annotated[int, Meta(ge=1)] = 4  # frames from one reselection to the next


class Learnt(NamedTuple):
    models: PerTarget[LatticeModel]


@dataclass
class Reselection:
    """Learn what each target looks like, and reselect its features against background and threats."""

    params: ReselectionParams
    _learners: PerTarget["_Learner"] = field(default_factory=dict)

    def step(
        self, integrals: PerTarget[Integrals], beliefs: PerTarget[Belief], tracks: PerTarget[Track]
    ) -> Learnt:
        self._learners = {
            target: _Learner(belief, self.params) if belief.given else self._learners[target]
            for target, belief in beliefs.items()
        }
        learners = self._learners.items()
        return Learnt(
            {target: it.learn(beliefs[target], tracks[target], integrals[target]) for target, it in learners}
        )


class _Learner:
    """One target's memory, and the models made from it."""

    def __init__(self, first: Belief, params: ReselectionParams) -> None:
        self._params = params
        self._memory = Memory(first)
        self._selection = Selection(*self._memory.variance.shape[:2])
        self._kept: deque[LatticeModel] = deque(maxlen=_KEPT_MODELS)

    def learn(self, belief: Belief, track: Track, integrals: Integrals) -> LatticeModel:
        if track.mask is None:  # lost: nothing is learnt
            return self._kept[0]
        memory, due = self._memory, self._memory.frames % self._params.every == 0
        template, colours = memory.learn(belief, track, self._params.rate)
        if due:
            self._selection.observe(integrals.sums[belief.window], belief.place, belief.threat_cells)
            self._weights = self._selection.choose(template[1::2, 1::2], memory.variance, self._params.share)
            self._corners = fold(self._weights)
        model = LatticeModel(self._weights, self._corners, template, memory.histograms[0].copy(), colours)
        self._kept.append(model)
        # With half or more switched off, too little is left to find the target by.
        return _switch_off(model, track.mask) if 0 < track.hidden < 0.5 else model


def _switch_off(model: LatticeModel, mask: Bools) -> LatticeModel:
    """Step 5 of Woodley's Algorithm 1. Colour stays on: it already gives an occluder nothing."""
    weights = model.weights.copy()
    weights[hidden_cells(mask)[1::2, 1::2], :COLOUR] = 0
    return replace(model, weights=weights, corners=fold(weights))
