"""Learn a local model a piece at a time, so that a stream need not wait for the whole."""

from collections.abc import Sequence

import numpy as np

from haartrack.stages.kernels import lnmf
from haartrack.stages.woodley.appearance import GRID, PIXELS, LocalModel, scaled_projection
from haartrack.stages.woodley.mixture import Mixtures
from haartrack.stages.woodley.patches import PATCH, View, jittered

MIN_SAMPLES = 200
COMPONENTS = 3  # of each mixture
LEAST_SPREAD = 4  # grey levels: no component is narrower than a camera's noise
_PIECES = 10  # that the updates are divided into, at most


class Training:
    """Factorises a patch from each view, or several if there are few, with `updates` rounds of LNMF.

    Until that is done, `model` has the bases that LNMF starts from.
    """

    @lnmf.one_blas_thread()
    def __init__(self, views: Sequence[View], updates: int, random: np.random.Generator) -> None:
        self._patches = jittered(views, max(len(views), MIN_SAMPLES), random).reshape(-1, PIXELS)
        # A pixel that is black in every sample would belong to no basis.
        samples = np.maximum(self._patches.T, 1, dtype=np.float32, order="C")
        self._factors = lnmf.Factorisation(samples, lnmf.local_start((PATCH, PATCH), (GRID, GRID)))
        self._pieces = [len(piece) for piece in np.array_split(range(updates), _PIECES) if len(piece)]
        self.model = self._fit()

    def advance(self) -> LocalModel | None:
        """Do the next piece. The last gives the finished model."""
        if not self._pieces:
            return self._fit()
        self._factors.improve(self._pieces.pop())
        return None

    def finish(self) -> LocalModel:
        while (model := self.advance()) is None:
            pass
        return model

    @lnmf.one_blas_thread()
    def _fit(self) -> LocalModel:
        projection = scaled_projection(self._factors.bases)
        mixtures = Mixtures.fit(self._patches @ projection.T, COMPONENTS, LEAST_SPREAD**2)
        return LocalModel(self._factors.bases, mixtures, projection)
