"""Split a step's rows into shares, and join the results. Rows are numbered across all targets in order."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haartrack.annotations import field_values
from haartrack.processes.wire.codec import WireError
from haartrack.values import PerTarget


def row_counts(divided: PerTarget[Any]) -> PerTarget[int]:
    return {target: len(next(iter(_arrays(value).values()))) for target, value in divided.items()}


def share_of(counts: PerTarget[int], start: int, stop: int) -> PerTarget[range]:
    """For each target, its rows within `start` to `stop`. A target without rows is put in one share only."""
    share, first, total = {}, 0, sum(counts.values())
    for target, count in counts.items():
        rows = range(max(start - first, 0), min(stop - first, count))
        if rows or (count == 0 and (start <= first < stop or first == stop == total)):
            share[target] = rows or range(0)
        first += count
    return share


def take(divided: PerTarget[Any], share: PerTarget[range]) -> PerTarget[Any]:
    """The rows of a share, for the targets that `divided` has."""
    return {target: _slice(divided[target], rows) for target, rows in share.items() if target in divided}


def _slice(value: Any, rows: range) -> Any:
    return replace(value, **{name: array[rows.start : rows.stop] for name, array in _arrays(value).items()})


def check(result: PerTarget[Any], share: PerTarget[range]) -> None:
    """Refuse a result whose targets or row counts differ from its job's."""
    for target, value in result.items():
        if target not in share or any(a.shape[:1] != (len(share[target]),) for a in _arrays(value).values()):
            raise WireError(f"a result's rows for target {target} are not those of its job")


def join(results: Iterable[PerTarget[Any]], counts: PerTarget[int]) -> PerTarget[Any]:
    pieces: PerTarget[list[Any]] = {}
    for result in results:
        for target, value in result.items():
            pieces.setdefault(target, []).append(value)
    joined = {target: _concatenate(values) for target, values in pieces.items()}
    check(joined, {target: range(count) for target, count in counts.items()})
    return joined


def identical(one: PerTarget[Any], other: PerTarget[Any]) -> bool:
    return one.keys() == other.keys() and all(
        [array.tobytes() for array in _arrays(value).values()]
        == [array.tobytes() for array in _arrays(other[target]).values()]
        for target, value in one.items()
    )


def _concatenate(values: Sequence[Any]) -> Any:
    if len(values) == 1:
        return values[0]
    arrays = {name: np.concatenate([getattr(it, name) for it in values]) for name in _arrays(values[0])}
    return replace(values[0], **arrays)


def _arrays(value: Any) -> Mapping[str, NDArray[Any]]:
    return {name: member for name, member in field_values(value).items() if isinstance(member, np.ndarray)}
