"""What a target has looked like."""

import numpy as np

from haartrack.jit import Bools2, Floats2, Floats3, Floats4, Out, kernel
from haartrack.stages.common.colours import chance
from haartrack.stages.common.lattice import hidden_cells
from haartrack.stages.common.values import LASTING, RECENT, Belief, Looks, Palette
from haartrack.stages.kernels.vectors import load, store
from haartrack.values import Bools, Floats

_ANCHOR = 0.3  # the lasting view's share in the recent template, which holds drift back
_LEAST_LASTING_RATE = 0.0015
_LEAK = 0.12  # a hidden cell's share of the recent rate: the mask can be wrong, and must not freeze the model
_COLOUR_RATE = 1.6  # as a share of the view's rate
# A third pair of histograms holds only the last few frames, because a background can change that fast.
_LATEST, _LATEST_RATE, _LATEST_SHARE = 2, 0.4, 0.25


class Memory:
    """Running means of a target's view and of its histograms, for both looks."""

    def __init__(self, first: Belief) -> None:
        self._views, self._histograms = np.stack([first.view] * 2), np.stack([first.colours] * 3)
        self.variance = np.full_like(first.view[1::2, 1::2], 0.02, order="C")
        self._hidden = 0.0
        self.frames = 0
        self._lasting_frames = 2.0

    def restore(self) -> None:
        """Forget all but the lasting look."""
        self._views[:], self._histograms[:], self.frames = self._views[LASTING], self._histograms[LASTING], 0

    def learn(self, belief: Belief, mask: Bools, hidden: float, rate: float) -> tuple[Looks, Palette]:
        """Blend in what is visible. `hidden` is the share of the box that `mask` covers."""
        views, histograms = self._views, self._histograms
        young = max(3.3 / (1 + self.frames / 10), 1)  # a young mean has few frames to lose
        recent = min(rate * young * belief.trust, 1.0)
        weight = 0.0 if hidden else belief.trust * belief.familiarity
        self.frames, self._lasting_frames = self.frames + 1, self._lasting_frames + weight
        # This falls faster than a plain mean's rate, so that the first frames always count.
        lasting = weight * max(self._lasting_frames**-1.4, _LEAST_LASTING_RATE)
        self._hidden += 0.3 * (hidden - self._hidden)

        templates = _blend_views(views, self.variance, belief.view, hidden_cells(mask), recent, lasting)
        clear = (1 - hidden) ** 3
        rates = min(_COLOUR_RATE * recent * clear, 1.0), lasting, _LATEST_RATE * belief.trust * clear
        insides, palette = _blend_histograms(histograms, belief.colours, *rates)
        return Looks(templates, insides, self._hidden), Palette(palette)


@kernel
def _blend_views(
    views: Out[Floats4], variance: Out[Floats3], view: Floats3, hidden: Bools2, fast: float, slow: float
) -> Floats:
    """Returns each look's template."""
    templates = np.empty_like(views)
    for row in range(view.shape[0]):
        for column in range(view.shape[1]):
            recent, lasting = (RECENT, row, column), (LASTING, row, column)
            rate = fast * _LEAK if hidden[row, column] else fast
            seen, new, old = load(view, (row, column)), load(views, recent), load(views, lasting)
            change = seen - new
            if row % 2 and column % 2:
                cell = (row // 2, column // 2)
                spread = load(variance, cell)
                store(variance, cell, spread + (change * change + 1e-15 - spread) * rate)
            new, old = new + change * rate, old + (seen - old) * slow
            store(views, recent, new)
            store(views, lasting, old)
            store(templates, recent, new + (old - new) * _ANCHOR)
            store(templates, lasting, old)
    return templates


@kernel
def _blend_histograms(
    means: Out[Floats3], seen: Floats2, recent: float, lasting: float, latest: float
) -> tuple[Floats, Floats]:
    """Returns each look's histogram inside the target, and each colour's chance."""
    floor = np.float32(1e-15)  # a colour that fades must not become a denormal number, which is slow
    new = seen.ravel()
    for memory, rate in ((RECENT, recent), (LASTING, lasting), (_LATEST, latest)):
        mean = means[memory].ravel()
        for n in range(len(mean)):
            mean[n] += np.float32(rate) * (new[n] - mean[n]) + floor
    insides, chances = np.empty(seen.shape, np.float32), np.empty(seen.shape, np.float32)
    for look, share in ((RECENT, np.float32(_LATEST_SHARE)), (LASTING, np.float32(0))):
        for n in range(seen.shape[1]):
            inside = means[look, 0, n] + share * (means[_LATEST, 0, n] - means[look, 0, n])
            around = means[look, 1, n] + share * (means[_LATEST, 1, n] - means[look, 1, n])
            insides[look, n], chances[look, n] = inside, chance(inside, around)
    return insides, chances
