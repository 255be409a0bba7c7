"""Compute the mask in one crop, from colour histograms, the background model and the last mask."""

import numpy as np

from haartrack.jit import Bytes3, Floats1, Floats2, Out, Shorts2, inline, kernel
from haartrack.stages.assess.outline.planes import SIZE, blur, warp, weighted_sum
from haartrack.values import Doubles, Floats, Shorts

# Most things are nearly grey, so the steps are finest there.
_CHROMA_EDGES = (-72, -45, -27, -14, -4, 5, 15, 28, 46, 73)
_CHROMAS, _LUMAS = len(_CHROMA_EDGES) + 1, 16
_CHROMA_OF = np.searchsorted(_CHROMA_EDGES, np.arange(-255, 256), side="right").astype(np.uint8)
BINS = _CHROMAS**2 * _LUMAS
FIGURE, GROUND = 0, 1  # the rows of a pair of histograms

_ITERATIONS = 3  # of the mean-field update; the mask can grow by one pixel in each
_ISOLATED = 4.0  # log odds against a pixel with no neighbour in the mask, which keeps the mask in one piece
_EDGE_DEPTH = 3  # pixels inside an edge of the mask in which its evidence is measured
_VANISHED = 0.05  # a mask with less of the box's area starts again from an ellipse


@kernel
def split_colours(crop: Bytes3) -> tuple[Floats, Shorts, Floats]:
    """Planes of luma and two chromas, each pixel's histogram bin, and the smoothed luma."""
    colours, bins = np.empty((3, SIZE, SIZE), np.float32), np.empty((SIZE, SIZE), np.uint16)
    for y in range(SIZE):
        for x in range(SIZE):
            blue, green, red = np.int32(crop[y, x, 0]), np.int32(crop[y, x, 1]), np.int32(crop[y, x, 2])
            luma, redness, blueness = blue + 2 * green + red, red - green, blue - (red + green >> 1)
            colours[0, y, x], colours[1, y, x], colours[2, y, x] = luma * np.float32(0.25), redness, blueness
            chroma = _CHROMA_OF[np.uintp(255 + redness)] * _CHROMAS + _CHROMA_OF[np.uintp(255 + blueness)]
            bins[y, x] = chroma * _LUMAS + (luma >> 6)
    return colours, bins, blur(colours[0])


@inline
def _from_centre(side: float) -> Floats:
    """Each pixel's distance from the middle along one axis, which is 1 at the edge of a box of that side."""
    distances = np.empty(SIZE, np.float32)
    for n in range(SIZE):
        distances[n] = abs(n + 0.5 - SIZE / 2) / (side / 2)
    return distances


@kernel
def first_guess(w: float, h: float) -> Floats:
    """A mask that fills a centred box, and is surest in its middle."""
    across, down, mask = _from_centre(w), _from_centre(h), np.empty((SIZE, SIZE), np.float32)
    for y in range(SIZE):
        for x in range(SIZE):
            mask[y, x] = 0 if max(across[x], down[y]) > 1 else 1 - (across[x] ** 2 + down[y] ** 2) / 2
    return mask


@kernel
def carry_over(mask: Floats2, scale_x: float, scale_y: float, w: float, h: float) -> Floats:
    """The last mask in a crop of another scale, with the same centre: it moves as the template has moved."""
    moved = warp(mask, (scale_x, scale_y), (SIZE / 2 * (1 - scale_x), SIZE / 2 * (1 - scale_y)), False)
    if weighted_sum(moved, np.ones_like(moved)) < _VANISHED * w * h:
        across, down = _from_centre(w), _from_centre(h)
        for y in range(SIZE):
            for x in range(SIZE):
                moved[y, x] = max(moved[y, x], 1 - across[x] ** 2 - down[y] ** 2)
    return moved


@kernel
def count_colours(
    histograms: Out[Floats2],
    bins: Shorts2,
    figure: Floats2,
    not_ground: Floats2,
    w: float,
    h: float,
    figure_rate: float,
    ground_rate: float,
) -> None:
    """Blend in the colours of the figure, whose middle counts most, and of the ground."""
    across, down, counts = _from_centre(w), _from_centre(h), np.zeros((2, BINS), np.float32)
    weights = np.empty((2, SIZE, SIZE), np.float32)
    for y in range(SIZE):
        for x in range(SIZE):
            central = np.float32(1) - np.float32(0.3) * (across[x] * across[x] + down[y] * down[y])
            weights[FIGURE, y, x] = figure[y, x] * max(central, np.float32(0.1))
            weights[GROUND, y, x] = np.float32(1) - not_ground[y, x]
        for x in range(SIZE):
            counts[FIGURE, bins[y, x]] += weights[FIGURE, y, x]
            counts[GROUND, bins[y, x]] += weights[GROUND, y, x]
    for side, rate in ((FIGURE, figure_rate), (GROUND, ground_rate)):
        gain = np.float32(rate / (weighted_sum(weights[side], np.ones_like(figure)) + 1e-6))
        new, old, kept = counts[side], histograms[side], np.float32(1 - rate)
        for n in range(BINS):
            # Neighbouring lumas share a count, so that a small change of light changes little.
            darker, lighter = new[n - (n % _LUMAS > 0)], new[n + (n % _LUMAS < _LUMAS - 1)]
            shared = np.float32(0.6) * new[n] + np.float32(0.2) * (darker + lighter)
            old[n] = kept * old[n] + gain * shared + np.float32(1e-15)  # never denormal, which is slow


@kernel
def colour_evidence(histograms: Floats2, bins: Shorts2, prior: float, rare: float) -> Floats:
    """(k·f − g − r) / (k·f + g + r) for each pixel, from −1 for the ground to 1 for the figure.

    f and g are its colour's shares of the two histograms, and k is the `prior` odds of the figure. A colour
    whose shares are well under r is taken for ground.
    """
    table, evidence = np.empty(BINS, np.float32), np.empty((SIZE, SIZE), np.float32)
    for n in range(BINS):
        figure, ground = np.float32(prior) * histograms[FIGURE, n], histograms[GROUND, n]
        table[n] = (figure - ground - np.float32(rare)) / (figure + ground + np.float32(rare))
    for y in range(SIZE):
        for x in range(SIZE):
            evidence[y, x] = table[bins[y, x]]
    return evidence


@kernel
def refine(
    mask: Out[Floats2], colour: Floats2, motion: Floats2, w: float, h: float, aspect: float, weights: Floats1
) -> None:
    """Mean-field updates of a Markov random field: mask ← σ(evidence + smoothness · (2 blur(mask) − 1)).

    `weights` are the log odds for colour, motion, smoothness, any pixel, the box's middle and its outside.
    The box's `aspect` in the frame makes distances outside it count alike in both directions.
    """
    by_colour, by_motion, smoothness, bias, inside, outside = weights
    zero, one, wide = np.float32(0), np.float32(1), np.float32(np.sqrt(aspect))
    across, down, evidence = _from_centre(w), _from_centre(h), np.empty((SIZE, SIZE), np.float32)
    tall = one / wide
    for y in range(SIZE):
        v = down[y]
        for x in range(SIZE):
            u = across[x]
            place = inside * max(one - u * u - v * v, zero) - outside * max(
                max((u - one) * wide, (v - one) * tall), zero
            )
            evidence[y, x] = by_colour * colour[y, x] + by_motion * motion[y, x] + bias - smoothness + place
    for _ in range(_ITERATIONS):
        near = blur(mask)
        for y in range(SIZE):
            for x in range(SIZE):
                isolated = np.float32(_ISOLATED) * max(one - np.float32(20) * near[y, x], zero)
                log_odds = evidence[y, x] + (smoothness + smoothness) * near[y, x] - isolated
                z = min(max(log_odds * np.float32(0.3), -one), one)  # a cubic is quicker than the logistic
                mask[y, x] = np.float32(0.5) + z * (np.float32(0.75) - np.float32(0.25) * z * z)


@inline
def _extent(profile: Floats1, thickness: float) -> tuple[float, float]:
    """Where a profile begins and ends. A line of pixels counts fully once the mask is `thickness` thick."""
    whole = moment = 0.0
    for n in range(SIZE):
        whole, moment = whole + profile[n], moment + profile[n] * (n + 0.5)
    start = end = centre = moment / whole if whole > 1e-3 else SIZE / 2
    for n in range(SIZE):
        filled, before = min(profile[n] / thickness, 1.0), min(max(centre - n, 0.0), 1.0)
        start, end = start - filled * before, end + filled * (1 - before)
    return start, end


@inline
def _at_edge(profile: Floats1, moving: Floats1, edge: float, inwards: int) -> float:
    """The mean motion evidence of the mask's pixels just inside one of its edges."""
    pixels, evidence = 1.0, 0.0
    for depth in range(_EDGE_DEPTH):
        line = min(max(int(edge + inwards * (depth + 0.5)), 0), SIZE - 1)
        pixels, evidence = pixels + profile[line], evidence + moving[line]
    return evidence / pixels


@kernel
def measure(mask: Floats2, colour: Floats2, motion: Floats2, w: float, h: float, thickness: float) -> Doubles:
    """The fields of `MaskStatistics`, in order."""
    profiles, stray = np.zeros((4, SIZE), np.float32), np.empty((SIZE, SIZE), np.float32)
    columns, moving_columns, rows, moving_rows = profiles[0], profiles[1], profiles[2], profiles[3]
    ones, area = np.ones_like(mask), 0.0
    for y in range(SIZE):
        for x in range(SIZE):
            columns[x] += mask[y, x]
            moving_columns[x] += mask[y, x] * motion[y, x]
            stray[y, x] = (np.float32(1) - mask[y, x]) * max(colour[y, x], np.float32(0))
        rows[y] = weighted_sum(mask[y : y + 1], ones[:1])
        moving_rows[y] = weighted_sum(mask[y : y + 1], motion[y : y + 1])
        area += rows[y]
    (left, right), (top, bottom) = _extent(columns, thickness), _extent(rows, thickness)
    statistics = (
        (SIZE / 2 - left) / w - 0.5,
        (right - SIZE / 2) / w - 0.5,
        (SIZE / 2 - top) / h - 0.5,
        (bottom - SIZE / 2) / h - 0.5,
        _at_edge(columns, moving_columns, left, 1),
        _at_edge(columns, moving_columns, right, -1),
        _at_edge(rows, moving_rows, top, 1),
        _at_edge(rows, moving_rows, bottom, -1),
        area / (w * h),
        weighted_sum(mask, colour) / (area + 1),
        weighted_sum(mask, motion) / (area + 1),
        weighted_sum(stray, ones) / (SIZE * SIZE - area + 1),
    )
    return np.array(statistics)
