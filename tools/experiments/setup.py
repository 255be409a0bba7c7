"""An experiment's options and data, and a way to run a pipeline that exposes every stage's outputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from haartrack.api.tracker import FRAME_RATE
from haartrack.direct import Pipeline
from haartrack.errors import InputError
from haartrack.graph import load_graph
from haartrack.runtime.targets import TargetRegistry
from haartrack.tools.evaluation import Clip, find_clips
from haartrack.tools.evaluation.clips import demo_clip
from haartrack.tools.scene import Scene
from haartrack.values import Box, Bytes, Command, Frame


@dataclass(frozen=True)
class Setup:
    data: Path | None = None  # None is the demo scene
    boxes: tuple[Box, ...] = ()
    centres: Path | None = None
    clear: range | None = None
    occluded: range | None = None
    show: tuple[int, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0

    def clips(self) -> list[Clip]:
        return [demo_clip(Scene())] if self.data is None else find_clips(self.data)

    def clip(self) -> Clip:
        first, *others = self.clips()
        if others:
            raise InputError(f"{self.data} holds {len(others) + 1} clips; give the folder of one")
        return first

    def watch(
        self, pipeline: str, images: Iterable[Bytes], boxes: Sequence[Box], **settings: Any
    ) -> Iterator[tuple[Frame, dict[str, Any]]]:
        """Run a pipeline, and yield each frame with every stage's outputs, by `stage.port`."""
        graph, registry = (
            load_graph(pipeline, {**self.settings, **settings}).without_sinks(),
            TargetRegistry(),
        )
        with closing(Pipeline(graph, self.seed)) as stages:
            for frame in as_frames(images):
                commands = [] if frame.index else [registry.admit(Command(box), frame) for box in boxes]
                frame = registry.stamp(frame, commands)
                yield frame, stages.outputs(frame)

    def shown(self, length: int, otherwise: Iterable[int]) -> list[int]:
        """The indices of the frames to show: those of `--show`, or else `otherwise`."""
        if self.show and self.show[-1] >= length:
            raise InputError(f"--show names frame {self.show[-1]}, but the last is {length - 1}")
        return list(self.show) or sorted(set(otherwise))


def as_frames(images: Iterable[Bytes]) -> Iterator[Frame]:
    return (Frame(image, index, index / FRAME_RATE) for index, image in enumerate(images))


def first_box(clip: Clip) -> Box:
    """The clip's first box, rounded to whole pixels as `haartrack eval` rounds it."""
    return Box(*clip.truth.boxes[0].round().tolist())
