"""Fisher's discriminant for all selected features at once."""

import numpy as np

from haartrack.jit import Floats1, Floats2, Floats3, Floats4, Out, inline, kernel
from haartrack.stages.common.lattice import dot
from haartrack.stages.kernels.vectors import load, store
from haartrack.stages.reselect.background import scatter_times


@inline
def _mix(into: Out[Floats3], kept: float, other: Floats3, added: float) -> None:
    """into ← kept · into + added · other"""
    for row in range(into.shape[0]):
        for column in range(into.shape[1]):
            store(into, (row, column), load(into, (row, column)) * kept + load(other, (row, column)) * added)


@inline
def _add_product(into: Out[Floats3], first: Floats3, second: Floats3) -> None:
    for row in range(into.shape[0]):
        for column in range(into.shape[1]):
            at = (row, column)
            store(into, at, load(into, at) + load(first, at) * load(second, at))


@kernel
def solve(
    weights: Out[Floats3],
    gap: Floats3,
    own: Floats3,
    power: Floats2,
    threats: Floats4,
    threat_weights: Floats1,
    scale: Floats3,
    steps: int,
    down: Floats2,
    across: Floats2,
) -> None:
    """Improve α towards (S⁺ + S⁻ + Σₖ dₖ tₖtₖᵀ) α = v̄⁺ − v̄⁻, by conjugate gradients.

    S⁺ is the diagonal `own`, S⁻ has the spectrum `power`, and threat tₖ counts by its weight dₖ.
    `scale` is the preconditioner. A feature whose scale is 0 keeps its weight.
    """
    residual, direction = gap.copy(), weights.copy()
    size, length = np.inf, 1.0
    # The first pass only takes the starting weights' part out of the residual.
    for step in range(steps + 1):
        change = scatter_times(power, direction, down, across)
        _add_product(change, own, direction)
        for k in range(len(threats)):
            _mix(change, 1.0, threats[k], threat_weights[k] * dot(threats[k], direction))
        if step:
            length = size / (dot(direction, change) + 1e-20)
            _mix(weights, 1.0, direction, length)
        _mix(residual, 1.0, change, -length)
        scaled = np.zeros_like(residual)
        _add_product(scaled, scale, residual)
        size, before = dot(residual, scaled) + 1e-20, size
        _mix(direction, size / before, scaled, 1.0)
