"""The integral-image stage."""

from typing import ClassVar

import numpy as np

from haartrack.errors import InputError
from haartrack.stage import NO_DELAY, DelayLimits
from haartrack.stages.common.colours import COLOUR_BINS
from haartrack.stages.common.lattice import BIN, WINDOW
from haartrack.stages.common.values import LEARNT, Integrals, Palette
from haartrack.stages.integral.channels import integrate
from haartrack.values import PerTarget, Windows

_NO_COLOURS = np.zeros((2, COLOUR_BINS), np.float32)
_PIXELS_PER_BIN = np.array((BIN, BIN, 1.0))


class IntegralImage:
    """Turn each window into an integral image of 16 channels. It keeps no state, so any worker can run it."""

    delay_limits: ClassVar[DelayLimits] = {"windows": NO_DELAY, "palettes": LEARNT}

    def step(self, windows: PerTarget[Windows], palettes: PerTarget[Palette]) -> PerTarget[Integrals]:
        integrals = {}
        for target, cut in windows.items():
            chances = palettes[target].chances if target in palettes and not cut.given else _NO_COLOURS
            if cut.pixels.shape[1:] != (WINDOW, WINDOW, 3) or chances.shape != _NO_COLOURS.shape:
                raise InputError(f"the integral stage needs {WINDOW}x{WINDOW} colour windows and a palette")
            sums, shades = integrate(cut.pixels, chances, cut.long_term)
            integrals[target] = Integrals(sums, shades, cut.affines * _PIXELS_PER_BIN, cut.long_term)
        return integrals
