"""Small image operations on the square crop in which the mask is computed."""

import numpy as np

from haartrack.jit import Floats2, inline
from haartrack.stages.kernels.vectors import LANES, load, splat, total
from haartrack.values import Floats

SIZE = 48  # pixels on a side of the crop; a multiple of `LANES`


@inline
def blur(plane: Floats2) -> Floats:
    """The mean of each 3×3 neighbourhood. The edge repeats."""
    down, out = np.empty((SIZE, SIZE), np.float32), np.empty((SIZE, SIZE), np.float32)
    for y in range(SIZE):
        above, here, below, sums = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, SIZE - 1)], down[y]
        for x in range(SIZE):
            sums[x] = (above[x] + here[x] + below[x]) * np.float32(1 / 9)
    flat = down.reshape(-1)
    left, middle, right, inner = flat[:-2], flat[1:-1], flat[2:], out.reshape(-1)[1:-1]
    for n in range(len(inner)):
        inner[n] = left[n] + middle[n] + right[n]
    for y in range(SIZE):  # the ends of a row took a neighbour from another row
        out[y, 0] = 2 * down[y, 0] + down[y, 1]
        out[y, SIZE - 1] = 2 * down[y, SIZE - 1] + down[y, SIZE - 2]
    return out


@inline
def warp(plane: Floats2, scale: tuple[float, float], shift: tuple[float, float], repeat: bool) -> Floats:
    """out(p) = plane(scale · p + shift), bilinearly. Beyond the plane its edge repeats, or else it is 0."""
    lefts, shares = np.empty(SIZE, np.uint32), np.empty(SIZE, np.float32)
    inside, line = np.empty(SIZE, np.float32), np.empty(SIZE, np.float32)
    for x in range(SIZE):
        lefts[x], shares[x], inside[x] = _neighbours(scale[0] * (x + 0.5) + shift[0], repeat)
    out = np.empty((SIZE, SIZE), np.float32)
    for y in range(SIZE):
        top, share, row_inside = _neighbours(scale[1] * (y + 0.5) + shift[1], repeat)
        upper, lower, row = plane[top], plane[top + 1], out[y]
        for x in range(SIZE):
            line[x] = (upper[x] + share * (lower[x] - upper[x])) * row_inside
        for x in range(SIZE):
            left = lefts[x]
            row[x] = (line[left] + shares[x] * (line[left + np.uint32(1)] - line[left])) * inside[x]
    return out


@inline
def _neighbours(place: float, repeat: bool) -> tuple[int, np.float32, np.float32]:
    """The first of the two pixels round a coordinate, the second's share, and 0 if it is to be left empty."""
    between = min(place - 0.5, SIZE - 1.0) if place > 0.5 else 0.0  # also sends NaN to 0
    first = min(int(between), SIZE - 2)
    return first, np.float32(between - first), np.float32(repeat or 0 <= place <= SIZE)


@inline
def weighted_sum(values: Floats2, weights: Floats2) -> float:
    """Σ values × weights."""
    firsts, seconds = values.reshape(-1, LANES), weights.reshape(-1, LANES)
    sums = splat(0)
    for n in range(len(firsts)):
        sums += load(firsts, n) * load(seconds, n)
    whole: float = total(sums)
    return whole
