"""Track in frames that the caller supplies, one call for each."""

import math
import os
from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from operator import index
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from haartrack.direct import Pipeline
from haartrack.errors import InputError
from haartrack.graph import Graph, load_graph
from haartrack.jit import load_kernels
from haartrack.pixels import Pixels
from haartrack.roster import Roster
from haartrack.values import Box, Command, Frame, PerTarget, Track

FRAME_RATE = 30  # for frames that come without a time; motion models only compare one interval with the last


def as_box(numbers: ArrayLike) -> Box:
    """A box from any sequence or array of x, y, w, h."""
    try:
        return Box(*np.asarray(numbers, float).reshape(4).tolist())
    except (TypeError, ValueError):
        shown = " ".join(repr(numbers).split())[:60]
        raise InputError(f"a box is four numbers, x, y, w, h; got {shown}") from None


def _ready_graph(pipeline: str | os.PathLike[str], settings: Mapping[str, Any] | None) -> Graph:
    graph = load_graph(pipeline, settings).without_sinks()
    load_kernels()  # now, or some update would wait for one that is seldom needed
    return graph


class _Clip:
    """All that changes during one clip. A frame or command that is refused changes none of it."""

    def __init__(self, graph: Graph, seed: int) -> None:
        self.pipeline = Pipeline(graph, seed)
        self._pixels = Pixels()
        self._roster = Roster()
        self._time: float | None = None

    def step(self, image: ArrayLike, time: float | None, commands: list[Command]) -> PerTarget[Track]:
        if time is None:
            time = 0.0 if self._time is None else self._time + 1 / FRAME_RATE
        elif not math.isfinite(time) or (self._time is not None and time < self._time):
            raise InputError(f"a frame's time is in seconds and never falls; got {time} after {self._time}")
        pixels, roster = (
            (copy(self._pixels), deepcopy(self._roster)) if commands else (self._pixels, self._roster)
        )
        frame = Frame(pixels.to_bytes(image), roster.step, float(time))
        admitted = [roster.admit(command, frame) for command in commands]
        self._pixels, self._roster, self._time = pixels, roster, frame.time
        return self.pipeline.step(roster.stamp(frame, admitted))


class Tracker:
    """Follow one box, behind the interface of OpenCV's trackers.

    `pipeline` is a shipped name or a graph file, whose source and sinks are left out.
    `settings` overrides parameters as `--set` does: `{"particles.count": 900}`.
    """

    def __init__(
        self,
        pipeline: str | os.PathLike[str] = "default",
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self._graph = _ready_graph(pipeline, settings)
        self._seed = seed
        self._clip: _Clip | None = None
        self.result: Track | None = None

    def init(self, image: ArrayLike, boundingBox: ArrayLike, *, time: float | None = None) -> None:
        """Start, or start again, from a box given as x, y, w, h."""
        clip = _Clip(self._graph, self._seed)
        self.result = clip.step(image, time, [Command(as_box(boundingBox))])[0]
        earlier, self._clip = self._clip, clip
        if earlier is not None:
            earlier.pipeline.close()

    def update(
        self, image: ArrayLike, *, time: float | None = None
    ) -> tuple[bool, tuple[int, int, int, int]]:
        """Find the target in the next frame. While it is lost the answer is `(False, (0, 0, 0, 0))`.

        Give `time`, in seconds, here and to `init`, if frames are unevenly spaced.
        """
        if self._clip is None:
            raise InputError("call init with a frame and a box before update")
        self.result = self._clip.step(image, time, [])[0]
        box = self.result.box
        return (False, (0, 0, 0, 0)) if box is None else (True, box.rounded())

    def getTrackingScore(self) -> float:
        """Confidence in the last box, from 0 to 1."""
        return 0.0 if self.result is None else float(self.result.score)


class MultiTracker:
    """Follow any number of boxes through one clip. It takes the same arguments as `Tracker`."""

    def __init__(
        self,
        pipeline: str | os.PathLike[str] = "default",
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self._clip = _Clip(_ready_graph(pipeline, settings), seed)

    def update(
        self,
        image: ArrayLike,
        *,
        add: Iterable[ArrayLike] = (),
        correct: Mapping[int, ArrayLike] | None = None,
        remove: Iterable[int] = (),
        time: float | None = None,
    ) -> PerTarget[Track]:
        """Find every target in the next frame, and return them by id.

        The boxes in `add` and `correct` lie in this frame. Added ones take the next ids, counting from 0.
        A correction keeps its id; an id that is not in use starts a target of that id.
        """
        commands = [Command(None, index(target)) for target in remove]
        commands += [Command(as_box(box), index(target)) for target, box in (correct or {}).items()]
        commands += [Command(as_box(box)) for box in add]
        return dict(self._clip.step(image, time, commands))
