"""A tracker's output on one clip, and the metrics computed from it.

A frame is claimed if the tracker reports a box for it, and present if the ground truth has one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from haartrack.tools.evaluation.truth import Truth
from haartrack.values import Bools, Doubles

OVERLAP_THRESHOLDS = np.linspace(0, 1, 21)
DISTANCE_THRESHOLDS = np.arange(51)  # pixels
SCORE_BINS = 10


class Figures(NamedTuple):
    auc: float  # area under the success curve, over the frames where the target is present
    p20: float  # share of those frames with the centre within 20 px
    f: float  # harmonic mean of the overlap on claimed frames and the claimed overlap on present frames
    false_lock: float  # share of frames with a claimed box that misses the target altogether
    ms: float  # time of an update on claimed frames: some trackers do less once they give up
    ms_all: float  # time of an update on all frames


class Reliability(NamedTuple):
    """A reliability diagram: claimed frames binned by score. With calibrated scores, `share` = `score`."""

    score: Doubles  # the mean score in each non-empty bin
    share: Doubles  # the fraction of the bin's frames that overlap the target by half or more
    frames: Doubles

    @property
    def error(self) -> float:
        """Expected calibration error: the gap between score and share, averaged over frames."""
        return float(np.average(np.abs(self.score - self.share), weights=self.frames))


@dataclass(frozen=True)
class Run:
    """One pass over N frames. Row 0 is the box that the tracker was given, and counts as a hit."""

    truth: Truth
    boxes: Doubles  # (N, 4); where the tracker claims nothing, its last claimed box is repeated
    claimed: Bools  # (N,)
    scores: Doubles  # (N,); NaN in row 0, and from a tracker that has no score
    seconds: Doubles  # (N − 1,): the time of each update
    error: str | None = None  # the first exception that the tracker raised

    @cached_property
    def overlaps(self) -> Doubles:
        """Intersection over union on each frame; 0 where there is no true box."""
        ours, true = self.boxes, self.truth.boxes
        near = np.maximum(ours[:, :2], true[:, :2])
        far = np.minimum(ours[:, :2] + ours[:, 2:], true[:, :2] + true[:, 2:])
        shared = (far - near).clip(0).prod(axis=1)
        union = ours[:, 2:].prod(axis=1) + true[:, 2:].prod(axis=1) - shared
        # Rounding can lift an exact match over 1, where it would pass the last threshold.
        return np.where(self.truth.present, np.minimum(shared / union, 1), 0)

    @property
    def success(self) -> Doubles:
        """For each of `OVERLAP_THRESHOLDS`, the share of present frames with more overlap than that."""
        return np.asarray((self.overlaps[self.truth.present, None] > OVERLAP_THRESHOLDS).mean(axis=0))

    @property
    def precision(self) -> Doubles:
        """For each of `DISTANCE_THRESHOLDS`, the share of present frames with the centre within it."""
        change = (self.boxes - self.truth.boxes)[self.truth.present]
        distances = np.linalg.norm(change[:, :2] + change[:, 2:] / 2, axis=1)
        return np.asarray((distances[:, None] <= DISTANCE_THRESHOLDS).mean(axis=0))

    @cached_property
    def figures(self) -> Figures:
        claims = self.claimed & self.truth.labelled
        total = self.overlaps[claims].sum()
        working = self.seconds[self.claimed[1:]] if self.claimed[1:].any() else self.seconds
        return Figures(
            auc=float(self.success.mean()),
            p20=float(self.precision[20]),
            # The harmonic mean of total/claims and total/present.
            f=float(2 * total / (claims.sum() + self.truth.present.sum())),
            false_lock=float((claims & (self.overlaps == 0)).sum() / self.truth.labelled.sum()),
            ms=float(working.mean() * 1e3),
            ms_all=float(self.seconds.mean() * 1e3),
        )


def summarise(runs: Sequence[Run]) -> Figures:
    """Average the runs with equal weight, whatever their lengths. Times take the geometric mean."""
    table = np.array([run.figures for run in runs])
    return Figures(*table[:, :-2].mean(axis=0).tolist(), *np.exp(np.log(table[:, -2:]).mean(axis=0)).tolist())


def reliability(runs: Sequence[Run]) -> Reliability | None:
    """Pool the claimed frames of all runs. None if the tracker gave no scores."""
    judged = np.concatenate([run.claimed & run.truth.labelled & np.isfinite(run.scores) for run in runs])
    if not judged.any():
        return None
    scores = np.concatenate([run.scores for run in runs])[judged].clip(0, 1)
    hits = np.concatenate([run.overlaps for run in runs])[judged] >= 0.5
    _, bins = np.unique(np.minimum(scores * SCORE_BINS // 1, SCORE_BINS - 1), return_inverse=True)
    frames = np.bincount(bins).astype(np.float64)
    return Reliability(np.bincount(bins, scores) / frames, np.bincount(bins, hits) / frames, frames)
