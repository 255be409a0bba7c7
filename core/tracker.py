"""One target, one frame at a time, behind the interface of OpenCV's trackers."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from haartrack.direct import Pipeline
from haartrack.errors import InputError
from haartrack.graph import load_graph
from haartrack.roster import Roster
from haartrack.values import Box, Bytes, Command, Frame, Track

FRAME_RATE = 30  # arrays carry no clock; motion models only compare one interval with the last


class Tracker:
    """Follow one box through frames that the caller supplies.

    `pipeline` is a shipped name or a graph file, whose source and sinks are left out.
    `settings` overrides parameters as `--set` does: `{"particles.count": 900}`.
    """

    def __init__(
        self,
        pipeline: str | os.PathLike[str] = "default",
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self._graph = load_graph(pipeline, settings).without_sinks()
        self._seed = seed
        self._pipeline: Pipeline | None = None
        self._roster = Roster()
        self.result: Track | None = None

    def init(self, image: Bytes, boundingBox: Iterable[float]) -> None:
        """Start, or start again, from a box given as x, y, w, h."""
        frame, roster = Frame(image, 0, 0.0), Roster()
        command = roster.admit(Command(Box(*map(float, boundingBox))), frame)
        self._pipeline, self._roster = Pipeline(self._graph, self._seed), roster
        self.result = self._pipeline.step(roster.stamp(frame, [command]))[0]

    def update(self, image: Bytes) -> tuple[bool, tuple[int, int, int, int]]:
        """Find the target in the next frame. While it is lost the answer is `(False, (0, 0, 0, 0))`."""
        if self._pipeline is None:
            raise InputError("call init with a frame and a box before update")
        step = self._roster.step
        self.result = self._pipeline.step(self._roster.stamp(Frame(image, step, step / FRAME_RATE), []))[0]
        box = self.result.box
        return (False, (0, 0, 0, 0)) if box is None else (True, box.rounded())

    def getTrackingScore(self) -> float:
        """Confidence in the last box, from 0 to 1."""
        return 0.0 if self.result is None else self.result.score
