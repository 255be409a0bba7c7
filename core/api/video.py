"""Track through a whole video in a `for` loop."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from operator import index
from queue import SimpleQueue
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from haartrack.api.tracker import as_box
from haartrack.direct import run_direct
from haartrack.errors import GraphError
from haartrack.graph import Graph, apply_settings, check, read_plan, set_source
from haartrack.graph.plan import GraphName, Settings
from haartrack.protocols import ReadsVideo
from haartrack.values import Command, Frame, PerTarget, Playback, Request, Track


class Run(AbstractContextManager["Run"]):
    """Yields each frame with its tracks by id. Commands, from any thread, apply at the next frame."""

    def __init__(self, graph: Graph, seed: int) -> None:
        self._requests: SimpleQueue[Request] = SimpleQueue()
        self._steps = run_direct(graph, seed, self._requests)

    def add(self, box: ArrayLike, label: str = "") -> None:
        """Start a target, which takes the next id."""
        self._requests.put(Command(as_box(box), None, label))

    def correct(self, target: int, box: ArrayLike) -> None:
        self._requests.put(Command(as_box(box), index(target)))

    def remove(self, target: int) -> None:
        self._requests.put(Command(None, index(target)))

    def stop(self) -> None:
        """End the loop as if the video had ended."""
        self._requests.put(Playback.STOP)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> tuple[Frame, PerTarget[Track]]:
        frame, tracks = next(self._steps)
        return frame, dict(tracks)

    def __exit__(self, *_: object) -> None:
        """Close the source and the sinks now, not when the last reference goes."""
        self._steps.close()


def track(
    source: str | os.PathLike[str] | int,
    boxes: Iterable[ArrayLike] | ArrayLike = (),
    *,
    pipeline: GraphName = "default",
    seed: int = 0,
    settings: Settings = None,
    **source_params: Any,
) -> Run:
    """Follow one box, or several, through a file, a folder of images, a URL or a camera's number.

        for frame, tracks in haartrack.track("clip.mp4", [(128, 79, 64, 78)], start="4s"):
            print(frame.index, tracks[0].box)

    Further keywords are the source's parameters, such as `start`, `end` and `keyframes`.
    """
    plan = read_plan(pipeline)
    apply_settings(plan, settings)
    node = check(plan).source
    if not isinstance(node.params, ReadsVideo):
        raise GraphError(f"{plan.name}: its source {node.name!r} cannot be told what to read")
    given: list[Any] = list(boxes) if isinstance(boxes, Iterable) else [boxes]
    if given:
        source_params["boxes"] = [
            tuple(as_box(box)) for box in ([given] if np.ndim(given[0]) == 0 else given)
        ]
    set_source(plan, {**node.params.locate(source), **source_params})
    return Run(check(plan), seed)
