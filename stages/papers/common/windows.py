"""What the particle stages of both papers put out."""

import math
from collections.abc import Iterable
from typing import Annotated, TypeAlias

import numpy as np
from msgspec import Meta

from haartrack.runtime.targets import MIN_SIDE
from haartrack.stages.kernels.windows import cut_windows, window_affine
from haartrack.stages.papers.common.haar import SIDE
from haartrack.values import Box, Frame, Windows

Count: TypeAlias = Annotated[int, Meta(ge=1, le=1_000_000)]


def grey_windows(
    frame: Frame,
    box: Box,
    margin: tuple[float, float],
    scales: Iterable[float] = (1,),
    given: Box | None = None,
) -> Windows:
    """For each scale, a window in which the scaled box spans SIDE pixels, with `margin` more on each side.

    Resampling the picture to the features is the same as scaling the features to the target.
    """
    size = SIDE + 2 * math.ceil(margin[0]), SIDE + 2 * math.ceil(margin[1])
    strides = ((box.w * scale / SIDE, box.h * scale / SIDE) for scale in scales)
    affines = np.array([window_affine(box.centre, stride, size) for stride in strides])
    return Windows(cut_windows(frame.image, affines, size, grey=True), affines, frame.step, given)


def kept_in_frame(box: Box, frame: Frame) -> Box:
    """The nearest box of the same shape whose centre is in the frame and whose size could have been given."""
    height, width = frame.image.shape[:2]
    x, y = box.centre
    scale = max(min(1, width / box.w, height / box.h), MIN_SIDE / min(box.w, box.h))
    return Box.around(min(max(x, 0), width), min(max(y, 0), height), box.w * scale, box.h * scale)
