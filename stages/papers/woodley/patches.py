"""The patches that the local model describes: the target, resampled to a small grey square."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from haartrack.stages.kernels.windows import cut_windows, window_affine
from haartrack.values import Box, Bytes, Windows

PATCH = 40  # pixels along a side
# The standard deviations of a training patch's jitter.
JITTER = (0.02, 0.02, 0.025, 0.04)  # x, y and size as fractions of the box; the angle in radians
BRIGHTNESS_JITTER = 0.08  # of the logarithm of the brightness


class View(NamedTuple):
    """The target in one frame."""

    windows: Windows  # only the first is used; it must contain the box and not be rotated
    box: Box

    def patches(self, perturbations: Iterable[Sequence[float]]) -> Bytes:
        """A patch for each perturbation (x, y, size, angle), in the units of `JITTER`."""
        (stride_x, _, left), (_, stride_y, top) = self.windows.affines[0].tolist()
        (x, y), (width, height) = self.box.centre, self.box[2:]
        affines = []
        for across, down, growth, angle in perturbations:
            centre = (x + across * width - left) / stride_x, (y + down * height - top) / stride_y
            stride = (1 + growth) * width / stride_x / PATCH, (1 + growth) * height / stride_y / PATCH
            affines.append(window_affine(centre, stride, (PATCH, PATCH), angle))
        return cut_windows(self.windows.pixels[0], np.array(affines), (PATCH, PATCH), grey=True)

    def patch(self) -> Bytes:
        patch: Bytes = self.patches([(0, 0, 0, 0)])[0]
        return patch


def jittered(views: Sequence[View], count: int, random: np.random.Generator) -> Bytes:
    """(count, PATCH, PATCH): patches taken evenly from the views, with random pose and brightness."""
    perturbations = (random.standard_normal((count, len(JITTER))) * JITTER).tolist()
    patches = np.concatenate([view.patches(perturbations[n :: len(views)]) for n, view in enumerate(views)])
    gains = np.exp(BRIGHTNESS_JITTER * random.standard_normal((count, 1, 1), np.float32))
    return np.asarray(np.rint(patches * gains).clip(0, 255), np.uint8)
