"""Fit a box's size, aspect and angle by aligning its channels with the target's template."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from haartrack.jit import Doubles1, Doubles2, Floats2, Floats3, inline, kernel
from haartrack.stages.kernels.lattice import DIRECTIONS
from haartrack.stages.kernels.vectors import LANES, Vector, load, permutation, splat, total
from haartrack.values import Box, Doubles, Floats
from haartrack.values.appearance import Pose

_OTHERS = list(range(DIRECTIONS, LANES))
_previous_direction = permutation([(k - 1) % DIRECTIONS for k in range(DIRECTIONS)] + _OTHERS)
_next_direction = permutation([(k + 1) % DIRECTIONS for k in range(DIRECTIONS)] + _OTHERS)


class Fit(NamedTuple):
    wider: float  # the change in log width
    taller: float
    turned: float  # radians
    correlation: float  # of the view and the template, −1 to 1


def align(view: Floats, template: Floats) -> Fit:
    return Fit(
        *_step(
            view, template, _middle_weights(*view.shape[:2], 1.0), _lanes(0.3, 0.3), float(6.0), float(1.0)
        )
    )


def reshape(pose: Pose, fit: Fit, first: Pose, frame: Box | None) -> Pose:
    """Take part of an alignment's step, less the worse the match. Aspect and angle tend back to the first."""
    gain = max(fit.correlation, 0.0) ** 1.0
    grow = _limit(0.65 * gain * (fit.wider + fit.taller) / 2, 0.08)
    stretch = _limit(0.3 * gain * (fit.wider - fit.taller) / 2, 0.015)
    stretch -= 0.02 * math.log(pose.w / pose.h * first.h / first.w) / 2
    angle = pose.angle + _limit(0.7 * gain * fit.turned, 0.15) - 0.035 * math.sin(pose.angle)
    longest = 2 * max(frame) if frame else math.inf
    w = min(max(pose.w * math.exp(grow + stretch), min(first.w, 6.0)), longest)
    h = min(max(pose.h * math.exp(grow - stretch), min(first.h, 6.0)), longest)
    return Pose(pose.cx, pose.cy, w, h, angle)


def _limit(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)


@cache
def _lanes(a, b):
    return np.float32([[1] * 12 + [a] * 3 + [b]])


@cache
def _middle_weights(rows: int, columns: int, fall) -> Floats:
    """A view's rim is as much background as target, so it counts less."""
    y, x = np.linspace(-1, 1, rows)[:, None], np.linspace(-1, 1, columns)
    return np.asarray(np.exp(-fall * (x * x + y * y)), np.float32)


@inline
def _mean(view: Floats3, weights: Floats2) -> Vector:
    sums = splat(0)
    for row in range(view.shape[0]):
        for column in range(view.shape[1]):
            sums += load(view, (row, column)) * weights[row, column]
    return sums / weights.sum()


@inline
def _slopes(view: Floats3, row: int, column: int, shares: Vector) -> tuple[Vector, Vector, Vector]:
    """How a cell's channels change as the picture moves right, moves down, and its gradients turn."""
    here = load(view, (row, column))
    across = (load(view, (row, column - 1)) - load(view, (row, column + 1))) * shares * 0.5
    down = (load(view, (row - 1, column)) - load(view, (row + 1, column))) * shares * 0.5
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
def _step(
    view: Floats3, template: Floats3, weights: Floats2, lanes: Floats2, robust: float, turn: float
) -> tuple[float, float, float, float]:
    """One Lucas-Kanade step from the template T to the view V.

    Returns the change in log width, log height and angle, and the correlation of V and T.
    The step solves (Σ JᵀJ) δ = Σ (J(T)ᵀV − J(V)ᵀT) / 2, where J is the change of the channels with
    shift, size and angle. Swapping V and T only flips the right side, so a template that averaging has
    blurred or faded gives no steady push: the usual Σ J(T)ᵀ(V − T) does, and the box drifts.
    """
    rows, columns, _ = view.shape
    shares = load(lanes, 0)
    view_mean, template_mean = _mean(view, weights), _mean(template, weights)
    matrix, vector = np.zeros((5, 5)), np.zeros(5)
    vv = vt = tt = splat(0)
    for row in range(1, rows - 1):
        y = row - (rows - 1) / 2
        for column in range(1, columns - 1):
            x = column - (columns - 1) / 2
            v = (load(view, (row, column)) - view_mean) * shares
            t = (load(template, (row, column)) - template_mean) * shares
            weight = weights[row, column]
            vv, vt, tt = vv + v * v * weight, vt + v * t * weight, tt + t * t * weight
            weight /= 1 + robust * total((v - t) * (v - t))  # a cell that has changed says little
            tx, ty, tr = _slopes(template, row, column, shares)
            vx, vy, vr = _slopes(view, row, column, shares)
            xx, xy, yy = total(tx * tx) * weight, total(tx * ty) * weight, total(ty * ty) * weight
            push_x, push_y = total(tx * v - vx * t) * weight / 2, total(ty * v - vy * t) * weight / 2
            moves_x, moves_y = (1.0, 0.0, x, 0.0, -y), (0.0, 1.0, 0.0, y, x)
            for i in range(5):
                vector[i] += moves_x[i] * push_x + moves_y[i] * push_y
                along_x, along_y = moves_x[i] * xx + moves_y[i] * xy, moves_x[i] * xy + moves_y[i] * yy
                for j in range(5):
                    matrix[i, j] += along_x * moves_x[j] + along_y * moves_y[j]
            vector[4] += total(tr * v - vr * t) * weight / 2 * turn
            matrix[4, 4] += total(tr * tr) * weight * turn
    change = _solve(matrix, vector)
    return change[2], change[3], change[4], total(vt) / np.sqrt(total(vv) * total(tt) + 1e-9)
