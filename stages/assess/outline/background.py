"""A model of the background round the target, which follows the camera's motion.

It remembers what each pixel looked like when the mask last called it background. A pixel that differs from
that has been covered by something, most likely by the target.
"""

import numpy as np

from haartrack.jit import Floats2, Floats3, Out, inline, kernel
from haartrack.stages.assess.outline.planes import SIZE, blur, warp, weighted_sum
from haartrack.values import Floats

CONFIDENCE = 3  # a model has three colour planes, and then this one: 0 where no background has been seen
_SAMPLE_STEP = 3  # pixels between the points that are aligned
_ITERATIONS = 3
_OUTLIER = 25.0  # a difference in luma beyond which a point counts no more against an alignment
_ROBUSTNESS = 100.0  # the squared difference at which a point's weight is halved
_DAMPING = 30.0  # keeps the step small on a background without texture
_MOST_NOISE = 60.0  # a larger colour difference is a moving object, and not noise
_FORGETTING = 0.02  # of the confidence, for each frame that the target covers a pixel


@inline
def _align(
    luma: Floats2,
    previous: Floats2,
    mask: Floats2,
    w: float,
    h: float,
    scale: tuple[float, float],
    x: float,
    y: float,
) -> tuple[float, float, float]:
    """One Lucas-Kanade step for the shift (x, y), on the points outside the mask and a centred box.

    Returns the mean difference at the given shift, and the improved shift.
    """
    xx, xy, yy, push_x, push_y = _DAMPING, 0.0, _DAMPING, 0.0, 0.0
    error, points = 5 * _OUTLIER, 5.0  # so that a shift with hardly any overlap does not look good
    for row in range(1, SIZE, _SAMPLE_STEP):
        v = scale[1] * (row + 0.5) + y - 0.5
        for column in range(1 + row % 2, SIZE, _SAMPLE_STEP):
            u = scale[0] * (column + 0.5) + x - 0.5
            in_box = abs(column + 0.5 - SIZE / 2) <= w / 2 and abs(row + 0.5 - SIZE / 2) <= h / 2
            if in_box or mask[row, column] > 0.5 or not (0 <= u < SIZE - 1 and 0 <= v < SIZE - 1):
                continue
            left, top = np.uintp(u), np.uintp(v)
            right, bottom, across, down = left + np.uintp(1), top + np.uintp(1), u - left, v - top
            upper_slope = previous[top, right] - previous[top, left]
            lower_slope = previous[bottom, right] - previous[bottom, left]
            upper = previous[top, left] + across * upper_slope
            dx = upper_slope + down * (lower_slope - upper_slope)
            dy = previous[bottom, left] + across * lower_slope - upper
            difference = luma[row, column] - upper - down * dy
            weight = 1 / (1 + difference * difference / _ROBUSTNESS)
            error, points = error + min(abs(difference), _OUTLIER), points + 1
            xx, xy, yy = xx + weight * dx * dx, xy + weight * dx * dy, yy + weight * dy * dy
            push_x, push_y = push_x + weight * dx * difference, push_y + weight * dy * difference
    determinant = xx * yy - xy * xy
    return (
        error / points,
        x + (yy * push_x - xy * push_y) / determinant,
        y + (xx * push_y - xy * push_x) / determinant,
    )


@kernel
def find_shift(
    luma: Floats2,
    previous: Floats2,
    mask: Floats2,
    w: float,
    h: float,
    scale_x: float,
    scale_y: float,
    guesses: Floats2,
) -> tuple[float, float]:
    """The shift for which luma(p) = previous(scale · p + shift) on the background, from the best guess."""
    least, x, y = np.inf, 0.0, 0.0
    for guess in guesses:
        error, next_x, next_y = _align(luma, previous, mask, w, h, (scale_x, scale_y), guess[0], guess[1])
        if error < least:
            least, x, y = error, next_x, next_y
    for _ in range(_ITERATIONS):
        _, x, y = _align(luma, previous, mask, w, h, (scale_x, scale_y), x, y)
    return x, y


@kernel
def subtract(
    model: Floats3,
    colours: Floats3,
    mask: Floats2,
    scale_x: float,
    scale_y: float,
    shift_x: float,
    shift_y: float,
    noise_gain: float,
    noise_floor: float,
) -> tuple[Floats, Floats]:
    """Move the model onto a new crop. Returns it, and each pixel's evidence of being foreground, −1 to 1.

    The evidence is c (d² − s²) / (d² + s²), for the model's confidence c, the colour difference d, and a
    threshold s that grows with the usual difference outside the mask.
    """
    moved, differences = np.empty_like(model), np.zeros((SIZE, SIZE), np.float32)
    for plane in range(CONFIDENCE + 1):
        warped = warp(model[plane], (scale_x, scale_y), (shift_x, shift_y), plane != CONFIDENCE)
        for y in range(SIZE):
            for x in range(SIZE):
                moved[plane, y, x] = warped[y, x]
    outside, capped = np.empty_like(differences), np.empty_like(differences)
    for y in range(SIZE):
        for plane in range(CONFIDENCE):
            for x in range(SIZE):
                differences[y, x] += abs(colours[plane, y, x] - moved[plane, y, x])
        for x in range(SIZE):
            outside[y, x] = moved[CONFIDENCE, y, x] * (np.float32(1) - mask[y, x])
            capped[y, x] = min(differences[y, x], np.float32(_MOST_NOISE))
    noise = weighted_sum(capped, outside) / (weighted_sum(np.ones_like(outside), outside) + 1e-3)
    threshold = np.float32((noise_gain * noise + noise_floor) ** 2)
    for y in range(SIZE):
        for x in range(SIZE):
            squared = differences[y, x] * differences[y, x]
            differences[y, x] = moved[CONFIDENCE, y, x] * (squared - threshold) / (squared + threshold)
    return moved, differences


@kernel
def update(model: Out[Floats3], colours: Floats3, mask: Floats2, rate: float) -> None:
    """Blend in the pixels that lie clear of the mask. One that was never seen is taken as it is."""
    near, one = blur(mask), np.float32(1)
    rates = np.empty(SIZE, np.float32)
    for y in range(SIZE):
        for x in range(SIZE):
            clear, known = max(one - np.float32(3) * near[y, x], np.float32(0)), model[CONFIDENCE, y, x]
            rates[x] = clear * (one - known * np.float32(1 - rate)) if known > np.float32(0.05) else one
            kept = known - np.float32(_FORGETTING) * (one - clear) * known
            model[CONFIDENCE, y, x] = kept + clear * (one - known) + np.float32(1e-15)  # never denormal
        for plane in range(CONFIDENCE):
            for x in range(SIZE):
                model[plane, y, x] += rates[x] * (colours[plane, y, x] - model[plane, y, x])
