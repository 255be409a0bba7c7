"""The integral image stage of both papers."""

from dataclasses import dataclass

import cv2
import numpy as np

from haartrack.jit import Doubles3, Floats2, Ints1, Ints2, Out, kernel
from haartrack.stages.papers.common.haar import SIDE, read_corners
from haartrack.values import Doubles, Floats, Ints, Particles, PerTarget, Windows


@dataclass(frozen=True, slots=True)
class GreyIntegrals:
    """One integral image for each of a target's windows. The windows are not rotated."""

    tables: Floats  # (K, H + 1, W + 1)
    affines: Doubles  # (K, 2, 3), from window to frame coordinates

    def observe(self, particles: Particles) -> Floats:
        """(N, CORNERS): the sample under each particle's box, placed to the nearest window pixel."""
        boxes, window = particles.boxes, particles.window
        if boxes.shape != (len(window), 4) or self.affines.shape != (len(self.tables), 2, 3):
            raise ValueError("the particles' or the windows' arrays disagree in shape")
        places = np.empty((len(window), 3), np.int32)
        if not _place(boxes, window, self.affines, places):
            raise ValueError(
                f"a particle must name one of the windows, and span {SIDE} of its pixels each way"
            )
        return read_corners(self.tables, places)

    def observe_around(self, window: int, centre: tuple[float, float], offsets: Ints) -> Floats:
        """The samples at (n, 2) `offsets` from `centre`, each clamped to lie inside the window.

        `centre` is in frame coordinates, and the offsets are in window pixels.
        """
        (across, _, left), (_, down, top) = self.affines[window].tolist()
        corner = round((centre[0] - left) / across - SIDE / 2), round((centre[1] - top) / down - SIDE / 2)
        _, height, width = self.tables.shape
        places = _around(window, *corner, offsets, width - SIDE - 1, height - SIDE - 1)
        return read_corners(self.tables, places)


class GreyIntegral:
    """ii(x, y) = Σ i(x′, y′) over x′ < x and y′ < y. Single precision is exact up to 256 × 256 pixels."""

    def step(self, windows: PerTarget[Windows]) -> PerTarget[GreyIntegrals]:
        return {target: _integrate(cut) for target, cut in windows.items()}


def _integrate(windows: Windows) -> GreyIntegrals:
    if windows.pixels.ndim != 3:
        raise ValueError("it needs grey windows")
    count, height, width = windows.pixels.shape
    tables = np.empty((count, height + 1, width + 1), np.float32)
    for pixels, table in zip(windows.pixels, tables, strict=True):
        cv2.integral(pixels, table, cv2.CV_32F)
    return GreyIntegrals(tables, windows.affines)


@kernel
def _place(boxes: Floats2, window: Ints1, affines: Doubles3, places: Out[Ints2]) -> bool:
    for n, k in enumerate(window):
        if not 0 <= k < len(affines):
            return False
        places[n, 0] = k
        for axis in range(2):
            scale = 1 / affines[k, axis, axis]
            corner = (boxes[n, axis] - affines[k, axis, 2]) * scale - SIDE / 2
            if not (abs(boxes[n, 2 + axis] * scale - SIDE) < 0.5 and abs(corner) < 2**30):
                return False
            places[n, 1 + axis] = np.rint(corner)
    return True


@kernel
def _around(window: int, left: int, top: int, offsets: Ints2, last_left: int, last_top: int) -> Ints:
    places = np.empty((len(offsets), 3), np.int32)
    for n in range(len(offsets)):
        places[n, 0] = window
        places[n, 1] = min(max(left + offsets[n, 0], 0), last_left)
        places[n, 2] = min(max(top + offsets[n, 1], 0), last_top)
    return places
