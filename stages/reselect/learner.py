"""Learn one target's appearance, frame after frame."""

from collections import deque
from typing import TypeAlias

import cv2
import numpy as np

from haartrack.stages.common.lattice import COLOUR, RIM, fold, hidden_cells
from haartrack.stages.common.values import (
    LONG_TERM,
    SHORT_TERM,
    Belief,
    Integrals,
    LatticeModel,
    Palette,
    Templates,
)
from haartrack.stages.reselect.memory import Memory
from haartrack.stages.reselect.params import ReselectionParams
from haartrack.stages.reselect.selection import Selection
from haartrack.values import Bools

Appearance: TypeAlias = tuple[LatticeModel, Templates, Palette]

_KEPT_MODELS = 5  # a lost target is sought with the oldest: what hid it may have got into the later ones
_SETTLED = 3  # frames for which a cell is masked before it stops scoring: a brief mask is often a limb
_LONG_TERM_EVERY = 4  # reselections from one for the long-term template to the next


class Learner:
    """One target's memory, and the models made from it."""

    def __init__(self, first: Belief, params: ReselectionParams) -> None:
        self._params = params
        self._memory = Memory(first, params)
        self._selection = Selection(params, *self._memory.variance.shape[:2])
        self._weights = np.zeros((2, *self._memory.variance.shape), np.float32)
        self._masks: deque[Bools] = deque(maxlen=_SETTLED)
        self._kept: deque[Appearance] = deque(maxlen=_KEPT_MODELS)

    def while_lost(self) -> Appearance:
        return self._kept[0]

    def learn(self, belief: Belief, mask: Bools | None, integrals: Integrals) -> Appearance:
        """Learn from a frame in which the target was found. Without a mask, all of it is visible."""
        mask = _on_grid(mask, belief.view.shape[0] - 2 * RIM, belief.view.shape[1] - 2 * RIM)
        hidden = int(np.count_nonzero(mask)) / mask.size
        if belief.redetected:
            self._memory.restore()
        if belief.redetected or belief.relit:
            self._kept.clear()
        due = self._memory.frames % self._params.every == 0
        templates, palette = self._memory.learn(belief, mask, hidden)
        if due:
            self._reselect(belief, integrals, templates)
        self._kept.append((self._model, templates, palette))
        if not hidden:
            self._masks.clear()
            return self._kept[-1]
        self._masks.append(mask)
        # With half or more switched off, too little is left to find the target by.
        if hidden >= 0.5 or len(self._masks) < _SETTLED:
            return self._kept[-1]
        # Step 5 of Woodley's Algorithm 1. Colour stays on: it already gives an occluder nothing.
        weights = self._weights.copy()
        weights[SHORT_TERM, hidden_cells(np.all(self._masks, axis=0))[1::2, 1::2], :COLOUR] = 0
        return LatticeModel(fold(weights)), templates, palette

    def _reselect(self, belief: Belief, integrals: Integrals, templates: Templates) -> None:
        selection, variance = self._selection, self._memory.variance
        selection.observe(integrals.sums[belief.window], belief.place, belief.threat_cells)
        for term in (SHORT_TERM, LONG_TERM) if selection.rounds % _LONG_TERM_EVERY == 1 else (SHORT_TERM,):
            self._weights[term] = selection.choose(term, templates.views[term], variance)
        self._model = LatticeModel(fold(self._weights))


def _on_grid(mask: Bools | None, rows: int, columns: int) -> Bools:
    """A track's mask may have any size, but the kernels need it on the view's own grid."""
    if mask is None:
        return np.zeros((rows, columns), np.bool_)
    if mask.shape == (rows, columns):
        return np.ascontiguousarray(mask, np.bool_)
    shares = cv2.resize((mask != 0).astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
    return np.asarray(shares >= 0.5)
