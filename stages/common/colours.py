"""Histograms of the colours and textures of a target and its surround.

A shade is a kind and a luma in 16 bits. The kind is two chromas and whether the place is rough, which is all
that sets a target apart in grey video. A histogram has a bin for each kind and band of luma.
"""

import numpy as np

from haartrack.jit import Floats1, Floats2, Shorts2, inline, kernel
from haartrack.stages.kernels.vectors import LANES, load, root, splat, total
from haartrack.values import Floats

# Most things are nearly grey, so the steps are finest there.
_CHROMA_EDGES = (-72, -42, -23, -8, 9, 24, 43, 73)
_CHROMAS = len(_CHROMA_EDGES) + 1
_CHROMA_OF = np.searchsorted(_CHROMA_EDGES, np.arange(-255, 256), side="right").astype(np.uint8)
BAND = 16  # a shade's bin is shade // BAND
COLOUR_BINS = 2 * _CHROMAS**2 * 256 // BAND

_SURROUND = 2.2  # its side, in target sides
_UNSEEN = np.float32(3e-4)  # a colour this rare, or new, is taken for background
# Each place is counted at one of these brightnesses, in 256ths, so that a change of light changes little.
_GAINS = np.linspace(0.76 * 256, 1.24 * 256, 8).astype(np.int64)


@inline
def shade_of(blue: int, green: int, red: int, rough: bool) -> int:
    redness = _CHROMA_OF[np.uintp(255 + red - green)]
    blueness = _CHROMA_OF[np.uintp(255 + blue - (red + green >> 1))]
    shade: int = (2 * (redness * _CHROMAS + blueness) + rough) << 8 | blue + 2 * green + red >> 2
    return shade


@inline
def _lit(shade: int, gain: int) -> int:
    return shade & ~255 | min((shade & 255) * gain >> 8, 255)


@kernel
def count_colours(shades: Shorts2, x: float, y: float, w: float, h: float) -> Floats:
    """The histograms inside a box, whose middle counts most, and around it. Each sums to 1."""
    counts = np.zeros((2, COLOUR_BINS), np.float32)
    inside = around = 1e-6
    reach_x, reach_y = _SURROUND * w / 2, _SURROUND * h / 2
    for row in range(max(int(y - reach_y), 0), min(int(y + reach_y), shades.shape[0])):
        v = abs(row + 0.5 - y) / (h / 2)
        for column in range(max(int(x - reach_x), 0), min(int(x + reach_x), shades.shape[1])):
            u = abs(column + 0.5 - x) / (w / 2)
            # The shades may have come from another host.
            colour = min(_lit(shades[row, column], _GAINS[3 * row + column & 7]) // BAND, COLOUR_BINS - 1)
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


@inline
def chance(inside: np.float32, around: np.float32) -> np.float32:
    """P(target | colour), from the colour's share of each histogram."""
    return inside / (inside + around + _UNSEEN)


@kernel
def chance_map(shades: Shorts2, histograms: Floats2) -> Floats:
    """The `chance` of each place."""
    chances = np.empty(shades.shape, np.float32)
    for row, column in np.ndindex(shades.shape):
        colour = min(int(shades[row, column]) // BAND, COLOUR_BINS - 1)
        chances[row, column] = chance(histograms[0, colour], histograms[1, colour])
    return chances


@inline
def likeness(first: Floats1, second: Floats1) -> float:
    """Bhattacharyya's coefficient of two histograms: Σ √(pq), from 0 to 1."""
    firsts, seconds = first.reshape(-1, LANES), second.reshape(-1, LANES)
    sums = splat(0)
    for n in range(min(len(firsts), len(seconds))):
        sums += root(load(firsts, n) * load(seconds, n))
    coefficient: float = total(sums)
    return coefficient
