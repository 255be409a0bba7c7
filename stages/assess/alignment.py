"""Fit a box's size, aspect and angle by aligning its channels with the target's template."""

import math
from typing import NamedTuple

import numpy as np

from haartrack.jit import Doubles1, Doubles2, Floats2, Floats3, inline, kernel
from haartrack.stages.kernels.lattice import COLOUR, DIRECTIONS
from haartrack.stages.kernels.vectors import LANES, Vector, load, permutation, splat, total
from haartrack.values import Box, Doubles, Floats
from haartrack.values.appearance import Pose

_SHARES = np.array([[1.0] * DIRECTIONS + [0.4] * (LANES - DIRECTIONS)], np.float32)  # edges place a box best
_FOCUS = 2.0  # how fast a cell's weight falls towards the rim, which is as much background as target
_ROBUSTNESS = 5.0  # how fast it falls with the cell's own change
_SMALLEST = 6.0  # pixels on a side, below which a box stops shrinking

_COLOURS = list(range(DIRECTIONS, LANES))
_previous_direction = permutation([(k - 1) % DIRECTIONS for k in range(DIRECTIONS)] + _COLOURS)
_next_direction = permutation([(k + 1) % DIRECTIONS for k in range(DIRECTIONS)] + _COLOURS)


class Fit(NamedTuple):
    wider: float  # the change in log width
    taller: float
    turned: float  # radians
    correlation: float  # of the view and the template, −1 to 1


def reshape(pose: Pose, fit: Fit, first: Pose, frame: Box) -> Pose:
    """Take part of a fit's step, less the worse the match. Aspect and angle tend back to the first pose's.

    Size follows only what width and height agree on, and aspect moves slowly: a limb or a passer-by
    changes one side far more often than the target does.
    """
    gain = max(fit.correlation, 0.0)
    grow = _limit(gain * sorted((fit.wider, fit.taller, 0.0))[1], 0.08)
    stretch = _limit(0.3 * gain * (fit.wider - fit.taller) / 2, 0.006)
    stretch -= 0.01 * math.log(pose.w / pose.h * first.h / first.w)
    turn = _limit(0.7 * gain * fit.turned, 0.15) - 0.035 * math.sin(pose.angle)
    w = min(max(pose.w * math.exp(grow + stretch), min(first.w, _SMALLEST)), 2 * frame.w)
    h = min(max(pose.h * math.exp(grow - stretch), min(first.h, _SMALLEST)), 2 * frame.h)
    return Pose(pose.cx, pose.cy, w, h, pose.angle + turn)


def _limit(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@inline
def _weights(view: Floats3) -> Floats:
    """A cell counts if it is near the middle, and has the target's colours or borders on them."""
    rows, columns, _ = view.shape
    across = np.exp(-_FOCUS * np.linspace(-1, 1, columns) ** 2)
    weights = np.zeros((rows, columns), np.float32)
    for row in range(1, rows - 1):
        down = np.exp(-_FOCUS * (2 * row / (rows - 1) - 1) ** 2)
        for column in range(1, columns - 1):
            above = max(view[row - 1, column - 1, COLOUR], view[row - 1, column + 1, COLOUR])
            below = max(view[row + 1, column - 1, COLOUR], view[row + 1, column + 1, COLOUR])
            weights[row, column] = down * across[column] * (max(above, below, 0) + 0.01)
    return weights


@inline
def _mean(view: Floats3, weights: Floats2) -> Vector:
    sums, whole = splat(0), 0.0
    for row in range(view.shape[0]):
        for column in range(view.shape[1]):
            sums += load(view, (row, column)) * weights[row, column]
            whole += weights[row, column]
    return sums / whole


@inline
def _slopes(view: Floats3, row: int, column: int) -> tuple[Vector, Vector, Vector]:
    """How a cell's channels change as the picture moves right, moves down, and its gradients turn."""
    here, half = load(view, (row, column)), load(_SHARES, 0) * 0.5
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
def align(view: Floats3, template: Floats3) -> tuple[float, float, float, float]:
    """One Lucas-Kanade step from the template T to the view V. Returns the fields of a `Fit`.

    It solves (Σ JᵀJ) δ = Σ (J(T)ᵀV − J(V)ᵀT) / 2, where J is the change of the channels with shift,
    size and angle. Swapping V and T only flips the right side, so a template that averaging has
    blurred or faded gives no steady push. The usual Σ J(T)ᵀ(V − T) does, and the box drifts.
    """
    rows, columns, _ = view.shape
    weights = _weights(view)
    view_mean, template_mean = _mean(view, weights), _mean(template, weights)
    matrix, vector = np.zeros((5, 5)), np.zeros(5)  # for x, y, log width, log height and angle
    vv = vt = tt = splat(0)
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            v = (load(view, (row, column)) - view_mean) * load(_SHARES, 0)
            t = (load(template, (row, column)) - template_mean) * load(_SHARES, 0)
            weight = weights[row, column]
            vv, vt, tt = vv + v * v * weight, vt + v * t * weight, tt + t * t * weight
            weight /= 1 + _ROBUSTNESS * total((v - t) * (v - t))

            (tx, ty, tr), (vx, vy, vr) = _slopes(template, row, column), _slopes(view, row, column)
            xx, xy, yy = total(tx * tx) * weight, total(tx * ty) * weight, total(ty * ty) * weight
            push_x, push_y = total(tx * v - vx * t) * weight / 2, total(ty * v - vy * t) * weight / 2
            x, y = column - (columns - 1) / 2, row - (rows - 1) / 2
            moves_x, moves_y = (1.0, 0.0, x, 0.0, -y), (0.0, 1.0, 0.0, y, x)
            for i in range(5):
                vector[i] += moves_x[i] * push_x + moves_y[i] * push_y
                along_x, along_y = moves_x[i] * xx + moves_y[i] * xy, moves_x[i] * xy + moves_y[i] * yy
                for j in range(5):
                    matrix[i, j] += along_x * moves_x[j] + along_y * moves_y[j]
            vector[4] += total(tr * v - vr * t) * weight / 2
            matrix[4, 4] += total(tr * tr) * weight
    change = _solve(matrix, vector)
    return change[2], change[3], change[4], total(vt) / np.sqrt(total(vv) * total(tt) + 1e-9)
