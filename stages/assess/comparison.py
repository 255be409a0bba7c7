"""Compare a candidate with what is remembered of its target."""

from typing import NamedTuple

import numpy as np

from haartrack.jit import Floats2, Floats3, Floats4, inline, kernel
from haartrack.stages.assess.alignment import SHARES, cell_weights, mean_cell
from haartrack.stages.common.colours import likeness
from haartrack.stages.common.values import LONG_TERM, SHORT_TERM
from haartrack.stages.kernels.vectors import load, splat, total


class Likeness(NamedTuple):
    """Correlations of views, from −1 to 1, and likenesses of histograms, from 0 to 1."""

    shape: float  # with the short-term template
    colour: float
    long_term_shape: float
    long_term_colour: float
    contrast: float  # how far its colours differ from those round it: background and walls have none

    @property
    def long_term(self) -> float:
        return (self.long_term_shape + self.long_term_colour) / 2


@inline
def _correlation(view: Floats3, other: Floats3, weights: Floats2) -> float:
    view_mean, other_mean = mean_cell(view, weights), mean_cell(other, weights)
    vv = vo = oo = splat(0)
    for row in range(1, view.shape[0] - 1):
        for column in range(1 + row % 2, view.shape[1] - 1, 2):
            v, o = load(view, (row, column)) - view_mean, load(other, (row, column)) - other_mean
            weight = weights[row, column]
            vv, vo, oo = vv + v * v * weight, vo + v * o * weight, oo + o * o * weight
    shares = load(SHARES, 0) * load(SHARES, 0)
    correlation: float = total(vo * shares) / np.sqrt(total(vv * shares) * total(oo * shares) + 1e-9)
    return correlation


@kernel
def compare(
    view: Floats3, colours: Floats2, templates: Floats4, histograms: Floats2
) -> tuple[float, float, float, float, float]:
    """The fields of a `Likeness`."""
    weights = cell_weights(view)
    return (
        _correlation(view, templates[SHORT_TERM], weights),
        likeness(colours[0], histograms[SHORT_TERM]),
        _correlation(view, templates[LONG_TERM], weights),
        likeness(colours[0], histograms[LONG_TERM]),
        1 - likeness(colours[0], colours[1]),
    )
