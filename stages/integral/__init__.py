"""The integral-image stage."""

import numpy as np

from haartrack.errors import InputError
from haartrack.stages.integral.channels import integrate
from haartrack.stages.kernels.colours import COLOUR_BINS
from haartrack.stages.kernels.lattice import BIN, WINDOW
from haartrack.values import PerTarget, Windows
from haartrack.values.appearance import Integrals, LatticeModel

_NO_COLOURS = np.zeros(COLOUR_BINS, np.float32)
_PIXELS_PER_BIN = np.array((BIN, BIN, 1.0))


class IntegralImage:
    """Turn each window into an integral image of 16 channels. It keeps no state, so any worker can run it."""

    def step(self, windows: PerTarget[Windows], models: PerTarget[LatticeModel]) -> PerTarget[Integrals]:
        integrals = {}
        for target, cut in windows.items():
            colours = models[target].colours if target in models and not cut.given else _NO_COLOURS
            if cut.pixels.shape[1:] != (WINDOW, WINDOW, 3) or colours.shape != (COLOUR_BINS,):
                raise InputError(f"the integral stage needs {WINDOW}x{WINDOW} colour windows and their model")
            integrals[target] = Integrals(integrate(cut.pixels, colours), cut.affines * _PIXELS_PER_BIN)
        return integrals
