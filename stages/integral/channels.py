"""Sixteen channels of a window, summed into an integral image.

Channels 0 to 11 are gradient directions, 12 to 14 are luma and two chromas, and the last is the
probability that a pixel's colour is the target's.
"""

import numpy as np

from haartrack.jit import Bytes3, Bytes4, Floats1, Floats2, Floats3, Out, Shorts2, inline, kernel
from haartrack.stages.common.colours import BAND, shade_of
from haartrack.stages.common.lattice import BIN, COLOUR, DIRECTIONS
from haartrack.stages.common.values import LONG_TERM, SHORT_TERM
from haartrack.stages.kernels.vectors import LANES, larger, load, root, splat, store
from haartrack.values import Floats, Shorts

_REACH = np.cos(np.radians(36))  # a gradient counts towards the directions within this angle
_CONTRAST_RADIUS = 3  # bins over which gradients are normalised
_NOISE = 9.0  # the grey-level difference below which a gradient is not amplified
_ROUGH = 13.0  # the grey-level difference above which a place counts as rough

# Each row is the share of one quantity that goes into each channel.
_COS, _SIN, _LENGTH, _BLUE, _GREEN, _RED, _PROBABILITY, _CENTRED = range(8)
_MIX = np.zeros((8, LANES), np.float32)
_MIX[_COS, :DIRECTIONS] = np.cos(2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS) / (1 - _REACH)
_MIX[_SIN, :DIRECTIONS] = np.sin(2 * np.pi * np.arange(DIRECTIONS) / DIRECTIONS) / (1 - _REACH)
_MIX[_LENGTH, :DIRECTIONS] = -_REACH / (1 - _REACH)
_MIX[_BLUE : _RED + 1, DIRECTIONS] = np.array((0.114, 0.587, 0.299)) * 1.3 / 255
_MIX[_BLUE : _RED + 1, DIRECTIONS + 1] = np.array((0.0, -1.0, 1.0)) * 3 / 255
_MIX[_BLUE : _RED + 1, DIRECTIONS + 2] = np.array((1.0, -0.5, -0.5)) * 3 / 255
_MIX[_PROBABILITY, COLOUR] = 1
_MIX[_CENTRED, :COLOUR] = 1


@inline
def _gradients(pixels: Bytes3) -> Floats:
    """(3, H, W): the luma's central differences across and down, and their length."""
    height, width, _ = pixels.shape
    flat = pixels.reshape(-1)
    luma = np.empty(height * width, np.float32)
    for n in range(len(luma)):
        luma[n] = np.int32(flat[3 * n] + 2 * flat[3 * n + 1] + flat[3 * n + 2])
    gradients = np.empty((3, height * width), np.float32)
    inner = len(luma) - 2 * width
    above, left, right, below = luma, luma[width - 1 :], luma[width + 1 :], luma[2 * width :]
    across, down, length = gradients[0, width:], gradients[1, width:], gradients[2, width:]
    for n in range(inner):
        dx, dy = (right[n] - left[n]) * np.float32(0.25), (below[n] - above[n]) * np.float32(0.25)
        across[n], down[n], length[n] = dx, dy, np.sqrt(dx * dx + dy * dy)
    planes = gradients.reshape(3, height, width)
    for plane in range(3):
        for column in range(width):
            planes[plane, 0, column] = planes[plane, height - 1, column] = 0
        for row in range(height):  # the ends of a row took a neighbour from another
            planes[plane, row, 0] = planes[plane, row, width - 1] = 0
    return planes


@inline
def _binned(plane: Floats2) -> Floats:
    sums = np.empty((plane.shape[0] // BIN, plane.shape[1] // BIN), np.float32)
    for row in range(sums.shape[0]):
        upper, lower, out = plane[BIN * row], plane[BIN * row + 1], sums[row]
        for n in range(len(out)):
            out[n] = (upper[2 * n] + upper[2 * n + 1]) + (lower[2 * n] + lower[2 * n + 1])
    return sums


@inline
def _gains(lengths: Floats2) -> Floats:
    """For each bin, one over the mean gradient length around it: this takes the lighting out."""
    rows, columns = lengths.shape
    gains, reach = np.empty_like(lengths), _CONTRAST_RADIUS
    widths = np.empty(columns, np.float32)
    for column in range(columns):
        widths[column] = min(column + reach + 1, columns) - max(column - reach, 0)
    padded = np.zeros(columns + 2 * reach, np.float32)
    down = padded[reach:]
    for row in range(rows):
        top, bottom = max(row - reach, 0), min(row + reach + 1, rows)
        for column in range(columns):
            down[column] = 0
        for near in lengths[top:bottom]:
            for column in range(columns):
                down[column] += near[column]
        out = gains[row]
        for column in range(columns):
            around = np.float32(0)
            for offset in range(2 * _CONTRAST_RADIUS + 1):
                around += padded[column + offset]
            area = widths[column] * np.float32(bottom - top)
            out[column] = area / (around + np.float32(_NOISE * BIN * BIN) * area)
    return gains


@inline
def _integrate_window(pixels: Bytes3, chances: Floats1, sums: Out[Floats3], shades: Out[Shorts2]) -> None:
    gradients = _gradients(pixels)
    lengths = _binned(gradients[2])
    gains = _gains(lengths)
    rows, columns = gains.shape
    whole = splat(0)
    for row in range(rows):
        for column in range(columns):
            directions = splat(0)
            blue = green = red = 0
            for y in range(BIN * row, BIN * row + BIN):
                for x in range(BIN * column, BIN * column + BIN):
                    aligned = load(_MIX, _COS) * gradients[0, y, x] + load(_MIX, _SIN) * gradients[1, y, x]
                    directions += larger(aligned + load(_MIX, _LENGTH) * gradients[2, y, x], 0)
                    blue, green, red = blue + pixels[y, x, 0], green + pixels[y, x, 1], red + pixels[y, x, 2]
            blue, green, red = blue >> 2, green >> 2, red >> 2
            channels = root(directions * gains[row, column])
            channels += load(_MIX, _BLUE) * blue + load(_MIX, _GREEN) * green + load(_MIX, _RED) * red
            shades[row, column] = shade = shade_of(
                blue, green, red, lengths[row, column] > _ROUGH * BIN * BIN
            )
            channels += load(_MIX, _PROBABILITY) * chances[np.uintp(shade) // np.uintp(BAND)]
            store(sums, (row + 1, column + 1), channels)
            whole += channels

    # Without their mean the sums stay small, so float32 is enough and a rounded corner does little harm.
    mean = whole * load(_MIX, _CENTRED) / (rows * columns)
    for column in range(columns + 1):
        store(sums, (0, column), splat(0))
    for row in range(1, rows + 1):
        running = splat(0)
        store(sums, (row, 0), running)
        for column in range(1, columns + 1):
            running += load(sums, (row, column)) - mean
            store(sums, (row, column), running + load(sums, (row - 1, column)))


@kernel
def integrate(windows: Bytes4, chances: Floats2, long_term: int) -> tuple[Floats, Shorts]:
    """I(y, x) = Σ of the bins above and to the left (Crow, 1984), for each window and channel.

    Also returns each bin's shade.
    """
    count, height, width, _ = windows.shape
    rows, columns = height // BIN + 1, width // BIN + 1
    # Scoring reads half as many cache lines if no vector straddles two.
    memory = np.empty((count * rows * columns + 1) * LANES, np.float32)
    start = -(np.intp(memory.ctypes.data) // 4) % LANES
    sums = memory[start : start + len(memory) - LANES].reshape(count, rows, columns, LANES)
    shades = np.empty((count, rows - 1, columns - 1), np.uint16)
    for window in range(count):
        template = LONG_TERM if window == long_term else SHORT_TERM
        _integrate_window(windows[window], chances[template], sums[window], shades[window])
    return sums, shades
