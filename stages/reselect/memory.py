"""What a target has looked like."""

import numpy as np

from haartrack.jit import Bools2, Floats3, Out, kernel
from haartrack.stages.kernels.colours import learn_colours
from haartrack.stages.kernels.lattice import COLOUR
from haartrack.stages.kernels.vectors import load, store
from haartrack.values import Bools, Floats
from haartrack.values.appearance import Belief


class Memory:
    """A recent mean view that follows change, a lasting one that stops drift, and colour histograms."""

    def __init__(self, first: Belief) -> None:
        self._recent, self._lasting = first.view.copy(), first.view.copy()
        self.variance = np.full_like(first.view[1::2, 1::2], 0.02, order="C")
        self.histograms = first.colours.copy()
        self.frames = 0

    def learn(self, belief: Belief, hidden: Bools, rate: float) -> tuple[Floats, Floats]:
        """Blend in what is visible. Returns the template, and each colour's probability."""
        if self.frames == 1:  # the first view came before there was a colour model
            self._recent[..., COLOUR] = self._lasting[..., COLOUR] = belief.view[..., COLOUR]
        fast = belief.trust * max(rate, 1 / (self.frames + 10))
        template = _blend(
            self._recent,
            self._lasting,
            self.variance,
            belief.view,
            hidden,
            fast,
            belief.trust * 0.001,
            0.2,
            0.3,
        )
        visible = 1 - np.count_nonzero(hidden) / hidden.size
        self.frames += 1
        return template, learn_colours(
            self.histograms, belief.colours, belief.trust * 0.035 * visible**3, 2e-4
        )


@kernel
def _blend(
    recent: Out[Floats3],
    lasting: Out[Floats3],
    variance: Out[Floats3],
    view: Floats3,
    hidden: Bools2,
    fast: float,
    slow: float,
    _LEAK: float,
    _LASTING_SHARE: float,
) -> Floats:
    template = np.empty_like(recent)
    rim = (view.shape[0] - hidden.shape[0]) // 2
    for row in range(view.shape[0]):
        # A cell outside the box is hidden if the nearest one inside is.
        covered = hidden[min(max(row - rim, 0), hidden.shape[0] - 1)]
        for column in range(view.shape[1]):
            at = (row, column)
            share = _LEAK if covered[min(max(column - rim, 0), len(covered) - 1)] else 1.0
            seen, new, old = load(view, at), load(recent, at), load(lasting, at)
            change = seen - new
            if row % 2 and column % 2:
                cell = (row // 2, column // 2)
                spread = load(variance, cell)
                store(variance, cell, spread + (change * change + 1e-15 - spread) * (fast * share))
            new, old = new + change * (fast * share), old + (seen - old) * (slow * share)
            store(recent, at, new)
            store(lasting, at, old)
            store(template, at, new + (old - new) * _LASTING_SHARE)
    return template
