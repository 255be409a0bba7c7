"""Colour histograms of a target and its surround."""

import numpy as np

from haartrack.jit import Bytes3, Floats1, Floats2, Out, inline, kernel
from haartrack.values import Floats

_BITS = 4  # kept of each of blue, green and red
COLOUR_BINS = 1 << 3 * _BITS
_SURROUND = 2.2  # its side, in target sides
_UNSEEN = np.float32(2e-4)  # a colour this rare, or new, is taken for background
# Each pixel is counted at one of these brightnesses, in 256ths, so that a change of light changes little.
_GAINS = np.linspace(0.76 * 256, 1.24 * 256, 8).astype(np.int64)


@inline
def colour_bin(blue: int, green: int, red: int) -> int:
    return (blue >> 8 - _BITS) << 2 * _BITS | (green >> 8 - _BITS) << _BITS | red >> 8 - _BITS


@inline
def _lit(level: int, gain: int) -> int:
    return min(level * gain >> 8, 255)


@kernel
def count_colours(pixels: Bytes3, x: float, y: float, w: float, h: float) -> Floats:
    """The histograms inside a box, whose middle counts most, and around it. Each sums to 1."""
    counts = np.zeros((2, COLOUR_BINS), np.float32)
    inside = around = 1e-6
    reach_x, reach_y = _SURROUND * w / 2, _SURROUND * h / 2
    for row in range(max(int(y - reach_y), 0), min(int(y + reach_y), pixels.shape[0])):
        v = abs(row + 0.5 - y) / (h / 2)
        # Every other pixel, as on a chessboard.
        for column in range(max(int(x - reach_x), 0) + row % 2, min(int(x + reach_x), pixels.shape[1]), 2):
            u = abs(column + 0.5 - x) / (w / 2)
            gain = _GAINS[(3 * row + (column >> 1)) & 7]
            blue, green, red = pixels[row, column, 0], pixels[row, column, 1], pixels[row, column, 2]
            colour = colour_bin(_lit(blue, gain), _lit(green, gain), _lit(red, gain))
            if max(u, v) > 1:
                counts[1, colour] += 1
                around += 1
            else:
                weight = max(1 - (u * u + v * v) / 1.5, 0.0)
                counts[0, colour] += weight
                inside += weight
    for colour in range(COLOUR_BINS):
        counts[0, colour] *= np.float32(1 / inside)
        counts[1, colour] *= np.float32(1 / around)
    return counts


@kernel
def learn_colours(means: Out[Floats2], seen: Floats2, rate: float) -> Floats:
    """Blend in a pair of histograms. Returns P(target | colour) = inside / (inside + around)."""
    probability = np.empty(COLOUR_BINS, np.float32)
    old, new = np.float32(1 - rate), np.float32(rate)
    floor = np.float32(1e-15)  # a colour that fades must not become a denormal number, which is slow
    for colour in range(COLOUR_BINS):
        inside = means[0, colour] = means[0, colour] * old + seen[0, colour] * new + floor
        around = means[1, colour] = means[1, colour] * old + seen[1, colour] * new + floor
        probability[colour] = inside / (inside + around + _UNSEEN)
    return probability


@kernel
def likeness(first: Floats1, second: Floats1) -> float:
    """Bhattacharyya's coefficient of two histograms: Σ √(pq), from 0 to 1."""
    coefficient = 0.0
    for colour in range(min(len(first), len(second))):
        if first[colour] > 0:
            coefficient += np.sqrt(first[colour] * second[colour])
    return coefficient
