"""The particle propagation stage."""

import math
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from haartrack.stage import Context
from haartrack.stages.kernels.lattice import BIN, CELL, WINDOW, lattice_shape
from haartrack.stages.kernels.resampling import systematic
from haartrack.stages.kernels.windows import cut_windows, window_affine
from haartrack.stages.particles.scatter import cover, propagate
from haartrack.stages.particles.sweep import tiles
from haartrack.values import Box, Doubles, Floats, Frame, Particles, PerTarget, Scores, Windows
from haartrack.values.appearance import MARGIN, Belief, Pose

_NO_PARTICLES = Particles(np.empty((0, 4), np.float32), np.empty(0, np.int32))


@dataclass(frozen=True)
class PropagationParams:
    count: Annotated[int, Meta(ge=16, le=1_000_000)] = 600  # more find narrower peaks, and take longer
    inertia: Annotated[float, Meta(ge=0, le=1)] = 0.6  # higher smooths the velocity but follows turns later


class Proposal(NamedTuple):
    particles: PerTarget[Particles]
    windows: PerTarget[Windows]


@dataclass
class _Motion:
    """What the stage remembers of one target."""

    lattice: tuple[int, int]
    pose: Pose
    velocity: tuple[float, float] = (0.0, 0.0)  # pixels a frame
    particles: Particles = _NO_PARTICLES
    lost_for: int = 0

    def stride(self, pose: Pose) -> tuple[float, float]:
        rows, columns = self.lattice
        return MARGIN * pose.w / (columns * CELL * BIN), MARGIN * pose.h / (rows * CELL * BIN)

    def affine(self, pose: Pose) -> Doubles:
        return window_affine((pose.cx, pose.cy), self.stride(pose), (WINDOW, WINDOW), pose.angle)


@dataclass
class Propagation:
    params: PropagationParams
    context: Context
    _motions: PerTarget[_Motion] = field(default_factory=dict)

    def step(self, frame: Frame, scores: PerTarget[Scores], beliefs: PerTarget[Belief]) -> Proposal:
        given = {command.target: command.box for command in frame.commands}
        proposal = Proposal({}, {})
        self._motions = {target: self._motions[target] for target in frame.labels if target in self._motions}
        for target in frame.labels:
            if box := given.get(target):
                motion = self._motions[target] = _Motion(lattice_shape(box), Pose(*box.centre, box.w, box.h))
                affines = motion.affine(motion.pose)[None]
            else:
                motion = self._motions[target]
                affines = self._advance(motion, beliefs[target], scores[target], frame, target)
            proposal.particles[target] = motion.particles
            pixels = cut_windows(frame.image, affines, (WINDOW, WINDOW))
            proposal.windows[target] = Windows(pixels, affines, frame.step, box)
        return proposal

    def _advance(self, motion: _Motion, belief: Belief, scores: Scores, frame: Frame, target: int) -> Doubles:
        pose, last = belief.pose, motion.pose
        height, width = frame.image.shape[:2]
        inertia = self.params.inertia
        vx, vy = motion.velocity
        if belief.found and not motion.lost_for:
            vx, vy = (
                vx + (1 - inertia) * (pose.cx - last.cx - vx),
                vy + (1 - inertia) * (pose.cy - last.cy - vy),
            )
        elif belief.found:
            vx = vy = 0.0
        motion.velocity, motion.pose = (vx, vy), pose
        motion.lost_for = 0 if belief.found else motion.lost_for + 1
        ahead = 0.8 * (1 + min(motion.lost_for, 2))
        cx, cy = min(max(pose.cx + ahead * vx, 0), width), min(max(pose.cy + ahead * vy, 0), height)
        places = [Pose(cx, cy, *pose[2:])]
        random = self.context.random(target, frame.step)
        if motion.lost_for:
            sx, sy = motion.stride(pose)
            span = WINDOW * 0.7
            centres = tiles((cx, cy), (span * sx, span * sy), (width, height))
            n = motion.lost_for
            for place, far in ((n % min(len(centres), 9), 0), ((n + 8) % len(centres), 1)):
                scale = math.exp(random.normal() * 0.15)
                places.append(
                    Pose(
                        *centres[place],
                        pose.w * scale,
                        pose.h * scale,
                        pose.angle if random.random() < 0.5 else 0.0,
                    )
                )
            if belief.lead:
                places[1] = belief.lead
        affines = np.array([motion.affine(place) for place in places])

        count = self.params.count
        start = random.random(4)
        boxes = np.empty((count * len(places), 4), np.float32)
        window = np.repeat(np.arange(len(places), dtype=np.int32), count)
        heirs = count // 6 if len(scores.values) and not motion.lost_for and belief.window == 0 else 0
        if heirs:
            values = scores.values
            parents = systematic(np.exp((values - values.max()) * np.float32(12)), heirs, start[0])
            size = motion.particles.boxes[values.argmax(), 2:]
            move = np.array((cx - pose.cx, cy - pose.cy, pose.w - size[0], pose.h - size[1]))
            noise = np.array((0.2 * pose.w, 0.2 * pose.h, 0.02 * pose.w, 0.02 * pose.h))
            propagate(motion.particles.boxes, parents, move, noise, start, boxes[:heirs])
        for k, place in enumerate(places):
            cover(affines[k], place.w, place.h, 0.02, start, boxes[max(k * count, heirs) : (k + 1) * count])
        motion.particles = Particles(boxes, window)
        return affines
