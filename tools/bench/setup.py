"""What the sections measure, and on what. Each input is made when it is first asked for."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from haartrack.errors import InputError
from haartrack.stages.source import read_frames
from haartrack.tools.evaluation import Clip, Entrant, Truth, choose
from haartrack.tools.scene import Scene
from haartrack.values import Box

SMALL, LARGE = (320, 240), (1920, 1080)
PEERS = ("nano", "vit", "csrt")
NO_NANO = "needs --models"


class Video(NamedTuple):
    name: str
    path: Path
    box: Box
    frames: int

    @property
    def arguments(self) -> list[str]:
        """For `haartrack run` and `haartrack learn`."""
        return [str(self.path), "--box", str(self.box), "--end", str(self.frames)]

    @property
    def clip(self) -> Clip:
        """Labelled in its first frame only: for timing."""
        boxes = np.full((self.frames, 4), np.nan)
        boxes[0] = self.box
        return Clip(self.name, self.path, Truth(boxes, np.arange(self.frames) == 0))


@dataclass
class Setup:
    scratch: Path
    pipelines: list[str]  # goals, and sections that take one pipeline, go by the first
    frames: int  # of a short input; the long ones are in proportion
    given: tuple[Path, Box] | None = None  # takes the place of the small scene
    clips: Path | None = None  # labelled, for accuracy
    models: Path | None = None

    @property
    def pipeline(self) -> str:
        return self.pipelines[0]

    @cached_property
    def peers(self) -> list[Entrant]:
        """Those of OpenCV's trackers that can run here."""
        found = []
        for name in PEERS:
            with suppress(InputError):
                found.append(choose(name, models=self.models))
        return found

    @cached_property
    def long(self) -> Video:
        """The small scene for ten times the frames, or all of the user's video."""
        if self.given is None:
            return self._film(Scene(SMALL, 10 * self.frames))
        path, box = self.given
        if (frames := sum(1 for _ in read_frames(path))) < 2:
            raise InputError(f"{path} has one frame, so there is no update to time")
        return Video(path.name, path, box, frames)

    @cached_property
    def small(self) -> Video:
        if self.given is None:
            return self._film(Scene(SMALL, self.frames))
        return self.long._replace(frames=min(self.frames, self.long.frames))

    @cached_property
    def large(self) -> Video:
        return self._film(Scene(LARGE, self.frames))

    @cached_property
    def labelled(self) -> Path:
        """A folder with the small scene and its ground truth."""
        scene, folder = Scene(SMALL, self.frames), self.scratch / "labelled"
        folder.mkdir()
        scene.write(folder / "video.mp4")
        boxes = [scene.truth(index) or [np.nan] * 4 for index in range(len(scene))]
        np.savetxt(folder / "groundtruth.txt", boxes, fmt="%.2f", delimiter=",")
        return folder

    def _film(self, scene: Scene) -> Video:
        name = "{}x{}".format(*scene.size)
        return Video(name, scene.write(self.scratch / f"{name}-{len(scene)}.mp4"), scene.box(0), len(scene))
