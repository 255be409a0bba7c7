"""The feature reselection stage."""

from collections import deque
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from haartrack.stages.kernels.lattice import COLOUR, fold, hidden_cells
from haartrack.stages.reselect.memory import Memory
from haartrack.stages.reselect.selection import Selection
from haartrack.values import Bools, PerTarget, Track
from haartrack.values.appearance import LASTING, RECENT, Belief, Integrals, LatticeModel, Looks, Palette

_KEPT_MODELS = 5  # a lost target is sought with the oldest: what hid it may have got into the later ones
_SETTLED = 3  # frames for which a cell is masked before it stops scoring: a brief mask is often a limb
_LASTING_EVERY = 4  # reselections from one for the lasting look to the next


@dataclass(frozen=True)
class ReselectionParams:
    rate: Annotated[float, Meta(ge=0, le=1)] = 0.03  # higher follows change sooner, and drifts sooner
    share: Annotated[float, Meta(ge=0.01, le=1)] = 0.75  # of the features to keep
    every: Annotated[int, Meta(ge=1)] = 4  # frames from one reselection to the next


class Learnt(NamedTuple):
    models: PerTarget[LatticeModel]
    looks: PerTarget[Looks]
    palettes: PerTarget[Palette]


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
        learnt = Learnt({}, {}, {})
        for target, learner in self._learners.items():
            lesson = learner.learn(beliefs[target], tracks[target], integrals[target])
            learnt.models[target], learnt.looks[target], learnt.palettes[target] = lesson
        return learnt


class _Learner:
    """One target's memory, and the models made from it."""

    def __init__(self, first: Belief, params: ReselectionParams) -> None:
        self._params = params
        self._memory = Memory(first)
        self._selection = Selection(*self._memory.variance.shape[:2])
        self._weights = np.zeros((2, *self._memory.variance.shape), np.float32)
        self._masks: deque[Bools] = deque(maxlen=_SETTLED)
        self._kept: deque[tuple[LatticeModel, Looks, Palette]] = deque(maxlen=_KEPT_MODELS)

    def learn(
        self, belief: Belief, track: Track, integrals: Integrals
    ) -> tuple[LatticeModel, Looks, Palette]:
        if track.mask is None:  # lost: nothing is learnt
            return self._kept[0]
        if belief.restored:
            self._memory.restore()
            self._kept.clear()
        due = self._memory.frames % self._params.every == 0
        looks, palette = self._memory.learn(belief, track, self._params.rate)
        if due:
            self._reselect(belief, integrals, looks)
        self._kept.append((self._model, looks, palette))
        if not (hidden := track.hidden):
            self._masks.clear()
            return self._kept[-1]
        self._masks.append(track.mask)
        # With half or more switched off, too little is left to find the target by.
        if hidden >= 0.5 or len(self._masks) < _SETTLED:
            return self._kept[-1]
        # Step 5 of Woodley's Algorithm 1. Colour stays on: it already gives an occluder nothing.
        weights = self._weights.copy()
        weights[RECENT, hidden_cells(np.all(self._masks, axis=0))[1::2, 1::2], :COLOUR] = 0
        return LatticeModel(fold(weights)), looks, palette

    def _reselect(self, belief: Belief, integrals: Integrals, looks: Looks) -> None:
        selection, variance = self._selection, self._memory.variance
        selection.observe(integrals.sums[belief.window], belief.place, belief.threat_cells)
        for look in (RECENT, LASTING) if selection.rounds % _LASTING_EVERY == 1 else (RECENT,):
            self._weights[look] = selection.choose(look, looks.templates[look], variance, self._params.share)
        self._model = LatticeModel(fold(self._weights))
