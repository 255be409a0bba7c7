"""The particle propagation stage."""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from haartrack.stage import Context
from haartrack.stages.kernels.lattice import WINDOW, lattice_shape
from haartrack.stages.kernels.resampling import systematic
from haartrack.stages.kernels.windows import cut_windows
from haartrack.stages.particles.motion import Motion
from haartrack.stages.particles.scatter import cover, propagate
from haartrack.values import Box, Doubles, Frame, Particles, PerTarget, Scores, Windows
from haartrack.values.appearance import Belief, Pose

_NO_PARTICLES = Particles(np.empty((0, 4), np.float32), np.empty(0, np.int32))
_HEIRS = 8  # one particle in this many descends from the last frame's; the rest cover the window
_SHARPNESS = np.float32(12)  # a particle's weight is exp(sharpness × score)


@dataclass(frozen=True)
class PropagationParams:
    count: Annotated[int, Meta(ge=16, le=1_000_000)] = 480  # for each window; more find narrower peaks
    inertia: Annotated[float, Meta(ge=0, le=1)] = 0.6  # higher smooths the velocity but follows turns later
    search: bool = True  # sweep the frame for a lost target


class Proposal(NamedTuple):
    particles: PerTarget[Particles]
    windows: PerTarget[Windows]


@dataclass
class Propagation:
    """Predict each target's pose, cut a window round it, and draw particles from p(xₜ | xₜ₋₁)."""

    params: PropagationParams
    context: Context
    _motions: PerTarget[Motion] = field(default_factory=dict)
    _particles: PerTarget[Particles] = field(default_factory=dict)
    _time: float | None = None
    _interval: float = 0.0

    def step(self, frame: Frame, scores: PerTarget[Scores], beliefs: PerTarget[Belief]) -> Proposal:
        given = {command.target: command.box for command in frame.commands}
        extent = Box(0.0, 0.0, float(frame.image.shape[1]), float(frame.image.shape[0]))
        elapsed = self._elapsed(frame.time)
        proposal, motions = Proposal({}, {}), {}
        for target in frame.labels:
            if box := given.get(target):
                motion = Motion(lattice_shape(box), Pose(*box.centre, box.w, box.h))
                affines, particles = motion.affine(motion.pose)[None], _NO_PARTICLES
            else:
                motion, random = self._motions[target], self.context.random(target, frame.step)
                motion.observe(beliefs[target], self.params.inertia)
                places = [motion.predict(elapsed, extent)]
                if motion.lost_for and self.params.search:
                    places += motion.sweep(extent, beliefs[target].lead, random)
                affines = np.array([motion.affine(place) for place in places])
                particles = self._draw(
                    motion, places, affines, self._particles[target], scores[target], random
                )
            pixels = cut_windows(frame.image, affines, (WINDOW, WINDOW))
            motions[target], proposal.particles[target] = motion, particles
            proposal.windows[target] = Windows(pixels, affines, frame.step, box, extent)
        self._motions, self._particles = motions, proposal.particles
        return proposal

    def _elapsed(self, time: float) -> float:
        """The time since the last frame, in usual intervals. Rounding hides the jitter of timestamps."""
        interval, self._time = 0.0 if self._time is None else time - self._time, time
        if interval <= 0:
            return 1.0
        self._interval = self._interval or interval
        elapsed = min(max(round(4 * interval / self._interval) / 4, 0.25), 4.0)
        self._interval += 0.02 * (min(interval, 4 * self._interval) - self._interval)
        return elapsed

    def _draw(
        self,
        motion: Motion,
        places: list[Pose],
        affines: Doubles,
        previous: Particles,
        scores: Scores,
        random: np.random.Generator,
    ) -> Particles:
        count, start = self.params.count, random.random(4)
        boxes = np.empty((count * len(places), 4), np.float32)
        heirs = count // _HEIRS if len(scores.values) == count and not motion.lost_for else 0
        if heirs:
            parents = systematic(np.exp(_SHARPNESS * np.minimum(scores.values, 2)), heirs, start[0])
            cx, cy, w, h, _ = places[0]
            propagate(
                previous.boxes, parents, cx - motion.pose.cx, cy - motion.pose.cy, w, h, start, boxes[:heirs]
            )
        for window, place in enumerate(places):
            cover(
                affines[window],
                place.w,
                place.h,
                start,
                boxes[max(window * count, heirs) : (window + 1) * count],
            )
        return Particles(boxes, np.arange(len(places), dtype=np.int32).repeat(count))
