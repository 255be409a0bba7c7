"""Group particles into clusters, and find each one's peak."""

import numpy as np

from haartrack.jit import Doubles3, Floats1, Floats2, Floats3, Floats4, Ints1, inline, kernel
from haartrack.stages.common.lattice import CELL, score_at, to_bins
from haartrack.stages.common.values import LONG_TERM, SHORT_TERM
from haartrack.values import Doubles

_RADIUS = 0.45  # of a cluster, in target sides
_FAINT = 0.4  # a cluster with less of the best one's score is neither target, rival nor threat
_CLIMB = 4  # steps from a cluster's best particle to its peak, at most


@inline
def _vertex(before: float, at: float, after: float) -> float:
    """Where the parabola through three scores, one bin apart, peaks."""
    bend = 2 * at - before - after
    return min(max((after - before) / (2 * bend), -1.0), 1.0) if bend > 0 else 0.0


@inline
def _climb(sums: Floats3, corners: Floats3, x: float, y: float) -> tuple[float, float, float]:
    """Walk uphill a bin at a time, then interpolate. Returns the peak's place in bins, and its score."""
    down, across = np.empty(corners.shape[0], np.int32), np.empty(corners.shape[1], np.int32)
    w, h = CELL * (len(across) - 1.0), CELL * (len(down) - 1.0)
    x, y = np.rint(x), np.rint(y)
    near = np.empty((3, 3))
    for remaining in range(_CLIMB, -1, -1):
        up = left = 0
        highest = -np.inf
        for row in range(3):
            for column in range(3):
                near[row, column] = score_at(sums, corners, x + column - 1, y + row - 1, w, h, across, down)
                if near[row, column] > highest:
                    highest, up, left = near[row, column], 1 - row, 1 - column
        if highest <= near[1, 1] or remaining == 0:
            break
        x, y = x - left, y - up
    dx, dy = _vertex(near[1, 0], near[1, 1], near[1, 2]), _vertex(near[0, 1], near[1, 1], near[2, 1])
    rise = (dx * (near[1, 2] - near[1, 0]) + dy * (near[2, 1] - near[0, 1])) / 4
    return x + dx, y + dy, near[1, 1] + rise


@kernel
def find_peaks(
    sums: Floats4,
    affines: Doubles3,
    corners: Floats4,
    boxes: Floats2,
    windows: Ints1,
    scores: Floats1,
    long_term_window: int,
    long_term: bool,
    most: int,
) -> Doubles:
    """Rows of window, x and y in its bins, and score, for the best clusters.

    They are those of the long-term window if `long_term`, and else those of all other windows.

    A cluster is the best particle left and all within `_RADIUS` of it: Wang's simplified K-means.
    """
    peaks = np.empty((most, 4))
    left = np.empty(len(scores), np.float32)
    for n in range(len(left)):
        left[n] = scores[n] if (windows[n] == long_term_window) == long_term else -np.inf
    weights = corners[LONG_TERM if long_term else SHORT_TERM]
    found = 0
    for _ in range(most):
        best, highest = 0, left[0]
        for n in range(len(left)):
            if left[n] > highest:
                best, highest = n, left[n]
        if highest == -np.inf or (found and highest < _FAINT * peaks[0, 3]):
            break
        window, cx, cy = windows[best], boxes[best, 0], boxes[best, 1]
        reach_x, reach_y = np.float32(_RADIUS * boxes[best, 2]), np.float32(_RADIUS * boxes[best, 3])
        for n in range(len(left)):
            if (
                (abs(boxes[n, 0] - cx) <= reach_x)
                & (abs(boxes[n, 1] - cy) <= reach_y)
                & (windows[n] == window)
            ):
                left[n] = -np.inf
        x, y, w, h = to_bins(affines[window], cx, cy, boxes[best, 2], boxes[best, 3])
        x, y, score = _climb(sums[window], weights, x, y)
        repeated = False
        for other in peaks[:found]:
            repeated |= other[0] == window and abs(other[1] - x) < w / 4 and abs(other[2] - y) < h / 4
        if not repeated:
            peaks[found, 0], peaks[found, 1], peaks[found, 2], peaks[found, 3] = window, x, y, score
            found += 1
    return peaks[:found]
