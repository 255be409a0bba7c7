"""Train a local model in small steps, one for each frame, so that training never stalls a stream."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from haartrack.stages.kernels import lnmf
from haartrack.stages.papers.woodley.appearance import GRID, PIXELS, LocalModel, scaled_projection
from haartrack.stages.papers.woodley.mixture import Mixtures
from haartrack.stages.papers.woodley.patches import PATCH, View, jittered
from haartrack.values import Floats

MIN_SAMPLES = 200
COMPONENTS = 3  # Gaussians in each mixture
LEAST_SPREAD = 4  # a component's least standard deviation, in grey levels: about a camera's noise
_EM_ROUNDS = (2, 6, 6)  # EM iterations in each of the steps that fit the mixtures


class Training:
    """Fits LNMF bases, with `updates` iterations, and their mixtures to jittered patches of the views.

    Each step takes about as long as tracking one frame. The first steps fit mixtures for the initial bases,
    which gives a provisional `model`. The last steps replace it with one for the learnt bases.
    """

    def __init__(self, views: Sequence[View], updates: int, random: np.random.Generator) -> None:
        self._patches = jittered(views, max(len(views), MIN_SAMPLES), random).reshape(-1, PIXELS)
        self._bases, self._projection = starting_bases()
        fit: list[Callable[[], None]] = [
            self._start_mixtures,
            *(partial(self._refine_mixtures, rounds) for rounds in _EM_ROUNDS),
        ]
        halves = [self._update_coefficients, self._update_bases]
        self._steps = deque([*fit, self._start_factors, *halves * updates, self._project, *fit])
        self.model: LocalModel | None = None

    @lnmf.one_blas_thread()
    def advance(self) -> LocalModel | None:
        """Do the next step. Returns the finished model after the last step, and None before."""
        self._steps.popleft()()
        return None if self._steps else self.model

    def finish(self) -> LocalModel:
        while (model := self.advance()) is None:
            pass
        return model

    def _start_mixtures(self) -> None:
        self._coefficients = self._patches @ self._projection.T
        mixtures = Mixtures.start(self._coefficients, COMPONENTS, LEAST_SPREAD**2)
        self._next = LocalModel(self._bases, mixtures, self._projection)
        self.model = self.model or self._next

    def _refine_mixtures(self, rounds: int) -> None:
        self._next.mixtures = self._next.mixtures.refined(self._coefficients, LEAST_SPREAD**2, rounds)
        self.model = self._next

    def _start_factors(self) -> None:
        # A pixel that is black in every sample would belong to no basis.
        samples = np.maximum(self._patches.T, 1, dtype=np.float32, order="C")
        self._factors = lnmf.Factorisation(samples, self._bases)

    def _update_coefficients(self) -> None:
        self._factors.update_coefficients()

    def _update_bases(self) -> None:
        self._factors.update_bases()

    def _project(self) -> None:
        self._bases, self._projection = self._factors.bases, scaled_projection(self._factors.bases)


@cache
def starting_bases() -> tuple[Floats, Floats]:
    """The initial bases, and their scaled pseudo-inverse."""
    bases = lnmf.local_start((PATCH, PATCH), (GRID, GRID))
    return bases, scaled_projection(bases)
