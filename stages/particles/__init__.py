"""The particle propagation stage."""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from haartrack.stage import ONE_STEP, Context, DelayLimits
from haartrack.stages.common.lattice import WINDOW, lattice_shape, window_stride
from haartrack.stages.common.values import Belief, Pose
from haartrack.stages.kernels.windows import Affine, cut_windows, window_affine
from haartrack.stages.particles.motion import Motion
from haartrack.stages.particles.scatter import scatter
from haartrack.stages.particles.search import Search
from haartrack.values import NO_WINDOW, Box, Doubles, Frame, Particles, PerTarget, Proposal, Scores, Windows

_NO_PARTICLES = Particles(np.empty((0, 4), np.float32), np.empty(0, np.int32))
_NO_SCORES = np.empty(0, np.float32)


@dataclass(frozen=True)
class PropagationParams:
    count: Annotated[int, Meta(ge=16, le=1_000_000)] = 200  # for each window; more find narrower peaks
    inertia: Annotated[float, Meta(ge=0, le=1)] = 0.6  # higher smooths the velocity but follows turns later
    search: bool = True  # sweep the frame for a lost target
    scout: bool = True  # seek its long-term template, while the box no longer resembles that
    survey: Annotated[int, Meta(ge=0)] = 4  # frames from one window for look-alikes to the next; 0 for none


@dataclass
class Propagation:
    """Predict each target's pose, cut a window round it, and draw particles from p(xₜ | xₜ₋₁)."""

    delay_limits: ClassVar[DelayLimits] = {"scores": ONE_STEP, "beliefs": ONE_STEP}

    params: PropagationParams
    context: Context
    _targets: PerTarget[tuple[Motion, Search]] = field(default_factory=dict)
    _particles: PerTarget[Particles] = field(default_factory=dict)
    _time: float | None = None
    _interval: float = 0.0

    def step(self, frame: Frame, scores: PerTarget[Scores], beliefs: PerTarget[Belief]) -> Proposal:
        given = {command.target: command.box for command in frame.commands}
        extent = Box(0.0, 0.0, *map(float, frame.size))
        elapsed = 0.0 if frame.revised else self._elapsed(frame.time)
        proposal, targets = Proposal({}, {}), {}
        for target in frame.labels:
            if box := given.get(target):
                pose = Pose(*box.centre, box.w, box.h)
                motion, search = Motion(pose), Search(lattice_shape(box), pose)
                places, long_term = [pose], NO_WINDOW
            else:
                motion, search = self._targets[target]
                motion.observe(beliefs[target], self.params.inertia)
                search.observe(beliefs[target])
                places = [motion.predict(elapsed, extent)]
                long_term = self._widen(places, target, frame.step, beliefs[target], extent)
            affines = np.array([_affine(place, search.lattice) for place in places])
            pixels = cut_windows(frame.image, affines, (WINDOW, WINDOW))
            proposal.windows[target] = Windows(pixels, affines, frame.step, box, extent, long_term)
            proposal.particles[target] = (
                _NO_PARTICLES if box else self._draw(target, frame.step, places[0], affines, scores[target])
            )
            targets[target] = motion, search
        self._targets, self._particles = targets, proposal.particles
        return proposal

    def _widen(self, places: list[Pose], target: int, step: int, belief: Belief, frame: Box) -> int:
        """Add the places of a search, if one is due. Returns the number of the long-term window."""
        motion, search = self._targets[target]
        sweeping = self.params.search and motion.lost_for > 0
        redetecting = self.params.scout and search.is_long_term_due(belief, step)
        if sweeping or redetecting:
            random = self.context.random(target, step)
            places += search.sweep(belief, motion.lost_for, frame, random) if sweeping else []
            places += [search.long_term(belief, frame, random)] if redetecting else []
        elif not motion.lost_for:
            places += search.survey(belief.pose, frame, self.params.survey)
        return len(places) - 1 if redetecting else NO_WINDOW

    def _elapsed(self, time: float) -> float:
        """The time since the last frame, in usual intervals. Rounding hides the jitter of timestamps."""
        interval, self._time = 0.0 if self._time is None else time - self._time, time
        if interval <= 0:
            return 1.0
        self._interval = self._interval or interval
        elapsed = min(max(round(4 * interval / self._interval) / 4, 0.25), 4.0)
        self._interval += 0.02 * (min(interval, 4 * self._interval) - self._interval)
        return elapsed

    def _draw(self, target: int, step: int, expected: Pose, affines: Doubles, scores: Scores) -> Particles:
        (motion, search), previous = self._targets[target], self._particles[target].boxes
        last = previous, _NO_SCORES if motion.lost_for else scores.values
        move = expected.cx - motion.pose.cx, expected.cy - motion.pose.cy
        start = self.context.uniforms(target, step)
        return Particles(*scatter(affines, *search.lattice, self.params.count, *last, *move, start))


def _affine(pose: Pose, lattice: tuple[int, int]) -> Affine:
    return window_affine((pose.cx, pose.cy), window_stride(pose, lattice), (WINDOW, WINDOW), pose.angle)
