"""A local generative model of one target: LNMF parts, and what each of them usually looks like."""

import cv2
import numpy as np

from haartrack.jit import Bools1, Floats1, Floats2, Floats3, Out, inline, kernel
from haartrack.stages.common.lattice import COLOUR, DIRECTIONS, RIM
from haartrack.stages.kernels import lnmf
from haartrack.stages.kernels.vectors import LANES, Vector, load, splat, store, total
from haartrack.values import Bools, Floats

_PART = 3.2  # entries of a view on the side of a part
_UPDATES = 12
_SHIFTS = ((0, 0), (1, 1), (-1, 1), (1, -1), (-1, -1))
_SHARES = np.array([[0.7] * DIRECTIONS + [1.4] * 3 + [0.0]], np.float32)  # of each channel in a deviation
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_SETTLING = 4  # frames that only teach the model
# A part's surprise is its squared deviation over the usual one.
_ODD, _OUTLIER = 1.8, 3.6
_SPECK = 0.12  # the least share of the box that an occluder covers


class Parts:
    """Steps 1 to 4 of Woodley et al.'s Algorithm 1, on all channels, with one Gaussian for each part."""

    def __init__(self, view: Floats) -> None:
        rows, columns = view.shape[0] - 2 * RIM, view.shape[1] - 2 * RIM
        # Each channel of each shifted copy of the first view is one sample.
        shifted = [view[RIM + y :, RIM + x :][:rows, :columns, :COLOUR] for y, x in _SHIFTS]
        samples = np.concatenate(shifted, axis=2).reshape(rows * columns, -1)
        start = lnmf.local_start((rows, columns), (round(rows / _PART), round(columns / _PART)))
        bases = lnmf.Factorisation(samples - samples.min(axis=0) + np.float32(1e-3), start).improve(_UPDATES)
        projection = lnmf.projection(bases)
        self._projection = projection / projection.sum(axis=1, keepdims=True)  # a coefficient is a mean
        self._owners = bases.argmax(axis=1).reshape(rows, columns)  # eq. 1: one basis explains each entry
        self._means = _project(self._projection, view)
        self._variances = np.full(len(projection), 0.15, np.float32)
        self._hidden = np.zeros(len(projection), np.bool_)
        self._frames = 0
        self.covered = False  # the last mask hid something

    def clear(self) -> Bools:
        return np.zeros(self._owners.shape, np.bool_)

    def mask(self, view: Floats, trust: float, intact: bool) -> Bools:
        """Find the hidden parts, and learn from the others. None is hidden if the target is `intact`."""
        coefficients = _project(self._projection, view)
        self._frames += 1
        deviations, surprise, highest = _deviate(coefficients, self._means, self._variances, self._hidden)
        outlier = _OUTLIER * (0.7 if self.covered else 1)  # so that a mask does not flicker
        self._hidden.fill(False)
        if self._frames > _SETTLING and highest > outlier and not intact:
            mask = _occluder(surprise[self._owners], outlier)
            # A part next to the mask holds some of the occluder's edge, so it must not learn either.
            self._hidden[self._owners[cv2.dilate(mask.view(np.uint8), _NEIGHBOURS) > 0]] = True
            self.covered = bool(mask.any())
        else:
            mask, self.covered = self.clear(), False
        rate = trust * max(0.04, 1 / (self._frames + 2))
        _adapt(self._means, self._variances, coefficients, deviations, self._hidden, rate)
        return mask


def _occluder(surprise: Floats, outlier: float) -> Bools:
    """An occluder is a connected odd region that comes in from outside, is no speck, and holds an outlier."""
    labels, stats = lnmf.components(surprise > _ODD)
    kept = np.zeros(len(stats), np.bool_)
    kept[labels[surprise > outlier]] = True
    rows, columns = surprise.shape
    for label, (left, top, width, height, area) in enumerate(stats.tolist()):
        at_edge = left == 0 or top == 0 or left + width == columns or top + height == rows
        if not at_edge or area < _SPECK * surprise.size:
            kept[label] = False
    mask: Bools = kept[labels]
    return mask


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
                line += (
                    load(view, (row + RIM, column + RIM)) * projection[part, np.uintp(row * columns + column)]
                )
            whole += line
        store(coefficients, part, whole)
    return coefficients


@inline
def _lighting(coefficients: Floats2, means: Floats2, hidden: Bools1) -> Vector:
    """The change that the visible parts share, which is no occlusion."""
    change, visible = splat(0), 1e-6
    for part in range(len(means)):
        if not hidden[part]:
            change, visible = change + load(coefficients, part) - load(means, part), visible + 1
    return change / visible


@kernel
def _deviate(
    coefficients: Floats2, means: Floats2, variances: Floats1, hidden: Bools1
) -> tuple[Floats, Floats, float]:
    """Each part's squared distance from its mean, its surprise, and the highest surprise."""
    lighting = _lighting(coefficients, means, hidden)
    deviations, surprise = np.empty(len(means), np.float32), np.empty(len(means), np.float32)
    for part in range(len(means)):
        change = load(coefficients, part) - load(means, part) - lighting * 0.7
        stranger = max(means[part, COLOUR] - coefficients[part, COLOUR], 0)  # colours that are not its own
        deviations[part] = total(change * change * load(_SHARES, 0)) + 5 * stranger * stranger
        surprise[part] = deviations[part] / (variances[part] + 0.04)
    # An occluder leaves some parts as they were. A turn or a blur changes even the calmest quarter.
    calm, typical = np.inf, 0.8 * max(max(means[:, COLOUR]), 1e-3)
    for level in surprise:
        calmer = 0
        for other in surprise:
            calmer += int(other <= level)
        calm = min(calm, float(level)) if calmer > len(surprise) // 4 else calm
    for part in range(len(means)):
        # A corner of the box that shows background changes whenever the target moves.
        own = min(max(means[part, COLOUR], 1e-3) / typical, 1.0)
        surprise[part] *= own / max(2 * calm, 1.0)
    return deviations, surprise, float(max(surprise))


@kernel
def _adapt(
    means: Out[Floats2],
    variances: Out[Floats1],
    coefficients: Floats2,
    deviations: Floats1,
    hidden: Bools1,
    rate: float,
) -> None:
    lighting = _lighting(coefficients, means, hidden)
    for part in range(len(means)):
        change = lighting if hidden[part] else load(coefficients, part) - load(means, part)
        store(means, part, load(means, part) + change * rate)
        # A hidden part's distribution widens very slowly, so a lasting change, like a hat, is accepted.
        share = 0.004 if hidden[part] else rate
        # The limit stops an occluder that creeps in from widening the distribution ahead of itself.
        deviation = min(deviations[part], (2 + 20 * rate) * variances[part] + 0.02)
        variances[part] += share * (deviation + 1e-15 - variances[part])
