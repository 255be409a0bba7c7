"""Fit each logistic model to recordings. Every clip weighs about the same, however long it is."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from haartrack.stages.assess.logistic import BIAS
from haartrack.stages.assess.outline.fusion import TrustCues
from haartrack.stages.assess.presence import ConfidenceCues, PresenceCues
from haartrack.tools.dev.fitting.recording import Recording
from haartrack.values import Doubles

Weights = dict[str, float]

# A cue may only count in the direction that makes sense. The frames that a tracker has let through are a
# biased sample, on which a free fit finds that a match is worse for being steady.
_AGAINST = {"deformable_score", "mask_clutter", "mask_growth", "rival", "distance", "jump", "recently_hidden"}
_EITHER_WAY = {"usual_shape", "usual_contrast", "hidden"}
_PRESENCE_RIDGE, _CONFIDENCE_RIDGE, _TRUST_RIDGE = 1e-3, 1e-3, 4e-4  # on standardised cues
_MISTAKE_WEIGHT, _MISTAKE_FADING = 5.0, 0.85  # the frame that goes wrong counts most; then it is learnt
_WALL_WEIGHT = 0.3  # of an episode with a wall, in the fit of the trust: real footage has fewer
_KEPT_EASY = 4  # one in this many frames on the target is enough


def fit_presence(recordings: Sequence[Recording], searching: bool) -> Weights:
    """Whether a candidate is on the target. One that is neither on it nor clear of it is left out."""
    parts = []
    for table in (it.table for it in recordings if it.table):
        on, off = table["overlap"] > 0.25, (table["overlap"] < 0.03) & (table["on_target"] < 0.2)
        chosen = (on | off) & (table["was_lost"] == searching)
        if searching:
            weights = np.where(on, 10 / max((on & chosen).sum(), 10), 100 / max((off & chosen).sum(), 100))
        else:
            mistakes = np.cumsum(off & chosen)
            in_a_row = mistakes - np.maximum.accumulate(mistakes * on)
            weights = np.where(
                on, _KEPT_EASY * 200 / max(len(on), 200), _MISTAKE_WEIGHT * _MISTAKE_FADING**in_a_row
            )
            chosen &= np.where(on, np.arange(len(on)) % _KEPT_EASY == 0, weights > 0.01)
        parts.append((table["presence_cues"][chosen], on[chosen], weights[chosen]))
    signs = [0 if name in _EITHER_WAY else -1 if name in _AGAINST else 1 for name in PresenceCues._fields]
    return _fit_classifier(parts, PresenceCues, _PRESENCE_RIDGE, signs)


def fit_confidence(recordings: Sequence[Recording]) -> Weights:
    """Whether a reported box overlaps the target by half or more."""
    parts = []
    for table in (it.table for it in recordings if it.table):
        chosen = (table["found"] > 0) & (np.arange(len(table["found"])) % _KEPT_EASY == 0)
        weights = np.full(chosen.sum(), 1 / max(len(chosen), 100))
        parts.append((table["confidence_cues"][chosen], table["hit"][chosen], weights))
    return _fit_classifier(parts, ConfidenceCues, _CONFIDENCE_RIDGE, [0] * len(ConfidenceCues._fields))


def fit_trust(recordings: Sequence[Recording]) -> tuple[Weights, float]:
    """The trust and the calibration that bring each edge nearest to the true one, by absolute error.

    The recordings must be of the template alone. Once the mask is fed back, the template's box agrees with
    it, and the fit would conclude that the mask adds little.
    """
    parts = []
    for table, kind in (
        (it.table, it.episode.kind) for it in recordings if it.table and it.episode.kind != "cut"
    ):
        chosen = (table["found"] > 0) & (table["overlap"] > 0.05) & (np.arange(len(table["found"])) % 2 == 0)
        cues = np.repeat(table["trust_cues"][chosen], 4, axis=0)
        cues[:, TrustCues._fields.index("edge_motion")] = table["edge_motion"][chosen].ravel()
        (x, y, w, h), (left, top, width, height) = (
            table["template_box"][chosen].T,
            table["true_box"][chosen].T,
        )
        true = np.column_stack(
            ((x - left) / w, (left + width - x - w) / w, (y - top) / h, (top + height - y - h) / h)
        )
        weights = 1 / (len(chosen) * (1 + true.clip(0)))  # an error matters in proportion to the true side
        weights *= _WALL_WEIGHT if kind == "wall" else 1
        edges = table["mask_edges"][chosen], table["early_edges"][chosen], true, weights
        parts.append((cues, *(column.ravel() for column in edges)))
    cues, mask, early, true, weights = map(np.concatenate, zip(*parts, strict=True))
    weights /= weights.sum()

    def loss(log_odds: Doubles, calibration: float) -> tuple[float, Doubles, float]:
        trust, step = expit(log_odds), mask - calibration * early
        error = trust * step - true
        size = np.hypot(error, 0.02)  # the absolute error, smoothed
        slope = weights * error / size
        return float(weights @ size), slope * step * trust * (1 - trust), float(-(slope * trust) @ early)

    return _minimise(loss, cues, TrustCues, _TRUST_RIDGE, [0] * cues.shape[1])


def _fit_classifier(parts: Sequence[tuple[Any, ...]], names: Any, ridge: float, signs: list[int]) -> Weights:
    cues, labels, weights = map(np.concatenate, zip(*parts, strict=True))
    weights /= weights.sum()

    def loss(log_odds: Doubles, _: float) -> tuple[float, Doubles, float]:
        cross_entropy = np.logaddexp(0, np.where(labels, -log_odds, log_odds))
        return float(weights @ cross_entropy), weights * (expit(log_odds) - labels), 0.0

    return _minimise(loss, cues, names, ridge, signs)[0]


def _minimise(
    loss: Callable[[Doubles, float], tuple[float, Doubles, float]],
    cues: Doubles,
    names: Any,
    ridge: float,
    signs: list[int],
) -> tuple[Weights, float]:
    """`loss` takes the log odds and one further number, and gives its value and its slopes by both."""
    mean, spread = cues.mean(axis=0), cues.std(axis=0) + 1e-9
    standard = (cues - mean) / spread

    def objective(numbers: Doubles) -> tuple[float, Doubles]:
        bias, further, weights = numbers[0], numbers[1], numbers[2:]
        value, slopes, further_slope = loss(standard @ weights + bias, further)
        gradient = np.concatenate(((slopes.sum(), further_slope), slopes @ standard + ridge * weights))
        return 100 * (value + ridge / 2 * float(weights @ weights)), 100 * gradient

    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in (0, 0, *signs)]
    numbers = minimize(objective, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    weights = numbers[2:] / spread
    fitted = {BIAS: numbers[0] - weights @ mean} | dict(zip(names._fields, weights, strict=True))
    return {name: round(float(weight), 3) for name, weight in fitted.items() if abs(weight) > 5e-4}, round(
        float(numbers[1]), 3
    )
