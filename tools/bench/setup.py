"""The benchmark's options and input videos. Each video is made when a section first needs it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from haartrack.errors import InputError
from haartrack.graph import load_graph
from haartrack.stages.source import read_frames
from haartrack.tools.bench.timing import HAARTRACK
from haartrack.tools.evaluation import Clip, TrackerFactory, Truth, choose
from haartrack.tools.scene import LAP, Scene
from haartrack.values import Box

SMALL, LARGE = (320, 240), (1920, 1080)
NO_NANO = "needs --models"


class Video(NamedTuple):
    name: str
    path: Path
    box: Box
    frames: int

    @property
    def clip(self) -> Clip:
        """The video as a clip to evaluate. Only its first frame is labelled, which is enough for timing."""
        boxes = np.full((self.frames, 4), np.nan)
        boxes[0] = self.box
        return Clip(self.name, self.path, Truth(boxes, np.arange(self.frames) == 0))


@dataclass
class Setup:
    scratch: Path
    pipelines: list[str]  # a section that measures only one pipeline takes the first
    frames: int  # the length of the small and large inputs; other lengths scale with it
    given: tuple[Path, Box] | None = None  # the user's video and box, which replace the small scene
    clips: Path | None = None  # a folder of labelled clips, for `enlarged`
    models: Path | None = None

    @property
    def pipeline(self) -> str:
        return self.pipelines[0]

    @property
    def particles(self) -> int:
        """The pipeline's own particle count."""
        return int(load_graph(self.pipeline).nodes["particles"].params.count)

    @property
    def frames_in_view(self) -> int:
        """A length that ends before the scene's target is hidden, so that no time goes on re-detection."""
        return min(self.frames, LAP // 2)

    @property
    def table(self) -> Path:
        return self.scratch / "tracks.csv"

    @cached_property
    def opencv_trackers(self) -> list[TrackerFactory]:
        """Those of OpenCV's trackers that can run here."""
        found = []
        for name in "nano", "vit", "csrt":
            with suppress(InputError):
                found.append(choose(name, models=self.models))
        return found

    @cached_property
    def long(self) -> Video:
        """The small scene for ten times the frames, or all of the user's video."""
        if self.given is None:
            return self.render(SMALL, 10 * self.frames)
        path, box = self.given
        if (frames := sum(1 for _ in read_frames(path))) < 2:
            raise InputError(f"{path} has one frame, so there is no update to time")
        return Video(path.name, path, box, frames)

    @cached_property
    def small(self) -> Video:
        if self.given is None:
            return self.render(SMALL, self.frames)
        return self.long._replace(frames=min(self.frames, self.long.frames))

    @cached_property
    def large(self) -> Video:
        return self.render(LARGE, self.frames)

    def render(self, size: tuple[int, int], frames: int) -> Video:
        """Write the demo scene to a file, as H.264."""
        scene, name = Scene(size, frames), "{}x{}".format(*size)
        return Video(name, scene.write(self.scratch / f"{name}-{frames}.mp4"), scene.box(0), frames)

    def run_command(self, video: Video, *options: object, pipeline: str = "", url: str = "") -> list[object]:
        """`haartrack run` on a video, or on a stream of it at `url`. Rows go to `table` by default."""
        source = url or video.path, "--box", video.box, "--end", video.frames
        out = [] if "--out" in options else ["--out", self.table]
        return [*HAARTRACK, "run", *source, "--pipeline", pipeline or self.pipeline, *out, *options]
