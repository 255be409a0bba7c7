"""Fit a box's size, aspect and angle by aligning its channels with the target's template."""

import numpy as np

from haartrack.jit import Floats2, Floats3, kernel
from haartrack.stages.kernels.vectors import LANES, load, splat, total
from haartrack.values import Doubles

_USED = np.ones((1, LANES), np.float32)
_USED[0, 12:15] = 1.0
_USED[0, 15] = 1.0


@kernel
def normal_equations(
    view: Floats3, template: Floats3, trust: Floats2, lanes: Floats2, robust: float
) -> Doubles:
    """Lucas-Kanade: (7, 7) Gram matrix of dx, dy, dlogw, dlogh, dangle, template, view."""
    rows, columns, _ = view.shape
    gram = np.zeros((7, 7))
    used = load(lanes, 0)
    a, b = np.empty(5), np.empty(5)
    for row in range(1, rows - 1):
        y = row - (rows - 1) / 2
        for column in range(1, columns - 1):
            x = column - (columns - 1) / 2
            weight = trust[row, column]
            gx = (load(template, (row, column - 1)) - load(template, (row, column + 1))) * used * 0.5
            gy = (load(template, (row - 1, column)) - load(template, (row + 1, column))) * used * 0.5
            t, v = load(template, (row, column)) * used, load(view, (row, column)) * used
            weight /= 1 + robust * total((t - v) * (t - v))
            xx, xy, yy = total(gx * gx) * weight, total(gx * gy) * weight, total(gy * gy) * weight
            xt, yt = total(gx * t) * weight, total(gy * t) * weight
            xv, yv = total(gx * v) * weight, total(gy * v) * weight
            a[0], a[1], a[2], a[3], a[4] = 1, 0, x, 0, -y
            b[0], b[1], b[2], b[3], b[4] = 0, 1, 0, y, x
            for i in range(5):
                p, q = a[i] * xx + b[i] * xy, a[i] * xy + b[i] * yy
                for j in range(5):
                    gram[i, j] += p * a[j] + q * b[j]
                gram[i, 5] += a[i] * xt + b[i] * yt
                gram[i, 6] += a[i] * xv + b[i] * yv
            gram[5, 5] += total(t * t) * weight
            gram[5, 6] += total(t * v) * weight
            gram[6, 6] += total(v * v) * weight
    for i in range(7):
        for j in range(i):
            gram[i, j] = gram[j, i]
    return gram
