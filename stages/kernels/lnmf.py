"""Local non-negative matrix factorisation (Li, Hou, Zhang and Cheng, 2001), as Woodley et al. use it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import cv2
import numpy as np
from threadpoolctl import ThreadpoolController

from haartrack.values import Bools, Floats, Ints

_TINY = np.float32(1e-12)  # also keeps entries clear of denormal numbers, which are slow
_blas_lock = threading.RLock()
_thread_pools = cache(ThreadpoolController)  # finding the libraries takes milliseconds


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread. More gain nothing on matrices this small, and are slow on a busy machine."""
    with _blas_lock, _thread_pools().limit(limits=1, user_api="blas"):
        yield


def local_start(shape: tuple[int, int], grid: tuple[int, int]) -> Floats:
    """Initial bases: a grid of blobs on a patch. Random ones would take thousands of updates to localise."""
    down, across = (
        np.exp(-2 * ((np.arange(side)[:, None] + 0.5) * count / side - (np.arange(count) + 0.5)) ** 2)
        for side, count in zip(shape, grid, strict=True)
    )
    bases = np.kron(down, across) + 1e-4
    return np.asarray(bases / bases.sum(axis=0), np.float32)


class Factorisation:
    """X ≈ BH, for (n, N) non-negative samples X and (n, m) bases B.

    H comes out on a square-root scale, so take coefficients from `projection`.
    """

    @one_blas_thread()
    def __init__(self, samples: Floats, bases: Floats) -> None:
        self.bases, self._samples = bases, samples
        self._coefficients = np.sqrt(bases.T @ samples + _TINY)

    def improve(self, updates: int) -> Floats:
        """Returns the bases."""
        with one_blas_thread():
            for _ in range(updates):
                self.update_coefficients()
                self.update_bases()
        return self.bases

    def update_coefficients(self) -> None:
        """H ← √(H ⊙ Bᵀ(X ⊘ BH))"""
        self._coefficients = np.sqrt(self._coefficients * (self.bases.T @ self._ratios()) + _TINY)

    def update_bases(self) -> None:
        """B ← B ⊙ (X ⊘ BH)Hᵀ ⊘ 1Hᵀ, and then B's columns are scaled to sum to 1."""
        # The division by 1Hᵀ scales whole columns, which the last step undoes.
        bases = self.bases * (self._ratios() @ self._coefficients.T) + _TINY
        self.bases = np.maximum(bases / bases.sum(axis=0), _TINY)

    def _ratios(self) -> Floats:
        rebuilt: Floats = self.bases @ self._coefficients
        return np.divide(self._samples, rebuilt, rebuilt)


@one_blas_thread()
def projection(bases: Floats) -> Floats:
    """B⁺ = (BᵀB)⁺Bᵀ, which gives a patch's coefficients: h = B⁺x."""
    doubles = bases.astype(np.float64)
    return np.ascontiguousarray(np.linalg.pinv(doubles.T @ doubles, hermitian=True) @ doubles.T, np.float32)


def supports(bases: Floats, share: float) -> Bools:
    """(m, n): where each basis reaches `share` of a pixel's largest entry, since none is ever exactly 0."""
    return np.ascontiguousarray((bases >= share * bases.max(axis=1, keepdims=True)).T)


def components(mask: Bools) -> tuple[Ints, Ints]:
    """Label a mask's connected regions from 1. Also returns each one's left, top, width, height and area."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=4)
    return np.asarray(labels, np.int32), np.asarray(stats, np.int32)


def without_specks(mask: Bools, smallest: int) -> Bools:
    """Remove the connected components of under `smallest` pixels (step 4 of Woodley's Algorithm 1)."""
    labels, stats = components(mask)
    kept: Bools = mask & (stats[:, cv2.CC_STAT_AREA] >= smallest)[labels]
    return kept
