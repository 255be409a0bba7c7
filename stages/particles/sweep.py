"""Where to look for a lost target."""

import math

import numpy as np

from haartrack.stages.kernels.lattice import WINDOW
from haartrack.values import Doubles


def tiles(centre: tuple[float, float], reach: tuple[float, float], size: tuple[int, int]) -> Doubles:
    """(N, 2) centres of windows that together cover a frame of `size`, nearest to `centre` first.

    One window sees the targets whose centres lie within a rectangle of sides `reach`.
    """
    counts = [min(math.ceil(side / span), 64) for side, span in zip(size, reach, strict=True)]
    across, down = ((np.arange(count) + 0.5) * side / count for count, side in zip(counts, size, strict=True))
    centres = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
    return centres[np.argsort(np.hypot(*(centres - centre).T), kind="stable")]
