"""Choose and weigh one target's features by Fisher's criterion."""

from functools import cache

import numpy as np

from haartrack.stages.kernels.fisher import fisher_ratio
from haartrack.stages.kernels.lattice import COLOUR, DIRECTIONS
from haartrack.stages.kernels.vectors import LANES
from haartrack.stages.reselect.background import FREQUENCIES, SPAN, absorb, fourier_matrices
from haartrack.stages.reselect.solver import solve
from haartrack.values import Floats
from haartrack.values.appearance import MARGIN

_THREATS = 4  # remembered at a time
_MIRRORED = [(DIRECTIONS // 2 - k) % DIRECTIONS for k in range(DIRECTIONS)] + list(range(DIRECTIONS, LANES))


class Selection:
    """One feature for each cell and channel. The colour probability has fixed weights of its own."""

    def __init__(self, rows: int, columns: int) -> None:
        self._weights = np.zeros((rows, columns, LANES), np.float32)
        self._power = np.zeros((FREQUENCIES, LANES), np.float32)
        self._threats = np.zeros((_THREATS, rows, columns, LANES), np.float32)
        self._dangers = np.zeros(_THREATS, np.float32)
        self._rounds = 0

    def observe(self, sums: Floats, place: tuple[float, float], threat: Floats | None) -> None:
        """Take in the negatives: the background round the target, and its worst threat."""
        self._rounds += 1
        absorb(self._power, sums, *place, max(0.06, 1 / self._rounds), *fourier_matrices(SPAN, SPAN))
        self._dangers = self._dangers * np.float32(0.9) + np.float32(1e-15)
        if threat is not None:
            oldest = self._dangers.argmin()
            self._threats[oldest], self._dangers[oldest] = threat, 0.03

    def choose(self, mean: Floats, variance: Floats, share: float, visible=None) -> Floats:
        """Keep the `share` of features with the best Fisher ratios (Wang's eq. 2), and weigh them jointly.

        The channels have no mean over a window, so the target's `mean` is also its gap to the background.
        """
        rows, columns, _ = mean.shape
        # Most things look much like their mirror image, and many turn round.
        gap = mean + 0.22 * (mean[:, ::-1, _MIRRORED] - mean)
        gap[..., COLOUR] = 0
        own, background = _doubt(rows, columns, 0.03, 3.0) + 1.5 * variance, self._power.sum(axis=0)
        ratios = fisher_ratio(gap, own, background)
        rank = int(ratios.size * (1 - share))
        selected = ratios > np.partition(ratios, rank, axis=None)[rank]
        if visible is not None:
            selected &= visible
        self._weights *= selected
        steps = 2 if self._rounds > 1 else 12  # later rounds start from the last one's answer
        negatives = self._power, self._threats, self._dangers
        gap = np.ascontiguousarray(gap)
        solve(
            self._weights,
            gap,
            own,
            *negatives,
            selected / (own + background),
            steps,
            *fourier_matrices(rows, columns),
        )

        cs = 0.48
        weights = self._weights * ((1 - cs) / max(float(np.vdot(self._weights, gap)), 1e-6))
        weights[..., COLOUR] = _centre_surround(rows, columns, 0.5, 0.5) * (cs / 0.7)
        return weights


def _places(rows: int, columns: int) -> tuple[Floats, Floats]:
    """The cells' centres, down and across, from −1 to 1 over the lattice."""
    down, across = ((2 * np.arange(count, dtype=np.float32) + 1) / count - 1 for count in (rows, columns))
    return down[:, None], across


@cache
def _doubt(rows: int, columns: int, ridge, edge) -> Floats:
    """Scatter that every feature is assumed to have: more towards the rim, where background shows."""
    y, x = _places(rows, columns)
    doubt: Floats = ridge * (1 + edge * (x * x + y * y))[..., None]
    return doubt


@cache
def _centre_surround(rows: int, columns: int, fall, ring) -> Floats:
    """A Haar feature: the mean over the box, its middle above all, less half the mean round it."""
    y, x = _places(rows, columns)
    inside = np.clip((1 / MARGIN - abs(y)) * rows / 2 + 0.5, 0, 1) * np.clip(
        (1 / MARGIN - abs(x)) * columns / 2 + 0.5, 0, 1
    )
    middle = inside * np.exp(-fall * (x * x + y * y))
    feature: Floats = middle / middle.sum() - ring * (1 - inside) / (1 - inside).sum()
    return feature
