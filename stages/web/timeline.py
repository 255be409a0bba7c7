"""Each target's score and state over a whole run, in a fixed amount of memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from haartrack.stages.sinks.formats import Step
from haartrack.values import Bytes, PerTarget, State

BINS = 400
MAX_LANES = 24
_STATES = list(State)  # from best to worst
_ABSENT = 255


@dataclass
class _Lane:
    """Each bin's lowest score, in hundredths, and worst state, so that a brief loss stays visible."""

    label: str = ""
    scores: Bytes = field(default_factory=lambda: np.full(BINS, _ABSENT, np.uint8))
    states: Bytes = field(default_factory=lambda: np.zeros(BINS, np.uint8))

    def halve(self) -> None:
        self.scores = np.pad(self.scores.reshape(-1, 2).min(1), (0, BINS // 2), constant_values=_ABSENT)
        self.states = np.pad(self.states.reshape(-1, 2).max(1), (0, BINS // 2))


class Timeline:
    """Each bin covers the same number of frames, dropped ones included. When all are used, neighbours merge.

    A new target may take a removed one's lane.
    """

    def __init__(self) -> None:
        self._lanes: PerTarget[_Lane] = {}
        self._previous: Step | None = None
        self._stride = 1  # frames in a bin
        self._first = self._last = 0  # frames

    def add(self, step: Step) -> None:
        if self._previous is None:
            self._first = self._last = step.frame
        earlier, self._last = self._last, max(self._last, step.frame)
        while self._bin(self._last) >= BINS:
            self._stride *= 2
            for old in self._lanes.values():
                old.halve()
        if self._previous is not None:  # a result stands until the next one, across dropped frames
            self._mark(self._previous, range(self._bin(earlier) + 1, self._bin(self._last - 1) + 1))
        self._assign_lanes([row.target for row in step.rows])
        self._mark(step, [self._bin(self._last)])
        self._previous = step

    def describe(self) -> dict[str, Any]:
        """For the page. A bin's score is None where the target did not exist."""
        used = self._bin(self._last) + 1
        lanes = [
            {
                "id": target,
                "label": lane.label,
                "scores": [None if score == _ABSENT else score for score in lane.scores[:used].tolist()],
                "states": "".join(_STATES[state][0] for state in lane.states[:used].tolist()),
            }
            for target, lane in sorted(self._lanes.items())
        ]
        extent = {"first": self._first, "last": self._last, "stride": self._stride}
        return {**extent, "lanes": lanes}

    def _bin(self, frame: int) -> int:
        return (frame - self._first) // self._stride

    def _mark(self, step: Step, bins: Iterable[int]) -> None:
        for place, row in product(bins, step.rows):
            if lane := self._lanes.get(row.target):
                lane.label = row.label
                score = round(100 * min(row.score, 1)) if row.score > 0 else 0
                lane.scores[place] = min(lane.scores[place], score)
                lane.states[place] = max(lane.states[place], _STATES.index(row.state))

    def _assign_lanes(self, targets: list[int]) -> None:
        present = set(targets)
        removed = [target for target in self._lanes if target not in present]
        for target in targets:
            if target not in self._lanes and (removed or len(self._lanes) < MAX_LANES):
                if len(self._lanes) == MAX_LANES:
                    del self._lanes[removed.pop(0)]
                self._lanes[target] = _Lane()
