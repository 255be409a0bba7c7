"""The lattice of cells on which the default pipeline's rectangle features lie.

A window follows its target's position, size and angle, so that one cell always spans about
`CELL` bins of `BIN` window pixels, whatever the target's size in the frame.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from haartrack.jit import (
    Bools2,
    Doubles2,
    Doubles3,
    Floats1,
    Floats2,
    Floats3,
    Floats4,
    Ints1,
    Out,
    inline,
    kernel,
)
from haartrack.stages.common.values import LONG_TERM, MARGIN, SHORT_TERM, Pose
from haartrack.stages.kernels.vectors import LANES, Vector, load, permutation, splat, store, total
from haartrack.values import Bools, Box, Floats

WINDOW = 128  # pixels on a side
BIN = 2  # pixels on the side of one entry of the integral image
MIDDLE = WINDOW / BIN / 2
CELL = 2  # bins on the side of a cell
SIDE = 10  # cells on the side of a square target
RIM = 2  # entries of a view, on each side, that lie outside the box
DIRECTIONS = 12  # the first channels are gradient directions; luma and two chromas follow
COLOUR = LANES - 1  # the channel of colour probability


def lattice_shape(box: Box) -> tuple[int, int]:
    """Rows and columns. They follow the aspect only in part, so a thin target keeps detail across it."""
    stretch = min(max((box.w / box.h) ** 0.3, 0.625), 1.6)
    return round(SIDE / stretch), round(SIDE * stretch)


def window_stride(pose: Pose, lattice: tuple[int, int]) -> tuple[float, float]:
    """Frame pixels to a pixel of the window in which a target of this pose fills its lattice."""
    rows, columns = lattice
    return MARGIN * pose.w / (columns * CELL * BIN), MARGIN * pose.h / (rows * CELL * BIN)


def turning(steps: int) -> Callable[[Vector], Vector]:
    """Make a function that gives each direction of a cell the value of the one `steps` further round."""
    return permutation([(k + steps) % DIRECTIONS for k in range(DIRECTIONS)] + [*range(DIRECTIONS, LANES)])


def to_pose(affine: Sequence[Sequence[float]], x: float, y: float, lattice: tuple[int, int]) -> Pose:
    """The pose of a lattice of whole cells, centred on a place given in a window's bins."""
    (xx, xy, left), (yx, yy, top) = affine
    w, h = math.hypot(xx, yx) * CELL * lattice[1] / MARGIN, math.hypot(xy, yy) * CELL * lattice[0] / MARGIN
    return Pose(xx * x + xy * y + left, yx * x + yy * y + top, w, h, math.atan2(yx, xx))


@inline
def to_bins(affine: Doubles2, cx: float, cy: float, w: float, h: float) -> tuple[float, float, float, float]:
    """The centre and the sides of a box's lattice, in a window's bins."""
    xx, xy, yx, yy = affine[0, 0], affine[0, 1], affine[1, 0], affine[1, 1]
    across, down = 1 / (xx * xx + yx * yx), 1 / (xy * xy + yy * yy)  # the axes are at right angles
    dx, dy = cx - affine[0, 2], cy - affine[1, 2]
    x, y = (xx * dx + yx * dy) * across, (xy * dx + yy * dy) * down
    return x, y, MARGIN * w * np.sqrt(across), MARGIN * h * np.sqrt(down)


@inline
def dot(first: Floats3, second: Floats3) -> float:
    products = splat(0)
    for row in range(first.shape[0]):
        for column in range(first.shape[1]):
            products += load(first, (row, column)) * load(second, (row, column))
    product: float = total(products)
    return product


@inline
def _place_lines(centre: float, side: float, last: int, lines: Ints1) -> int:
    """Round a lattice's lines to bins, and return its side. Lines beyond the window stay at its edge."""
    pitch = side / (len(lines) - 1)
    first = centre - side / 2 + 0.5
    for line in range(len(lines)):
        place = first + line * pitch
        lines[line] = int(min(place, last)) if place > 0 else 0  # also sends NaN to 0
    return max(int(np.floor(first + side) - np.floor(first)), 1) if side < 1e6 else 1


@inline
def score_at(
    sums: Floats3, corners: Floats3, x: float, y: float, w: float, h: float, across: Ints1, down: Ints1
) -> float:
    """Σ weight × cell mean for one lattice, given in bins. `across` and `down` are scratch space."""
    area = _place_lines(x, w, sums.shape[1] - 1, across) * _place_lines(y, h, sums.shape[0] - 1, down)
    # Three running sums hide the latency of the additions.
    first = second = third = splat(0)
    whole = len(across) - len(across) % 3
    for row in range(len(down)):
        line = down[row]
        for column in range(0, whole, 3):
            first += load(corners, (row, column)) * load(sums, (line, across[column]))
            second += load(corners, (row, column + 1)) * load(sums, (line, across[column + 1]))
            third += load(corners, (row, column + 2)) * load(sums, (line, across[column + 2]))
        for column in range(whole, len(across)):
            first += load(corners, (row, column)) * load(sums, (line, across[column]))
    score: float = total(first + second + third) * (len(across) - 1) * (len(down) - 1) / area
    return score


@kernel
def score_boxes(
    sums: Floats4,
    affines: Doubles3,
    corners: Floats4,
    boxes: Floats2,
    windows: Ints1,
    long_term: int,
    scores: Out[Floats1],
) -> bool:
    """Score each box in its own window: `long_term` by that template, and the others by the short-term one.

    Returns whether all those windows exist.
    """
    down, across = np.empty(corners.shape[1], np.int32), np.empty(corners.shape[2], np.int32)
    for n, window in enumerate(windows):
        if not 0 <= window < len(sums):
            return False
        x, y, w, h = to_bins(affines[window], boxes[n, 0], boxes[n, 1], boxes[n, 2], boxes[n, 3])
        weights = corners[LONG_TERM if window == long_term else SHORT_TERM]
        scores[n] = score_at(sums[window], weights, x, y, w, h, across, down)
    return True


@kernel
def fold(weights: Floats4) -> Floats:
    """One weight per corner, for each template: a cell's sum is I(y₁,x₁) − I(y₁,x₀) − I(y₀,x₁) + I(y₀,x₀)."""
    count, rows, columns, _ = weights.shape
    corners = np.zeros((count, rows + 1, columns + 1, LANES), np.float32)
    for template, row, column in np.ndindex(count, rows, columns):
        weight = load(weights, (template, row, column))
        for below in range(2):
            for right in range(2):
                corner = (template, row + below, column + right)
                store(corners, corner, load(corners, corner) + weight * (1 if below == right else -1))
    return corners


@inline
def _between(sums: Floats3, x: float, y: float) -> Vector:
    """The integral image between its entries, where bilinear interpolation is exact."""
    last_y, last_x = sums.shape[0] - 1, sums.shape[1] - 1
    x, y = min(x, last_x) if x > 0 else 0.0, min(y, last_y) if y > 0 else 0.0
    column, row = min(int(x), last_x - 1), min(int(y), last_y - 1)
    right, below = x - column, y - row
    upper = load(sums, (row, column)) * (1 - right) + load(sums, (row, column + 1)) * right
    lower = load(sums, (row + 1, column)) * (1 - right) + load(sums, (row + 1, column + 1)) * right
    return upper * (1 - below) + lower * below


@kernel
def sample_view(sums: Floats3, x: float, y: float, rows: int, columns: int) -> Floats:
    """The channels' means over a cell, at every half cell of a lattice centred on a place given in bins.

    The lattice's own cells are `view[1::2, 1::2]`.
    """
    left, top = x - (columns + 1) * CELL / 2, y - (rows + 1) * CELL / 2
    corners = np.empty((2 * rows + 3, 2 * columns + 3, LANES), np.float32)
    for row in range(corners.shape[0]):
        for column in range(corners.shape[1]):
            store(corners, (row, column), _between(sums, left + column * CELL / 2, top + row * CELL / 2))
    view = np.empty((2 * rows + 1, 2 * columns + 1, LANES), np.float32)
    for row in range(view.shape[0]):
        for column in range(view.shape[1]):
            lower = load(corners, (row + 2, column + 2)) - load(corners, (row + 2, column))
            upper = load(corners, (row, column + 2)) - load(corners, (row, column))
            store(view, (row, column), (lower - upper) * (1 / CELL**2))
    return view


@kernel
def hidden_cells(mask: Bools2) -> Bools:
    """Extend a mask over the box to a whole view: outside the box, the nearest entry inside decides."""
    rows, columns = mask.shape
    hidden = np.empty((rows + 2 * RIM, columns + 2 * RIM), np.bool_)
    for row in range(hidden.shape[0]):
        for column in range(hidden.shape[1]):
            hidden[row, column] = mask[
                min(max(row - RIM, 0), rows - 1), min(max(column - RIM, 0), columns - 1)
            ]
    return hidden
