"""The scatter matrix of the background, kept as a power spectrum.

The negatives are the lattice at every shift round the target: the places of the background
particles. Over all shifts, the scatter of two features of one channel depends only on their offset,
so the matrix is diagonal in the Fourier domain.
"""

from functools import cache

import numpy as np

from haartrack.jit import Floats2, Floats3, Out, inline, kernel
from haartrack.stages.common.lattice import CELL
from haartrack.stages.kernels.vectors import LANES, load, splat, store
from haartrack.values import Floats

SPAN = 24  # cells on a side of the region whose shifts are the background
FREQUENCIES = SPAN // 2 * SPAN  # half of them suffice for real input

# Fades the region out, since the transform joins its opposite edges. Its mean square is 1.
_TAPER = np.sqrt(np.sin(np.pi * (np.arange(SPAN) + 0.5) / SPAN) * np.pi / 2)


@cache
def fourier_matrices(rows: int, columns: int) -> tuple[Floats, Floats]:
    """The DFT down the rows and across the columns of a zero-padded lattice, as real matrices.

    At this size, with all channels in one vector, two matrix products beat an FFT.
    """
    phase = 2 * np.pi / SPAN * np.outer(np.arange(SPAN // 2), np.arange(rows))
    down = np.concatenate((np.cos(phase), -np.sin(phase)))
    down[0] *= np.sqrt(0.5)  # every other row of frequencies also stands for its mirror image
    phase = 2 * np.pi / SPAN * np.outer(np.arange(SPAN), np.arange(columns))
    across = np.kron(np.cos(phase), np.eye(2)) + np.kron(np.sin(phase), ((0, 1), (-1, 0)))
    return (down * np.sqrt(2) / SPAN).astype(np.float32), across.astype(np.float32)


@inline
def _multiply(matrix: Floats2, vectors: Floats3, adjoint: bool) -> Floats:
    """out[j, m] = Σₖ matrix[m, k] vectors[k, j]. The adjoint is out[m, j] = Σₖ matrix[k, m] vectors[j, k].

    Four values of m go at a time, to reuse each load.
    """
    first, second, _ = vectors.shape
    count, terms, lines = (matrix.shape[1], second, first) if adjoint else (len(matrix), first, second)
    out = np.empty((count, lines, LANES) if adjoint else (lines, count, LANES), np.float32)
    factors, (m_step, k_step) = matrix.ravel(), (1, count) if adjoint else (terms, 1)
    for j in range(lines):
        for m0 in range(0, count, 4):
            m1, m2, m3 = min(m0 + 1, count - 1), min(m0 + 2, count - 1), min(m0 + 3, count - 1)
            s0 = s1 = s2 = s3 = splat(0)
            for k in range(terms):
                vector = load(vectors, (j, k) if adjoint else (k, j))
                s0 += vector * factors[np.uintp(m0 * m_step + k * k_step)]
                s1 += vector * factors[np.uintp(m1 * m_step + k * k_step)]
                s2 += vector * factors[np.uintp(m2 * m_step + k * k_step)]
                s3 += vector * factors[np.uintp(m3 * m_step + k * k_step)]
            for m, sums in ((m0, s0), (m1, s1), (m2, s2), (m3, s3)):
                store(out, (m, j) if adjoint else (j, m), sums)
    return out


@inline
def _forward(cells: Floats3, down: Floats2, across: Floats2) -> Floats:
    """(FREQUENCIES, real and imaginary, channels)."""
    half = _multiply(down, cells, False).reshape(2 * cells.shape[1], SPAN // 2, LANES)
    return _multiply(across, half, False).reshape(FREQUENCIES, 2, LANES)


@inline
def _backward(spectrum: Floats3, down: Floats2, across: Floats2) -> Floats:
    """The adjoint of `_forward`."""
    half = _multiply(across, spectrum.reshape(SPAN // 2, 2 * SPAN, LANES), True)
    return _multiply(down, half.reshape(len(half) // 2, SPAN, LANES), True)


@kernel
def absorb(
    power: Out[Floats2], sums: Floats3, x: float, y: float, rate: float, down: Floats2, across: Floats2
) -> None:
    """Blend in the power spectrum of the cells round (x, y), which is given in bins."""
    cells = np.empty((SPAN, SPAN, LANES), np.float32)
    # The region moves inwards where it would leave the window.
    left = min(max(round(x) - CELL * SPAN // 2, 0), sums.shape[1] - 1 - CELL * SPAN)
    top = min(max(round(y) - CELL * SPAN // 2, 0), sums.shape[0] - 1 - CELL * SPAN)
    for row in range(SPAN):
        for column in range(SPAN):
            y0, x0 = top + CELL * row, left + CELL * column
            lower = load(sums, (y0 + CELL, x0 + CELL)) - load(sums, (y0 + CELL, x0))
            upper = load(sums, (y0, x0 + CELL)) - load(sums, (y0, x0))
            store(cells, (row, column), (lower - upper) * (_TAPER[row] * _TAPER[column] / CELL**2))
    spectrum = _forward(cells, down, across)
    for f in range(FREQUENCIES):
        real, imaginary = load(spectrum, (f, 0)), load(spectrum, (f, 1))
        # The constant keeps a channel that stays empty, as in grey video, from fading into denormal numbers.
        store(power, f, load(power, f) * (1 - rate) + (real * real + imaginary * imaginary) * rate + 1e-15)


@inline
def scatter_times(power: Floats2, weights: Floats3, down: Floats2, across: Floats2) -> Floats:
    """S⁻α, for weights α on the lattice."""
    spectrum = _forward(weights, down, across)
    for f in range(FREQUENCIES):
        for part in range(2):
            store(spectrum, (f, part), load(spectrum, (f, part)) * load(power, f))
    return _backward(spectrum, down, across)
