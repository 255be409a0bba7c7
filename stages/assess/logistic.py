"""Logistic models over named cues. Their weights are in `fitted.py`."""

import math
from collections.abc import Iterable, Mapping
from operator import mul
from typing import Any

from haartrack.errors import InputError, suggest

BIAS = "bias"


class Logistic:
    """`cues` is a NamedTuple class. A cue that has no weight counts for nothing."""

    def __init__(self, weights: Mapping[str, float], cues: Any) -> None:
        for name in weights.keys() - {BIAS, *cues._fields}:
            raise InputError(f"there is no cue {name!r} to give a weight to; {suggest(name, cues._fields)}")
        self._bias = weights.get(BIAS, 0.0)
        self._weights = [weights.get(name, 0.0) for name in cues._fields]

    def log_odds(self, cues: Iterable[float]) -> float:
        log_odds: float = sum(map(mul, self._weights, cues), self._bias)
        return log_odds


def sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def ramp(value: float) -> float:
    """The value, limited to 0 to 1."""
    return 0.0 if value < 0 else 1.0 if value > 1 else value
