"""Measure a box's error in place, size and angle by aligning its channels with the target's template."""

from typing import NamedTuple

import numpy as np

from haartrack.jit import Doubles1, Doubles2, Floats2, Floats3, inline, kernel
from haartrack.stages.common.lattice import COLOUR, DIRECTIONS, turning
from haartrack.stages.common.values import MARGIN
from haartrack.stages.kernels.vectors import LANES, Vector, load, splat, total
from haartrack.values import Doubles, Floats

SHARES = np.array([[1.0] * DIRECTIONS + [0.4] * (LANES - DIRECTIONS)], np.float32)  # edges place a box best
_FOCUS = 2.0  # how fast a cell's weight falls towards the rim, which is as much background as target
_ROBUSTNESS = 5.0  # how fast it falls with the cell's own change

_previous_direction, _next_direction = turning(-1), turning(1)


class Fit(NamedTuple):
    right: float  # in widths of the box
    down: float  # in heights
    wider: float  # the change in log width
    taller: float
    turned: float  # radians


@inline
def cell_weights(view: Floats3) -> Floats:
    """A cell counts if it is near the middle, and has the target's colours or borders on them.

    A view's cells overlap, so every other one is enough, as on a chessboard.
    """
    rows, columns, _ = view.shape
    across = np.exp(-_FOCUS * np.linspace(-1, 1, columns) ** 2)
    weights = np.zeros((rows, columns), np.float32)
    for row in range(1, rows - 1):
        down = np.exp(-_FOCUS * (2 * row / (rows - 1) - 1) ** 2)
        for column in range(1 + row % 2, columns - 1, 2):
            above = max(view[row - 1, column - 1, COLOUR], view[row - 1, column + 1, COLOUR])
            below = max(view[row + 1, column - 1, COLOUR], view[row + 1, column + 1, COLOUR])
            weights[row, column] = down * across[column] * (max(above, below, 0) + 0.01)
    return weights


@inline
def mean_cell(view: Floats3, weights: Floats2) -> Vector:
    sums, whole = splat(0), 0.0
    for row in range(1, view.shape[0] - 1):
        for column in range(1 + row % 2, view.shape[1] - 1, 2):
            sums += load(view, (row, column)) * weights[row, column]
            whole += weights[row, column]
    return sums / whole


@inline
def _slopes(view: Floats3, row: int, column: int) -> tuple[Vector, Vector, Vector]:
    """How a cell's channels change as the picture moves right, moves down, and its gradients turn."""
    here, half = load(view, (row, column)), load(SHARES, 0) * 0.5
    across = (load(view, (row, column - 1)) - load(view, (row, column + 1))) * half
    down = (load(view, (row - 1, column)) - load(view, (row + 1, column))) * half
    return across, down, (_previous_direction(here) - _next_direction(here)) * (DIRECTIONS / (4 * np.pi))


@inline
def _solve(matrix: Doubles2, vector: Doubles1) -> Doubles:
    """Gauss-Seidel, which is plenty for five nearly independent unknowns."""
    solution = np.zeros(len(vector))
    for _ in range(6):
        for i in range(len(vector)):
            left = vector[i]
            for j in range(len(vector)):
                left -= matrix[i, j] * solution[j]
            solution[i] += left / (matrix[i, i] + 1e-3)
    return solution


@kernel
def align(view: Floats3, template: Floats3, aspect: float) -> tuple[float, float, float, float, float]:
    """One Lucas-Kanade step from the template T to the view V. Returns the fields of a `Fit`.

    `aspect` is a cell's width over its height in the frame.
    It solves (Σ JᵀJ) δ = Σ (J(T)ᵀV − J(V)ᵀT) / 2, where J is the change of the channels with shift,
    size and angle. Swapping V and T only flips the right side, so a template that averaging has
    blurred or faded gives no steady push. The usual Σ J(T)ᵀ(V − T) does, and the box drifts.
    """
    rows, columns, _ = view.shape
    weights = cell_weights(view)
    view_mean, template_mean = mean_cell(view, weights), mean_cell(template, weights)
    matrix, vector = np.zeros((5, 5)), np.zeros(5)  # for x, y, log width, log height and angle
    for row in range(1, rows - 1):
        for column in range(1 + row % 2, columns - 1, 2):
            v = (load(view, (row, column)) - view_mean) * load(SHARES, 0)
            t = (load(template, (row, column)) - template_mean) * load(SHARES, 0)
            weight = weights[row, column] / (1 + _ROBUSTNESS * total((v - t) * (v - t)))

            (tx, ty, tr), (vx, vy, vr) = _slopes(template, row, column), _slopes(view, row, column)
            xx, xy, yy = total(tx * tx) * weight, total(tx * ty) * weight, total(ty * ty) * weight
            push_x, push_y = total(tx * v - vx * t) * weight / 2, total(ty * v - vy * t) * weight / 2
            x, y = column - (columns - 1) / 2, row - (rows - 1) / 2
            moves_x, moves_y = (1.0, 0.0, x, 0.0, -y / aspect), (0.0, 1.0, 0.0, y, x * aspect)
            for i in range(5):
                vector[i] += moves_x[i] * push_x + moves_y[i] * push_y
                along_x, along_y = moves_x[i] * xx + moves_y[i] * xy, moves_x[i] * xy + moves_y[i] * yy
                for j in range(5):
                    matrix[i, j] += along_x * moves_x[j] + along_y * moves_y[j]
            vector[4] += total(tr * v - vr * t) * weight / 2
            matrix[4, 4] += total(tr * tr) * weight
    change = _solve(matrix, vector)
    return (
        change[0] * MARGIN / (columns - 1),
        change[1] * MARGIN / (rows - 1),
        change[2],
        change[3],
        change[4],
    )
