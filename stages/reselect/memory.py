"""What a target has looked like."""

import numpy as np

from haartrack.jit import Bools2, Floats3, Out, kernel
from haartrack.stages.kernels.colours import learn_colours
from haartrack.stages.kernels.lattice import COLOUR, hidden_cells
from haartrack.stages.kernels.vectors import load, store
from haartrack.values import Floats, Track
from haartrack.values.appearance import Belief

_LASTING_SHARE = 0.3  # of the template
_LASTING_RATE = 0.04  # as a share of the recent view's rate
_COLOUR_RATE = 1.4  # likewise
_LEAK = 0.2  # a hidden cell's share of the recent rate: the mask can be wrong, and must not freeze the model


class Memory:
    """A recent mean view that follows change, a lasting one that stops drift, and colour histograms."""

    def __init__(self, first: Belief) -> None:
        self._recent, self._lasting = first.view.copy(), first.view.copy()
        self.variance = np.full_like(first.view[1::2, 1::2], 0.02, order="C")
        self.histograms = first.colours.copy()
        self.frames = 0

    def learn(self, belief: Belief, track: Track, rate: float) -> tuple[Floats, Floats]:
        """Blend in what is visible. Returns the template, and each colour's probability."""
        assert track.mask is not None
        if self.frames == 1:  # the first view came before there was a colour model
            self._recent[..., COLOUR] = self._lasting[..., COLOUR] = belief.view[..., COLOUR]
        rate *= belief.trust
        fast = rate * max(4 / (1 + self.frames / 10), 1)  # a young mean has few frames to lose
        hidden = hidden_cells(track.mask)
        template = _blend(
            self._recent,
            self._lasting,
            self.variance,
            belief.view,
            hidden,
            min(fast, 1),
            rate * _LASTING_RATE,
        )
        self.frames += 1
        colour_rate = min(_COLOUR_RATE * rate * (1 - track.hidden) ** 3, 1)
        return template, learn_colours(self.histograms, belief.colours, colour_rate)


@kernel
def _blend(
    recent: Out[Floats3],
    lasting: Out[Floats3],
    variance: Out[Floats3],
    view: Floats3,
    hidden: Bools2,
    fast: float,
    slow: float,
) -> Floats:
    template = np.empty_like(recent)
    for row in range(view.shape[0]):
        for column in range(view.shape[1]):
            at = (row, column)
            recent_rate, lasting_rate = (fast * _LEAK, 0.0) if hidden[at] else (fast, slow)
            seen, new, old = load(view, at), load(recent, at), load(lasting, at)
            change = seen - new
            if row % 2 and column % 2:
                cell = (row // 2, column // 2)
                spread = load(variance, cell)
                store(variance, cell, spread + (change * change + 1e-15 - spread) * recent_rate)
            new, old = new + change * recent_rate, old + (seen - old) * lasting_rate
            store(recent, at, new)
            store(lasting, at, old)
            store(template, at, new + (old - new) * _LASTING_SHARE)
    return template
