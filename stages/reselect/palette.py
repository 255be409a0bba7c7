"""Tell a target's colours from its surround's."""

import numpy as np

from haartrack.jit import Bytes3, Floats2, Out, kernel
from haartrack.stages.kernels.colours import COLOUR_BINS, colour_bin
from haartrack.stages.kernels.lattice import BIN
from haartrack.values import Floats

_CORE = 0.9
_FAR = 2.5
_FLOOR = 2e-4


@kernel
def learn_colours(
    histograms: Out[Floats2], pixels: Bytes3, x: float, y: float, w: float, h: float, rate: float
) -> Floats:
    """Blend in the colours inside and around a box given in pixels, and return each colour's probability."""
    counts = np.zeros((2, COLOUR_BINS), np.float32)
    inside = around = 1e-6
    for row in range(max(int(y - _FAR * h / 2), 0), min(int(y + _FAR * h / 2), pixels.shape[0]), BIN):
        v = abs(row + 0.5 - y) / (h / 2)
        for column in range(max(int(x - _FAR * w / 2), 0), min(int(x + _FAR * w / 2), pixels.shape[1]), BIN):
            u = abs(column + 0.5 - x) / (w / 2)
            colour = colour_bin(pixels[row, column, 0], pixels[row, column, 1], pixels[row, column, 2])
            if max(u, v) > 1:
                counts[1, colour] += 1
                around += 1
            else:
                weight = max(1 - (u * u + v * v) / (_CORE * _CORE * 1.4), 0.0)
                counts[0, colour] += weight
                inside += weight
    probability = np.empty(COLOUR_BINS, np.float32)
    keep, own_rate, other_rate = np.float32(1 - rate), np.float32(rate / inside), np.float32(rate / around)
    for colour in range(COLOUR_BINS):
        own = histograms[0, colour] = (
            histograms[0, colour] * keep + counts[0, colour] * own_rate + np.float32(1e-20)
        )
        other = histograms[1, colour] = (
            histograms[1, colour] * keep + counts[1, colour] * other_rate + np.float32(1e-20)
        )
        probability[colour] = own / (own + other + np.float32(_FLOOR))
    return probability
