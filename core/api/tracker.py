"""Track in frames that the caller supplies, one call for each."""

import logging
import math
from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from operator import index
from typing import Self, TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike

from haartrack.direct import Pipeline
from haartrack.errors import InputError
from haartrack.graph import Graph, load_graph
from haartrack.graph.plan import GraphName, Settings
from haartrack.io.pixels import Pixels
from haartrack.jit import load_kernels
from haartrack.runtime.targets import TargetRegistry
from haartrack.values import Box, Command, Frame, PerTarget, Track

log = logging.getLogger(__name__)

Image: TypeAlias = ArrayLike | cv2.UMat

FRAME_RATE = 30  # for frames that come without a time; motion models only compare one interval with the last


def as_box(numbers: ArrayLike) -> Box:
    """A box from any sequence or array of x, y, w, h."""
    try:
        return Box(*np.asarray(numbers, float).reshape(4).tolist())
    except (TypeError, ValueError):
        shown = " ".join(repr(numbers).split())[:60]
        raise InputError(f"a box is four numbers, x, y, w, h; got {shown}") from None


def _ready_graph(pipeline: GraphName, settings: Settings) -> Graph:
    graph = load_graph(pipeline, settings).without_sinks()
    load_kernels()  # now, so that no later update has to wait for one to compile
    return graph


class _Clip:
    """The tracking state of one clip. A frame or command that is refused leaves it unchanged."""

    def __init__(self, graph: Graph, seed: int) -> None:
        self._pipeline: Pipeline | None = Pipeline(graph, seed)
        self._pixels = Pixels()
        self._registry = TargetRegistry()
        self._time: float | None = None

    def step(
        self, image: Image, time: float | None, commands: list[Command], skip_refused: bool = False
    ) -> tuple[PerTarget[Track], list[int | None]]:
        """Returns the tracks, and for each command the id of its target, or None if it was skipped."""
        if self._pipeline is None:
            raise InputError("the tracker is closed")
        if time is None:
            time = 0.0 if self._time is None else self._time + 1 / FRAME_RATE
        elif not math.isfinite(time) or (self._time is not None and time < self._time):
            raise InputError(f"a frame's time is in seconds and never falls; got {time} after {self._time}")
        pixels, registry = (
            (copy(self._pixels), deepcopy(self._registry)) if commands else (self._pixels, self._registry)
        )
        frame = Frame(pixels.to_bytes(image), registry.step, float(time))
        admitted: list[Command | None] = []
        for command in commands:
            try:
                admitted.append(registry.admit(command, frame))
            except InputError as error:
                if not skip_refused:
                    raise
                log.warning("frame %d: skipped a box: %s", frame.index, error)
                admitted.append(None)
        self._pixels, self._registry, self._time = pixels, registry, frame.time
        tracks = self._pipeline.step(registry.stamp(frame, [command for command in admitted if command]))
        return tracks, [command.target if command else None for command in admitted]

    def close(self) -> None:
        pipeline, self._pipeline = self._pipeline, None
        if pipeline is not None:
            pipeline.close()


class _Closable:
    """Lets both trackers be closed, by `close` or at the end of a `with` block."""

    _clip: _Clip | None = None

    def close(self) -> None:
        """Close the stages. After this, `update` is refused. Closing again does nothing."""
        if self._clip is not None:
            self._clip.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Tracker(_Closable):
    """Follow one box, behind the interface of OpenCV's trackers.

    `pipeline` is a shipped name or a graph file, whose source and sinks are left out.
    `settings` overrides parameters as `--set` does: `{"particles.count": 900}`.
    """

    def __init__(self, pipeline: GraphName = "default", seed: int = 0, settings: Settings = None) -> None:
        self._graph = _ready_graph(pipeline, settings)
        self._seed = seed
        self.result: Track | None = None

    @classmethod
    def create(cls, pipeline: GraphName = "default", seed: int = 0, settings: Settings = None) -> Self:
        """The constructor, under the name that OpenCV gives it."""
        return cls(pipeline, seed, settings)

    def init(self, image: Image, boundingBox: ArrayLike, *, time: float | None = None) -> None:
        """Start, or start again, from a box given as x, y, w, h. That also reopens a closed tracker."""
        clip = _Clip(self._graph, self._seed)
        try:
            tracks, _ = clip.step(image, time, [Command(as_box(boundingBox))])
        except BaseException:
            clip.close()
            raise
        earlier, self._clip, self.result = self._clip, clip, tracks[0]
        if earlier is not None:
            earlier.close()

    def update(self, image: Image, *, time: float | None = None) -> tuple[bool, tuple[int, int, int, int]]:
        """Find the target in the next frame. While it is lost the answer is `(False, (0, 0, 0, 0))`.

        Give `time`, in seconds, here and to `init`, if frames are unevenly spaced.
        """
        if self._clip is None:
            raise InputError("call init with a frame and a box before update")
        tracks, _ = self._clip.step(image, time, [])
        self.result = tracks[0]
        box = self.result.box
        return (False, (0, 0, 0, 0)) if box is None else (True, box.rounded())

    def getTrackingScore(self) -> float:
        """Confidence in the last box, from 0 to 1."""
        return 0.0 if self.result is None else float(self.result.score)


class MultiTracker(_Closable):
    """Follow any number of boxes through one clip. It takes the same arguments as `Tracker`."""

    _clip: _Clip

    def __init__(self, pipeline: GraphName = "default", seed: int = 0, settings: Settings = None) -> None:
        self._clip = _Clip(_ready_graph(pipeline, settings), seed)

    def update(
        self,
        image: Image,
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
        tracks, _ = self._clip.step(image, time, commands)
        return dict(tracks)

    def update_skipping_refused(
        self, image: Image, commands: Iterable[Command]
    ) -> tuple[PerTarget[Track], list[int | None]]:
        """Like `update`, for boxes that another program made: a refused one is logged, and the rest apply.

        Also returns, for each command, the id of its target, or None if it was refused.
        """
        tracks, targets = self._clip.step(image, None, list(commands), skip_refused=True)
        return dict(tracks), targets
