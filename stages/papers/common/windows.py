"""Cut the grey windows that the particle stages of both papers pass on to scoring."""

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

    The papers scale the features to the target. Resampling the image to a fixed size is equivalent.
    """
    size = SIDE + 2 * math.ceil(margin[0]), SIDE + 2 * math.ceil(margin[1])
    strides = ((box.w * scale / SIDE, box.h * scale / SIDE) for scale in scales)
    affines = np.array([window_affine(box.centre, stride, size) for stride in strides])
    return Windows(cut_windows(frame.image, affines, size, grey=True), affines, frame.step, given)


def kept_in_frame(box: Box, frame: Frame) -> Box:
    """Clamp a box's centre to the frame, and scale it so its sides lie between MIN_SIDE and the frame's."""
    width, height = frame.size
    x, y = box.centre
    scale = max(min(1, width / box.w, height / box.h), MIN_SIDE / min(box.w, box.h))
    return Box.around(min(max(x, 0), width), min(max(y, 0), height), box.w * scale, box.h * scale)
