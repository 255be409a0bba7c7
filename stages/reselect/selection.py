"""Choose and weigh one target's features by Fisher's criterion."""

from functools import cache

import numpy as np

from haartrack.jit import Floats3, kernel
from haartrack.stages.common.lattice import COLOUR, DIRECTIONS, turning
from haartrack.stages.common.values import MARGIN
from haartrack.stages.kernels.fisher import fisher_ratio
from haartrack.stages.kernels.vectors import LANES, load, permutation, store
from haartrack.stages.reselect.background import FREQUENCIES, SPAN, absorb, fourier_matrices
from haartrack.stages.reselect.params import ReselectionParams
from haartrack.stages.reselect.solver import solve
from haartrack.values import Floats

_THREATS = 4  # remembered at a time
_COLOUR_CONTRAST = 0.7  # the usual value of the colour feature on a target
_MIRRORED, _REVERSED, _REVERSED_AT_RIM, _TILTED = 0.3, 0.1, 0.25, 0.1  # the shares in `_generalise`

_LEARNT = np.array([[1.0] * COLOUR + [0.0]], np.float32)
_mirrored = permutation(
    [(DIRECTIONS // 2 - k) % DIRECTIONS for k in range(DIRECTIONS)] + [*range(DIRECTIONS, LANES)]
)
_reversed, _turned_back, _turned_on = turning(DIRECTIONS // 2), turning(-1), turning(1)


class Selection:
    """One feature for each cell and channel. The colour probability has fixed weights of its own."""

    def __init__(self, params: ReselectionParams, rows: int, columns: int) -> None:
        self._params = params
        self._weights = np.zeros((2, rows, columns, LANES), np.float32)  # for each template
        self._power = np.zeros((FREQUENCIES, LANES), np.float32)
        self._threats = np.zeros((_THREATS, rows, columns, LANES), np.float32)
        self._threat_weights = np.zeros(_THREATS, np.float32)
        self.rounds = 0

    def observe(self, sums: Floats, place: tuple[float, float], threat: Floats | None) -> None:
        """Take in the negatives: the background round the target, and its worst threat."""
        self.rounds += 1
        absorb(self._power, sums, *place, max(0.1, 1 / self.rounds), *fourier_matrices(SPAN, SPAN))
        self._threat_weights = np.maximum(0.9 * self._threat_weights, 1e-9)
        if threat is not None:
            oldest = self._threat_weights.argmin()
            self._threats[oldest], self._threat_weights[oldest] = threat, self._params.threat_weight

    def choose(self, term: int, template: Floats, variance: Floats) -> Floats:
        """Keep the `share` of features with the best Fisher ratios (Wang's eq. 2), and weigh them jointly.

        The channels have no mean over a window, so the target's mean is also its gap to the background.
        """
        params, (rows, columns, _) = self._params, variance.shape
        gap, solution = _generalise(template), self._weights[term]
        own, background = (
            params.ridge * _ridge_shape(rows, columns) + params.variance_weight * variance,
            self._power.sum(axis=0),
        )
        ratios = fisher_ratio(gap, own, background)
        rank = int(ratios.size * (1 - params.share))
        selected = ratios > np.partition(ratios, rank, axis=None)[rank]

        solution *= selected
        negatives, scale = (self._power, self._threats, self._threat_weights), selected / (own + background)
        steps = 2 if self.rounds > 1 else 8  # later rounds start from the last one's answer
        solve(solution, gap, own, *negatives, scale, steps, *fourier_matrices(rows, columns))

        weights: Floats = solution * ((1 - params.colour_share) / max(float((solution * gap).sum()), 1e-6))
        weights[..., COLOUR] = _centre_surround(rows, columns) * (params.colour_share / _COLOUR_CONTRAST)
        return weights


@kernel
def _generalise(template: Floats3) -> Floats:
    """The cells' means, mixed with those of views that the target has not shown yet but well may.

    Many things turn round, and look much like their mirror image. An outline's gradient reverses when the
    background goes from darker to lighter. And edges tilt a little.
    """
    rows, columns = template.shape[0] // 2, template.shape[1] // 2
    cells = np.empty((rows, columns, LANES), np.float32)
    for row in range(rows):
        for column in range(columns):
            x, y = (2 * column + 1) / columns - 1, (2 * row + 1) / rows - 1
            cell = load(template, (2 * row + 1, 2 * column + 1))
            cell += (_mirrored(load(template, (2 * row + 1, 2 * (columns - column) - 1))) - cell) * _MIRRORED
            cell += (_reversed(cell) - cell) * (_REVERSED + _REVERSED_AT_RIM * min(x * x + y * y, 1.0))
            cell += (_turned_back(cell) + _turned_on(cell) - cell * 2) * _TILTED
            store(cells, (row, column), cell * load(_LEARNT, 0))
    return cells


def _places(rows: int, columns: int) -> tuple[Floats, Floats]:
    """The cells' centres, down and across, from −1 to 1 over the lattice."""
    down, across = (
        np.arange(1, 2 * count, 2, dtype=np.float32) / np.float32(count) - 1 for count in (rows, columns)
    )
    return down[:, None], across


@cache
def _ridge_shape(rows: int, columns: int) -> Floats:
    """The ridge grows towards the rim of the lattice, where background shows."""
    y, x = _places(rows, columns)
    shape: Floats = (1 + 3 * (x * x + y * y))[..., None]
    return shape


@cache
def _centre_surround(rows: int, columns: int) -> Floats:
    """A Haar feature: the mean over the box, its middle above all, less half the mean round it."""
    y, x = _places(rows, columns)
    inside = np.clip((1 / MARGIN - abs(y)) * rows / 2 + 0.5, 0, 1)  # each cell's share in the box
    inside = inside * np.clip((1 / MARGIN - abs(x)) * columns / 2 + 0.5, 0, 1)
    middle = inside * np.exp(-0.5 * (x * x + y * y))
    feature: Floats = middle / middle.sum() - 0.5 * (1 - inside) / (1 - inside).sum()
    return feature
