"""Compare timings on a machine whose speed comes and goes."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

_ROUNDS = 5
_Result = TypeVar("_Result")


def in_turns(
    trials: Mapping[str, Callable[[], _Result]], size: Callable[[Any], float] = float
) -> dict[str, _Result]:
    """Each trial's median result. They take turns, so that a slow spell falls on all of them alike."""
    rounds = [{name: trial() for name, trial in trials.items()} for _ in range(_ROUNDS)]
    return {name: sorted((results[name] for results in rounds), key=size)[_ROUNDS // 2] for name in trials}
