"""Place particles evenly. Independent draws leave gaps in which a narrow peak goes unseen."""

import numpy as np

from haartrack.jit import Doubles1, Doubles2, Doubles3, Floats1, Floats2, Out, inline, kernel
from haartrack.stages.common.lattice import BIN, CELL, WINDOW
from haartrack.stages.common.values import MARGIN
from haartrack.stages.kernels.resampling import draw_parents
from haartrack.values import Floats, Ints

# Multiples of these irrational numbers fill four dimensions evenly.
_STEPS = np.array((0.7548776662466927, 0.5698402909980532, 0.4142135623730951, 0.2360679774997897))
_FOCUS = 0.3  # 0 covers a window uniformly; towards 1, its middle more densely
_SIZE_NOISE = 0.02
_HEIRS = 8  # one particle in this many descends from the last frame's; the rest cover the window
_SHARPNESS = 12  # a particle's weight is exp(sharpness × score)


@inline
def _draw(start: Doubles1, n: int, axis: int) -> float:
    """A coordinate of the n-th point of an even sequence, in [-1, 1)."""
    place = start[axis] + n * _STEPS[axis]
    coordinate: float = 2 * (place - np.floor(place)) - 1
    return coordinate


@inline
def _cover(affine: Doubles2, w: float, h: float, start: Doubles1, boxes: Out[Floats2]) -> None:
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
def scatter(
    affines: Doubles3,
    rows: int,
    columns: int,
    count: int,
    previous: Floats2,
    scores: Floats1,
    dx: float,
    dy: float,
    start: Doubles1,
) -> tuple[Floats, Ints]:
    """The fields of `Particles`: `count` for each window, of the size that fills the lattice there.

    If there are `scores`, the first few are resampled by them and moved on: xₜ = xₜ₋₁ + (dx, dy) + noise.
    """
    boxes, windows = np.empty((count * len(affines), 4), np.float32), np.empty(count * len(affines), np.int32)
    heirs = count // _HEIRS if min(len(scores), len(previous)) >= count else 0
    for window, affine in enumerate(affines):
        w = np.hypot(affine[0, 0], affine[1, 0]) * (columns * CELL * BIN / MARGIN)
        h = np.hypot(affine[0, 1], affine[1, 1]) * (rows * CELL * BIN / MARGIN)
        for n in range(window * count, (window + 1) * count):
            windows[n] = window
        _cover(affine, w, h, start, boxes[max(window * count, heirs) : (window + 1) * count])
        if window == 0 and heirs:
            weights = np.empty(count, np.float32)
            for n in range(count):
                weights[n] = np.exp(np.float32(_SHARPNESS * min(scores[n], 2)))
            for n, parent in enumerate(draw_parents(weights, heirs, start[4])):
                boxes[n, 0] = previous[parent, 0] + dx + 0.2 * w * _draw(start, n, 0)
                boxes[n, 1] = previous[parent, 1] + dy + 0.2 * h * _draw(start, n, 1)
                boxes[n, 2] = w * (1 + _SIZE_NOISE * _draw(start, n, 2))
                boxes[n, 3] = h * (1 + _SIZE_NOISE * _draw(start, n, 3))
    return boxes, windows
