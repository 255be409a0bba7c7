"""Place particles evenly. Independent draws leave gaps in which a narrow peak goes unseen."""

import numpy as np

from haartrack.jit import Doubles1, Doubles2, Floats2, Ints1, Out, inline, kernel
from haartrack.stages.kernels.lattice import WINDOW

# Multiples of these fill four dimensions evenly, the first two above all (Roberts' R sequences).
_STEPS = np.array((0.7548776662466927, 0.5698402909980532, 0.4142135623730951, 0.2360679774997897))
_FOCUS = 0.3  # 0 covers a window uniformly; towards 1, its middle more densely


@inline
def _draw(start: Doubles1, n: int, axis: int) -> float:
    """The n-th point's coordinate, in [-1, 1)."""
    place = start[axis] + n * _STEPS[axis]
    return 2 * (place - np.floor(place)) - 1


@kernel
def cover(affine: Doubles2, w: float, h: float, spread: float, start: Doubles1, boxes: Out[Floats2]) -> None:
    """Fill `boxes` with boxes of about w by h, all over a window. `spread` varies their size."""
    reach_x = (WINDOW - 0.8 * w / np.hypot(affine[0, 0], affine[1, 0])) / 2
    reach_y = (WINDOW - 0.8 * h / np.hypot(affine[0, 1], affine[1, 1])) / 2
    for n in range(len(boxes)):
        u, v = _draw(start, n, 0), _draw(start, n, 1)
        x = WINDOW / 2 + reach_x * u * (1 - _FOCUS + _FOCUS * u * u)
        y = WINDOW / 2 + reach_y * v * (1 - _FOCUS + _FOCUS * v * v)
        scale = 1 + spread * _draw(start, n, 2)
        boxes[n, 0] = affine[0, 0] * x + affine[0, 1] * y + affine[0, 2]
        boxes[n, 1] = affine[1, 0] * x + affine[1, 1] * y + affine[1, 2]
        boxes[n, 2], boxes[n, 3] = w * scale, h * scale


@kernel
def propagate(
    previous: Floats2, parents: Ints1, motion: Doubles1, noise: Doubles1, start: Doubles1, boxes: Out[Floats2]
) -> None:
    """xₜ = xₜ₋₁ + motion + noise, for each of centre x, centre y, width and height."""
    for n in range(len(boxes)):
        for axis in range(4):
            boxes[n, axis] = previous[parents[n], axis] + motion[axis] + noise[axis] * _draw(start, n, axis)
