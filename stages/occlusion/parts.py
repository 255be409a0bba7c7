"""A local generative model of one target: LNMF parts, and what each of them usually looks like."""

import cv2
import numpy as np

from haartrack.jit import Bools1, Floats1, Floats2, Floats3, Out, kernel
from haartrack.stages.kernels import lnmf
from haartrack.stages.kernels.lattice import COLOUR, DIRECTIONS
from haartrack.stages.kernels.vectors import LANES, load, splat, store, total
from haartrack.values import Bools, Floats

RIM = 2  # entries of a view, on each side, that lie outside the box
_PART = 3.2  # entries on the side of a part
_UPDATES = 12
_JITTER = ((0, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))
import functools


@functools.cache
def _shares(a):
    return np.array([[1.0] * DIRECTIONS + [a] * 3 + [0.0]], np.float32)


@kernel
def _project(projection: Floats2, view: Floats3) -> Floats:
    """h = B⁺x, for every channel of the box at once."""
    rows, columns = view.shape[0] - 2 * RIM, view.shape[1] - 2 * RIM
    coefficients = np.empty((len(projection), LANES), np.float32)
    for part in range(len(projection)):
        whole = splat(0)
        for row in range(rows):
            line = splat(0)
            for column in range(columns):
                line += load(view, (row + RIM, column + RIM)) * projection[part, row * columns + column]
            whole += line
        store(coefficients, part, whole)
    return coefficients


@kernel
def _deviations(
    coefficients: Floats2, means: Floats2, hidden: Bools1, _SHARES: Floats2, prob: float, med: float
) -> Floats:
    """Each part's squared distance from its mean. Only a fall in colour probability counts."""
    lighting = splat(0)  # a change that all visible parts share is no occlusion
    for part in range(len(means)):
        if not hidden[part]:
            lighting += load(coefficients, part) - load(means, part)
    lighting *= med / max(len(hidden) - hidden.sum(), 1)
    deviations = np.empty(len(means), np.float32)
    for part in range(len(means)):
        change = load(coefficients, part) - load(means, part) - lighting
        fall = max(means[part, COLOUR] - coefficients[part, COLOUR], 0)
        deviations[part] = total(change * change * load(_SHARES, 0)) + prob * fall * fall
    return deviations


@kernel
def _adapt(
    means: Out[Floats2],
    variances: Out[Floats1],
    coefficients: Floats2,
    deviations: Floats1,
    hidden: Bools1,
    rate: float,
    _HIDDEN_RATE: float,
    vr: float,
) -> None:
    for part in range(len(means)):
        share = _HIDDEN_RATE if hidden[part] else rate
        store(means, part, load(means, part) + (load(coefficients, part) - load(means, part)) * share)
        # An occluder that creeps in must not widen the distribution ahead of itself.
        variances[part] += (
            vr * share * (min(deviations[part], (2 + 20 * rate) * variances[part] + 0.02) - variances[part])
        )


def blobs(side, grid):
    distance = (np.arange(side)[:, None] + 0.5) * grid / side - (np.arange(grid) + 0.5)
    return np.exp(-2 * distance**2)


class Parts:
    """Steps 1 to 4 of Woodley et al.'s Algorithm 1, on all channels, with one Gaussian for each part."""

    def __init__(self, view: Floats) -> None:
        rows, columns = view.shape[0] - 2 * RIM, view.shape[1] - 2 * RIM
        # Each channel of each shifted copy of the first view is one sample.
        shifted = [view[RIM + y :, RIM + x :][:rows, :columns, :COLOUR] for y, x in _JITTER]
        samples = np.concatenate(shifted, axis=2).reshape(rows * columns, -1)
        start = np.kron(blobs(rows, round(rows / _PART)), blobs(columns, round(columns / _PART))) + 1e-4
        bases = lnmf.factorise(
            samples - samples.min(axis=0) + np.float32(1e-3),
            (start / start.sum(0)).astype(np.float32),
            _UPDATES,
        )
        projection = lnmf.projection(bases)
        self._projection = projection / projection.sum(axis=1, keepdims=True)  # a coefficient is a mean
        self._owners = bases.argmax(axis=1).reshape(rows, columns)
        self._means = _project(self._projection, view)
        self._variances = np.full(len(projection), 0.15, np.float32)
        self._hidden = np.zeros(len(projection), np.bool_)
        self.clear: Bools = np.zeros((rows, columns), np.bool_)
        self._frames = 0

    def mask(self, view: Floats, trust: float) -> Bools:
        """Find the hidden parts, and learn from the others."""
        coefficients = _project(self._projection, view)
        if self._frames == 0:  # the first view came before there was a colour model
            self._means[:, COLOUR] = coefficients[:, COLOUR]
        deviations = _deviations(
            coefficients, self._means, self._hidden, _shares(2.0), float(3.0), float(0.7)
        )
        surprise = deviations / (self._variances + np.float32(0.04))
        surprise /= max(1, 1.4 * np.sort(surprise)[len(surprise) // 4])
        if self._frames < 4:
            surprise *= 0
        mask = self.clear
        if surprise.max() > 4.0 * (0.7 if self._hidden.any() else 1):
            mask = self._occluder(surprise[self._owners], 4.0 * (0.7 if self._hidden.any() else 1))
        self._hidden = np.zeros_like(self._hidden)
        if mask is not self.clear:
            self._hidden[self._owners[mask]] = True
        self._frames += 1
        rate = trust * max(0.04, 1 / (self._frames + 2))
        _adapt(self._means, self._variances, coefficients, deviations, self._hidden, rate, 0.003, 1.0)
        return mask

    def _occluder(self, surprise: Floats, strong) -> Bools:
        """An occluder comes in from outside, is no speck, and differs strongly somewhere."""
        _, labels, stats, _ = cv2.connectedComponentsWithStats(
            (surprise > 2.0).view(np.uint8), connectivity=4
        )
        kept = np.zeros(len(stats), np.bool_)
        kept[labels[surprise > strong]] = True
        rows, columns = surprise.shape
        for label, (left, top, width, height, area) in enumerate(stats.tolist()):
            at_edge = left == 0 or top == 0 or left + width == columns or top + height == rows
            kept[label] &= label > 0 and at_edge and area >= 0.12 * surprise.size
        mask: Bools = kept[labels]
        return mask
