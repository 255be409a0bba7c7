"""Place particles evenly. Independent draws leave gaps in which a narrow peak goes unseen."""

import numpy as np

from haartrack.jit import Doubles1, Doubles2, Floats2, Ints1, Out, inline, kernel
from haartrack.stages.kernels.lattice import WINDOW

# Multiples of these irrational numbers fill four dimensions evenly.
_STEPS = np.array((0.7548776662466927, 0.5698402909980532, 0.4142135623730951, 0.2360679774997897))
_FOCUS = 0.3  # 0 covers a window uniformly; towards 1, its middle more densely
_SIZE_NOISE = 0.02


@inline
def _draw(start: Doubles1, n: int, axis: int) -> float:
    """A coordinate of the n-th point of an even sequence, in [-1, 1)."""
    place = start[axis] + n * _STEPS[axis]
    coordinate: float = 2 * (place - np.floor(place)) - 1
    return coordinate


@kernel
def cover(affine: Doubles2, w: float, h: float, start: Doubles1, boxes: Out[Floats2]) -> None:
    """Fill `boxes` with boxes of about w by h, one in each stratum of a window.

    They go row by row, so that neighbours are scored from the same cache lines.
    """
    reach_x = (WINDOW - 0.8 * w / np.hypot(affine[0, 0], affine[1, 0])) / 2
    reach_y = (WINDOW - 0.8 * h / np.hypot(affine[0, 1], affine[1, 1])) / 2
    rows = int(np.sqrt(len(boxes)))
    for row in range(rows):
        first, end = row * len(boxes) // rows, (row + 1) * len(boxes) // rows
        v = 2 * (row + start[1]) / rows - 1
        y = WINDOW / 2 + reach_y * v * (1 - _FOCUS + _FOCUS * v * v)
        for n in range(first, end):
            u = (2 * (n - first) + start[0] + row % 2) / (end - first) - 1
            x = WINDOW / 2 + reach_x * u * (1 - _FOCUS + _FOCUS * u * u)
            scale = 1 + _SIZE_NOISE * _draw(start, n, 2)
            boxes[n, 0] = affine[0, 0] * x + affine[0, 1] * y + affine[0, 2]
            boxes[n, 1] = affine[1, 0] * x + affine[1, 1] * y + affine[1, 2]
            boxes[n, 2], boxes[n, 3] = w * scale, h * scale


@kernel
def propagate(
    previous: Floats2,
    parents: Ints1,
    dx: float,
    dy: float,
    w: float,
    h: float,
    start: Doubles1,
    boxes: Out[Floats2],
) -> None:
    """xₜ = xₜ₋₁ + (dx, dy) + noise. Sizes are drawn round w by h, the best estimate so far."""
    for n in range(len(boxes)):
        boxes[n, 0] = previous[parents[n], 0] + dx + 0.2 * w * _draw(start, n, 0)
        boxes[n, 1] = previous[parents[n], 1] + dy + 0.2 * h * _draw(start, n, 1)
        boxes[n, 2] = w * (1 + _SIZE_NOISE * _draw(start, n, 2))
        boxes[n, 3] = h * (1 + _SIZE_NOISE * _draw(start, n, 3))
