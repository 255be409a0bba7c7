"""The background's scatter matrix, kept in the Fourier domain.

Over all shifts of a window, the scatter between two features depends only on their offset. So the
matrix is block-diagonal in frequency: one Hermitian matrix of channels by channels for each.
"""

from functools import cache

import numpy as np

from haartrack.jit import Floats2, Floats3, Floats4, Out, inline, kernel
from haartrack.stages.kernels.vectors import LANES, load, splat, store
from haartrack.values import Floats

SPAN = 24  # cells on a side of the region whose shifts are the background
FREQUENCIES = SPAN // 2 * SPAN  # half of them suffice for real input


@cache
def fourier_matrices(rows: int, columns: int) -> tuple[Floats, Floats]:
    """The DFT down the rows and across the columns of a zero-padded lattice, as real matrices."""
    phase = 2 * np.pi / SPAN * np.outer(np.arange(SPAN // 2), np.arange(rows))
    down = np.concatenate((np.cos(phase), -np.sin(phase)))
    down[0] *= np.sqrt(0.5)  # every other row of frequencies also stands for its mirror image
    phase = 2 * np.pi / SPAN * np.outer(np.arange(SPAN), np.arange(columns))
    across = np.kron(np.cos(phase), np.eye(2)) + np.kron(np.sin(phase), ((0, 1), (-1, 0)))
    return (down * np.sqrt(2) / SPAN).astype(np.float32), across.astype(np.float32)


@inline
def _multiply(matrix: Floats2, vectors: Floats3, out: Out[Floats3]) -> None:
    """out[m, j] = Σₖ matrix[m, k] · vectors[k, j], four rows at a time to reuse each load."""
    last = len(matrix) - 1
    for j in range(vectors.shape[1]):
        for m0 in range(0, len(matrix), 4):
            m1, m2, m3 = min(m0 + 1, last), min(m0 + 2, last), min(m0 + 3, last)
            s0 = s1 = s2 = s3 = splat(0)
            for k in range(len(vectors)):
                vector = load(vectors, (k, j))
                s0 += vector * matrix[np.uintp(m0), k]
                s1 += vector * matrix[np.uintp(m1), k]
                s2 += vector * matrix[np.uintp(m2), k]
                s3 += vector * matrix[np.uintp(m3), k]
            store(out, (m0, j), s0)
            store(out, (m1, j), s1)
            store(out, (m2, j), s2)
            store(out, (m3, j), s3)


@inline
def _forward(cells: Floats3, down: Floats2, across: Floats2) -> Floats:
    """(FREQUENCIES, real and imaginary, channels)."""
    half = np.empty((cells.shape[1], SPAN, LANES), np.float32)
    _multiply(down, cells, half.transpose(1, 0, 2))
    spectrum = np.empty((SPAN // 2, 2 * SPAN, LANES), np.float32)
    _multiply(across, half.reshape(-1, SPAN // 2, LANES), spectrum.transpose(1, 0, 2))
    return spectrum.reshape(FREQUENCIES, 2, LANES)


@inline
def _backward(spectrum: Floats3, down: Floats2, across: Floats2) -> Floats:
    """The adjoint of `_forward`."""
    half = np.empty((across.shape[1], SPAN // 2, LANES), np.float32)
    _multiply(across.T, spectrum.reshape(SPAN // 2, 2 * SPAN, LANES).transpose(1, 0, 2), half)
    cells = np.empty((down.shape[1], across.shape[1] // 2, LANES), np.float32)
    _multiply(down.T, half.reshape(-1, SPAN, LANES).transpose(1, 0, 2), cells)
    return cells


@kernel
def absorb(
    scatter: Out[Floats4], cells: Floats3, down: Floats2, across: Floats2, rate: float, shrink: Floats2
) -> None:
    """S ← (1 − rate) S + rate · x xᴴ at each frequency. S is (FREQUENCIES, channels, 2, channels)."""
    spectrum = _forward(cells, down, across)
    for f in range(FREQUENCIES):
        real, imaginary = load(spectrum, (f, 0)) * rate, load(spectrum, (f, 1)) * rate
        for c in range(LANES):
            a, b = spectrum[f, 0, c], spectrum[f, 1, c]
            store(
                scatter,
                (f, c, 0),
                load(scatter, (f, c, 0)) * (1 - rate) + (real * a + imaginary * b) * load(shrink, c),
            )
            store(
                scatter,
                (f, c, 1),
                load(scatter, (f, c, 1)) * (1 - rate) + (imaginary * a - real * b) * load(shrink, c),
            )


@kernel
def scatter_times(scatter: Floats4, weights: Floats3, down: Floats2, across: Floats2) -> Floats:
    """S w, for weights on the lattice."""
    spectrum = _forward(weights, down, across)
    for f in range(FREQUENCIES):
        ra = rb = ia = ib = splat(0)
        for c in range(LANES):
            real, imaginary = load(scatter, (f, c, 0)), load(scatter, (f, c, 1))
            a, b = spectrum[f, 0, c], spectrum[f, 1, c]
            ra, rb, ia, ib = ra + real * a, rb + real * b, ia + imaginary * a, ib + imaginary * b
        store(spectrum, (f, 0), ra - ib)
        store(spectrum, (f, 1), rb + ia)
    return _backward(spectrum, down, across)
