"""Viola and Jones's Haar features on a grey integral image, for many samples at once.

A sample is a box of SIDE × SIDE pixels in a window, which is a resampled crop of the frame. The corners of
every feature lie on one lattice over that box. So a sample is represented by the integral image's values at
the CORNERS lattice points, and each feature is a weighted sum of at most nine of those values.
"""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from haartrack.jit import Bools2, Floats1, Floats2, Floats3, Ints1, Ints2, Out, inline, kernel
from haartrack.stages.kernels.vectors import LANES, load, splat, total
from haartrack.values import Bools, Floats, Ints

CELLS = 12  # cells along each side of the lattice
CELL = 4  # window pixels along the side of a cell
SIDE = CELLS * CELL
CORNERS = (CELLS + 1) ** 2
_TAPS = 9  # the most corners that one feature reads
_CHUNK = 384  # samples whose corners fit in the processor's cache together


class Kind(IntEnum):
    TWO_ACROSS = 0
    TWO_DOWN = 1
    THREE_ACROSS = 2
    THREE_DOWN = 3
    FOUR = 4


# The weight of each rectangle. They sum to zero, so adding a constant to the image changes no feature.
PATTERNS = {
    Kind.TWO_ACROSS: np.array([[1, -1]]),
    Kind.TWO_DOWN: np.array([[1], [-1]]),
    Kind.THREE_ACROSS: np.array([[-1, 2, -1]]),
    Kind.THREE_DOWN: np.array([[-1], [2], [-1]]),
    Kind.FOUR: np.array([[1, -1], [-1, 1]]),
}


class Dictionary(NamedTuple):
    """Every feature on the lattice. Other code identifies a feature by its row index in these arrays."""

    kinds: Ints  # (F,)
    rectangles: Ints  # (F, 4): x, y, w, h in cells
    taps: Ints  # (F, 9): the indices of the corners that it reads
    weights: Floats  # (F, 9): the weight of each of those corners; 0 for unused taps


def placements(kind: Kind, base: int) -> Ints:
    """(P, 4): x, y, w, h of every position and size that a kind can take on a base × base grid."""
    down, across = (
        np.array([(at, size) for size in range(parts, base + 1, parts) for at in range(base - size + 1)])
        for parts in PATTERNS[kind].shape
    )
    (x, w), (y, h) = np.tile(across, (len(down), 1)).T, np.repeat(down, len(across), axis=0).T
    return np.column_stack((x, y, w, h)).astype(np.int32)


@cache
def dictionary() -> Dictionary:
    parts = []
    for kind, pattern in PATTERNS.items():
        rectangles = placements(kind, CELLS)
        x, y, w, h = rectangles.T[:, :, None]
        # A rectangle's sum is a second difference of the integral image, so the corners' weights are
        # the second difference of the rectangles' weights.
        signs = np.diff(np.diff(np.pad(pattern, 1), axis=0), axis=1)
        row, column = np.indices(signs.shape).reshape(2, -1)
        taps, weights = np.zeros((2, len(rectangles), _TAPS), np.int32)
        down, across = y + row * h // pattern.shape[0], x + column * w // pattern.shape[1]
        taps[:, : signs.size], weights[:, : signs.size] = down * (CELLS + 1) + across, signs.ravel()
        parts.append((np.full(len(taps), kind, np.int32), rectangles, taps, weights.astype(np.float32)))
    return Dictionary(*map(np.concatenate, zip(*parts, strict=True)))


def covered(features: Ints, mask: Bools) -> Floats:
    """The fraction of each feature's area that lies under `mask`, a grid of any size over the box."""
    return _covered(dictionary().rectangles.take(features, axis=0), mask)


def read_corners(tables: Floats, places: Ints) -> Floats:
    """(N, CORNERS): each sample's lattice values. A row of `places` is (integral image index, left, top)."""
    # Stored corner-major, so that the kernels can process many samples in one SIMD instruction.
    corners = np.empty((CORNERS, len(places)), np.float32)
    if places.shape[1:] != (3,) or not _read_corners(tables, places, corners):
        raise ValueError("a sample lies outside its integral image")
    return corners.T


def feature_values(corners: Floats, features: Ints) -> Floats:
    """(N, M): each feature's value v_i(z) on each sample."""
    values = np.empty((len(features), len(corners)), np.float32)
    _feature_values(*_checked(corners, features), values)
    return values.T


def feature_moments(corners: Floats, features: Ints) -> Floats:
    """(2, M): each feature's mean over the samples, and the sum of its squared deviations from that."""
    return _feature_moments(*_checked(corners, features))


def vote(corners: Floats, features: Ints, low: Floats, high: Floats, votes: Floats) -> Floats:
    """(N,): for each sample, the sum of the votes of the features whose value is in [`low`, `high`]."""
    if not low.shape == high.shape == votes.shape == features.shape:
        raise ValueError("each feature needs two bounds and a vote")
    totals = np.zeros(len(corners), np.float32)
    _vote(*_checked(corners, features), low, high, votes, totals)
    return totals


def _checked(corners: Floats, features: Ints) -> tuple[Floats, Ints, Ints, Floats]:
    _, _, taps, weights = dictionary()
    if corners.shape[1:] != (CORNERS,):
        raise ValueError(f"a sample has {CORNERS} corners")
    return np.ascontiguousarray(corners.T), features, taps, weights


@kernel
def _covered(rectangles: Ints2, mask: Bools2) -> Floats:
    height, width = mask.shape
    sums = np.zeros((height + 1, width + 1), np.int32)
    for row, column in np.ndindex(height, width):
        before = sums[row, column + 1] + sums[row + 1, column] - sums[row, column]
        sums[row + 1, column + 1] = before + mask[row, column]
    shares = np.empty(len(rectangles), np.float32)
    for n in range(len(shares)):
        x, y, w, h = to_fixed_tuple(rectangles[n], 4)
        left, right = (x * width + CELLS // 2) // CELLS, ((x + w) * width + CELLS // 2) // CELLS
        top, bottom = (y * height + CELLS // 2) // CELLS, ((y + h) * height + CELLS // 2) // CELLS
        under = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        shares[n] = under / max((bottom - top) * (right - left), 1)
    return shares


@kernel
def _read_corners(tables: Floats3, places: Ints2, corners: Out[Floats2]) -> bool:
    count, height, width = tables.shape
    origins = np.empty(len(places), np.uint64)
    for sample in range(len(places)):
        table, left, top = places[sample, 0], places[sample, 1], places[sample, 2]
        if not (0 <= table < count and 0 <= left < width - SIDE and 0 <= top < height - SIDE):
            return False
        origins[sample] = (table * height + top) * width + left
    flat = tables.ravel()
    for corner in range(CORNERS):
        row, column = divmod(corner, CELLS + 1)
        shifted, out = flat[(row * width + column) * CELL :], corners[corner]
        for sample in range(len(origins)):
            out[sample] = shifted[origins[sample]]
    return True


@inline
def _check(features: Ints1, taps: Ints2) -> None:
    for feature in features:
        if not 0 <= feature < len(taps):
            raise ValueError("a feature is not in the dictionary")


@inline
def _evaluate(
    corners: Floats2, feature: int, taps: Ints2, weights: Floats2, first: int, values: Floats1
) -> None:
    """One feature's values on the samples from `first` on. The sum is unrolled so that it vectorises."""
    a, b, c, d, e, f, g, h, i = to_fixed_tuple(taps[feature], _TAPS)
    w = to_fixed_tuple(weights[feature], _TAPS)
    for n in range(len(values)):
        z = np.uint64(first + n)
        values[n] = (
            (w[0] * corners[a, z] + w[1] * corners[b, z] + w[2] * corners[c, z])
            + (w[3] * corners[d, z] + w[4] * corners[e, z] + w[5] * corners[f, z])
            + (w[6] * corners[g, z] + w[7] * corners[h, z] + w[8] * corners[i, z])
        )


@kernel
def _feature_values(
    corners: Floats2, features: Ints1, taps: Ints2, weights: Floats2, values: Out[Floats2]
) -> None:
    _check(features, taps)
    for m, feature in enumerate(features):
        _evaluate(corners, feature, taps, weights, 0, values[m])


@kernel
def _feature_moments(corners: Floats2, features: Ints1, taps: Ints2, weights: Floats2) -> Floats:
    _check(features, taps)
    count, moments = corners.shape[1], np.empty((2, len(features)), np.float32)
    # Pad to a whole number of SIMD vectors with all-zero samples, on which every feature is 0.
    # The extra row is 1 for the real samples, and keeps the padding out of the squared deviations.
    padded = np.zeros((CORNERS + 1, count + -count % LANES), np.float32)
    for sample in range(count):
        padded[CORNERS, sample] = 1
        for corner in range(CORNERS):
            padded[corner, sample] = corners[corner, sample]
    used, samples = padded[CORNERS].reshape(-1, LANES), np.empty(padded.shape[1], np.float32)
    values = samples.reshape(-1, LANES)
    for m, feature in enumerate(features):
        _evaluate(padded, feature, taps, weights, 0, samples)
        sums = squares = splat(0)
        for n in range(len(values)):
            sums += load(values, n)
        mean = total(sums) / np.float32(count)
        for n in range(len(values)):
            deviations = load(values, n) - load(used, n) * mean
            squares += deviations * deviations
        moments[0, m], moments[1, m] = mean, total(squares)
    return moments


@kernel
def _vote(
    corners: Floats2,
    features: Ints1,
    taps: Ints2,
    weights: Floats2,
    low: Floats1,
    high: Floats1,
    votes: Floats1,
    totals: Out[Floats1],
) -> None:
    _check(features, taps)
    buffer = np.empty(_CHUNK, np.float32)
    for first in range(0, len(totals), _CHUNK):
        some = totals[first : first + _CHUNK]
        values = buffer[: len(some)]
        for m, feature in enumerate(features):
            _evaluate(corners, feature, taps, weights, first, values)
            least, most, weight = low[m], high[m], votes[m]
            for n in range(len(some)):
                some[n] += weight * np.float32((least <= values[n]) & (values[n] <= most))
