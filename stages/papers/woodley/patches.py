"""The patches that the local model describes: the target, resampled to a small grey square."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from haartrack.stages.kernels.windows import cut_windows, window_affine
from haartrack.values import Box, Bytes, Windows

PATCH = 40  # pixels along a side
# The standard deviations of a training patch's jitter.
MOVES = (0.02, 0.02, 0.025, 0.04)  # across, down and in size, as shares of the box; the angle, in radians
GAIN = 0.08  # of the brightness


class View(NamedTuple):
    """The target in one frame."""

    windows: Windows  # the first is upright and holds the box
    box: Box

    def patches(self, moves: Iterable[Sequence[float]]) -> Bytes:
        """A patch for each move: across, down, in size and in angle."""
        (stride_x, _, left), (_, stride_y, top) = self.windows.affines[0].tolist()
        (x, y), (width, height) = self.box.centre, self.box[2:]
        affines = []
        for across, down, growth, angle in moves:
            centre = (x + across * width - left) / stride_x, (y + down * height - top) / stride_y
            stride = (1 + growth) * width / stride_x / PATCH, (1 + growth) * height / stride_y / PATCH
            affines.append(window_affine(centre, stride, (PATCH, PATCH), angle))
        return cut_windows(self.windows.pixels[0], np.array(affines), (PATCH, PATCH), grey=True)

    def patch(self) -> Bytes:
        patch: Bytes = self.patches([(0, 0, 0, 0)])[0]
        return patch


def jittered(views: Sequence[View], count: int, random: np.random.Generator) -> Bytes:
    """(count, PATCH, PATCH): the views equally often, a little moved, turned, resized and brightened."""
    moves = (random.standard_normal((count, len(MOVES))) * MOVES).tolist()
    patches = np.concatenate([view.patches(moves[n :: len(views)]) for n, view in enumerate(views)])
    gains = np.exp(GAIN * random.standard_normal((count, 1, 1), np.float32))
    return np.asarray(np.rint(patches * gains).clip(0, 255), np.uint8)
