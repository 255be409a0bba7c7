"""Systematic resampling: draw particles in proportion to their weights."""

import numpy as np

from haartrack.jit import Floats1, inline
from haartrack.values import Ints


@inline
def draw_parents(weights: Floats1, count: int, offset: float) -> Ints:
    """The parents of `count` new particles: the inverse CDF at (offset + k) / count, offset in [0, 1).

    The weights need no normalising, but there must be at least one.
    """
    whole = 0.0
    for weight in weights:
        whole += weight
    parents = np.empty(count, np.int32)
    parent, reached = 0, np.float64(weights[0])
    for child in range(count):
        while reached <= (child + offset) * whole / count and parent < len(weights) - 1:
            parent += 1
            reached += weights[parent]
        parents[child] = parent
    return parents
