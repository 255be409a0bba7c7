"""A pipeline with the default one's shape and no kernels: it follows the brightest square."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from haartrack.stage import Context
from haartrack.stages.kernels.windows import cut_windows, window_affine
from haartrack.values import Box, Command, Frame, Particles, PerTarget, Scores, State, Track, Windows

GRAPH = Path(__file__).with_name("toy.toml")
SIDE = 48


def square_at(index):
    return Box(20.0 + index % 40, 30.0, 12.0, 12.0)


@dataclass(frozen=True)
class SquareParams:
    frames: int = 20
    size: tuple[int, int] = (96, 72)


@dataclass
class Square:
    params: SquareParams
    index: int = -1

    def step(self) -> Frame | None:
        self.index += 1
        if self.index == self.params.frames:
            return None
        image = np.zeros((*self.params.size[::-1], 3), np.uint8)
        x, y, w, h = (box := square_at(self.index)).rounded()
        image[y : y + h, x : x + w] = 255
        commands = () if self.index else (Command(box),)
        return Frame(image, self.index, self.index / 25, commands, self.params.frames)


class Proposal(NamedTuple):
    particles: PerTarget[Particles]
    windows: PerTarget[Windows]


@dataclass(frozen=True)
class ScatterParams:
    count: int = 200


@dataclass
class Scatter:
    params: ScatterParams
    context: Context

    def step(self, frame: Frame, tracks: PerTarget[Track]) -> Proposal:
        given = {command.target: command.box for command in frame.commands}
        proposal = Proposal({}, {})
        for target in frame.labels:
            box = given.get(target) or tracks[target].box
            boxes = np.tile(np.float32([*box.centre, box.w, box.h]), (self.params.count, 1))
            boxes[:, :2] += self.context.random(target, frame.step).uniform(-3, 3, (len(boxes), 2))
            affines = np.array([window_affine(box.centre, (1, 1), (SIDE, SIDE))])
            pixels = cut_windows(frame.image, affines, (SIDE, SIDE), grey=True)
            proposal.particles[target] = Particles(boxes, np.zeros(len(boxes), np.int32))
            proposal.windows[target] = Windows(pixels, affines, frame.step, given.get(target))
        return proposal


@dataclass(frozen=True)
class Table:
    sums: np.ndarray
    origin: tuple[float, float]


class Integrate:
    def step(self, windows: PerTarget[Windows]) -> PerTarget[Table]:
        return {
            target: Table(window.pixels[0].cumsum(0).cumsum(1), tuple(window.affines[0, :, 2].tolist()))
            for target, window in windows.items()
        }


class Brightness:
    divides: ClassVar[str] = "particles"

    def step(self, particles: PerTarget[Particles], tables: PerTarget[Table]) -> PerTarget[Scores]:
        scores = {}
        for target, cloud in particles.items():
            sums, centres = tables[target].sums.astype(float), cloud.boxes[:, :2] - tables[target].origin
            left, top = np.rint(centres - cloud.boxes[:, 2:] / 2 - 1).astype(int).clip(0, SIDE - 1).T
            right, bottom = np.rint(centres + cloud.boxes[:, 2:] / 2 - 1).astype(int).clip(0, SIDE - 1).T
            total = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
            scores[target] = Scores(np.float32(total / 255 / cloud.boxes[:, 2:].prod(axis=1)))
        return scores


class Best:
    def step(self, particles: PerTarget[Particles], scores: PerTarget[Scores]) -> PerTarget[Track]:
        tracks = {}
        for target, cloud in particles.items():
            best = scores[target].values.argmax()
            score = min(float(scores[target].values[best]), 1.0)
            tracks[target] = Track(Box.around(*cloud.boxes[best]), score, State.TRACKED)
        return tracks
