"""Local non-negative matrix factorisation (Li, Hou, Zhang and Cheng, 2001), as Woodley et al. use it."""

import cv2
import numpy as np

from haartrack.values import Bools, Floats

_TINY = np.float32(1e-12)  # also keeps entries clear of denormal numbers, which are slow


def local_start(side: int, grid: int) -> Floats:
    """(side², grid²) bases to start from: blobs on a grid. Random ones take thousands of updates to localise."""
    distance = (np.arange(side)[:, None] + 0.5) * grid / side - (np.arange(grid) + 0.5)
    bump = np.exp(-2 * distance**2)
    bases = np.kron(bump, bump) + 1e-4
    return np.asarray(bases / bases.sum(axis=0), np.float32)


def factorise(samples: Floats, bases: Floats, updates: int) -> Floats:
    """Improve the (n, m) bases B of the (n, N) non-negative samples X. Each update is

    H ← √(H ⊙ Bᵀ(X ⊘ BH)),   B ← B ⊙ (X ⊘ BH)Hᵀ ⊘ 1Hᵀ,   then B's columns are scaled to sum to 1.

    H comes out on a square-root scale, so take coefficients from `projection`.
    """
    coefficients = np.sqrt(bases.T @ samples + _TINY)
    for _ in range(updates):
        coefficients = np.sqrt(coefficients * (bases.T @ (samples / (bases @ coefficients))) + _TINY)
        # The division by 1Hᵀ scales whole columns, which the last step undoes.
        bases = bases * ((samples / (bases @ coefficients)) @ coefficients.T) + _TINY
        bases = np.maximum(bases / bases.sum(axis=0), _TINY)
    return bases


def projection(bases: Floats) -> Floats:
    """B⁺, which gives a patch's coefficients: h = B⁺x."""
    return np.ascontiguousarray(np.linalg.pinv(bases), np.float32)


def supports(bases: Floats, share: float) -> Bools:
    """(m, n): where each basis reaches `share` of a pixel's largest entry, since none is ever exactly 0."""
    return np.ascontiguousarray((bases >= share * bases.max(axis=1, keepdims=True)).T)


def without_specks(mask: Bools, smallest: int) -> Bools:
    """Remove the connected components of under `smallest` pixels (step 4 of Woodley's Algorithm 1)."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    kept: Bools = mask & (stats[:, cv2.CC_STAT_AREA] >= smallest)[labels]
    return kept
