"""What a target has looked like."""

import numpy as np

from haartrack.jit import Bools2, Floats2, Floats3, Floats4, Out, kernel
from haartrack.stages.common.colours import chance
from haartrack.stages.common.lattice import hidden_cells
from haartrack.stages.common.values import LONG_TERM, SHORT_TERM, Belief, Palette, Templates
from haartrack.stages.kernels.vectors import load, store
from haartrack.stages.reselect.params import ReselectionParams
from haartrack.values import Bools, Floats

# A third pair of histograms holds only the last few frames, because a background can change that fast.
_LATEST, _LATEST_RATE, _LATEST_SHARE = 2, 0.4, 0.25


class Memory:
    """Running means of a target's view and of its histograms, for both templates."""

    def __init__(self, first: Belief, params: ReselectionParams) -> None:
        self._params = params
        self._views, self._histograms = np.stack([first.view] * 2), np.stack([first.colours] * 3)
        self.variance = np.full_like(first.view[1::2, 1::2], 0.02, order="C")
        self._hidden = 0.0
        self.frames = 0
        self._long_term_frames = 2.0

    def restore(self) -> None:
        """Forget all but the long-term template."""
        self._views[:], self._histograms[:], self.frames = (
            self._views[LONG_TERM],
            self._histograms[LONG_TERM],
            0,
        )

    def learn(self, belief: Belief, mask: Bools, hidden: float) -> tuple[Templates, Palette]:
        """Blend in what is visible. `hidden` is the share of the box that `mask` covers."""
        params, views, histograms = self._params, self._views, self._histograms
        if belief.relit:
            histograms[:] = belief.colours
        young = max(3.3 / (1 + self.frames / 10), 1)  # a young mean has few frames to lose
        short_term = min(params.rate * young * belief.trust, 1.0)
        weight = 0.0 if hidden else belief.trust * belief.long_term_trust
        self.frames, self._long_term_frames = self.frames + 1, self._long_term_frames + weight
        # This falls faster than a plain mean's rate, and its sum is finite. So the first frames always
        # count, and a target that stands still cannot creep.
        long_term = weight * self._long_term_frames**-1.4
        self._hidden += 0.3 * (hidden - self._hidden)

        blending = short_term, short_term * params.hidden_rate, long_term, params.anchor
        templates = _blend_views(views, self.variance, belief.view, hidden_cells(mask), *blending)
        clear = (1 - hidden) ** 3
        rates = (
            min(params.colour_rate * short_term * clear, 1.0),
            long_term,
            _LATEST_RATE * belief.trust * clear,
        )
        insides, palette = _blend_histograms(histograms, belief.colours, *rates)
        return Templates(templates, insides, self._hidden), Palette(palette)


@kernel
def _blend_views(
    views: Out[Floats4],
    variance: Out[Floats3],
    view: Floats3,
    hidden: Bools2,
    fast: float,
    masked: float,
    slow: float,
    anchor: float,
) -> Floats:
    """Returns both templates."""
    templates = np.empty_like(views)
    for row in range(view.shape[0]):
        for column in range(view.shape[1]):
            short_term, long_term = (SHORT_TERM, row, column), (LONG_TERM, row, column)
            rate = masked if hidden[row, column] else fast
            seen, new, old = load(view, (row, column)), load(views, short_term), load(views, long_term)
            change = seen - new
            if row % 2 and column % 2:
                cell = (row // 2, column // 2)
                spread = load(variance, cell)
                store(variance, cell, spread + (change * change + 1e-15 - spread) * rate)
            new, old = new + change * rate, old + (seen - old) * slow
            store(views, short_term, new)
            store(views, long_term, old)
            store(templates, short_term, new + (old - new) * anchor)
            store(templates, long_term, old)
    return templates


@kernel
def _blend_histograms(
    means: Out[Floats3], seen: Floats2, short_term: float, long_term: float, latest: float
) -> tuple[Floats, Floats]:
    """Returns each template's histogram inside the target, and each colour's chance."""
    floor = np.float32(1e-15)  # a colour that fades must not become a denormal number, which is slow
    new = seen.ravel()
    for memory, rate in ((SHORT_TERM, short_term), (LONG_TERM, long_term), (_LATEST, latest)):
        mean = means[memory].ravel()
        for n in range(len(mean)):
            mean[n] += np.float32(rate) * (new[n] - mean[n]) + floor
    insides, chances = np.empty(seen.shape, np.float32), np.empty(seen.shape, np.float32)
    for term, share in ((SHORT_TERM, np.float32(_LATEST_SHARE)), (LONG_TERM, np.float32(0))):
        for n in range(seen.shape[1]):
            inside = means[term, 0, n] + share * (means[_LATEST, 0, n] - means[term, 0, n])
            around = means[term, 1, n] + share * (means[_LATEST, 1, n] - means[term, 1, n])
            insides[term, n], chances[term, n] = inside, chance(inside, around)
    return insides, chances
