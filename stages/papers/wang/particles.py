"""The particle filter's prediction and re-sampling (section 5)."""

import math
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from msgspec import Meta

from haartrack.jit import Floats1, Floats2, kernel
from haartrack.stage import ONE_STEP, Context, DelayLimits
from haartrack.stages.kernels.resampling import draw_parents
from haartrack.stages.papers.common.haar import SIDE
from haartrack.stages.papers.common.windows import Count, grey_windows, kept_in_frame
from haartrack.stages.papers.wang.values import PARTICLES, Belief
from haartrack.values import Box, Floats, Frame, Ints, Particles, PerTarget, Proposal, Scores

MAX_REACH = 1.5  # in sides of the box; limits the window's size for a very thin target


@dataclass(frozen=True)
class PredictionParams:
    count: Count = PARTICLES
    # Lengths are in units of √(w·h) of the target's box.
    noise: Annotated[float, Meta(gt=0, le=1)] = 0.25  # higher follows sudden moves, less precisely
    reach: Annotated[float, Meta(gt=0, le=2)] = 0.6  # the largest offset of a particle; higher is slower
    scale_step: Annotated[float, Meta(ge=1, le=1.25)] = 1.06  # the ratio between the three sizes tried
    # Resample when the variance of the weights, scaled to a mean of 1, exceeds this.
    variance_limit: Annotated[float, Meta(ge=0)] = 0.5


class ParticleSet(NamedTuple):
    boxes: Floats  # (N, 4), as in `Particles`
    weights: Floats  # (N,), with a mean of 1


@dataclass
class Prediction:
    """Propagate the particles with a constant-velocity model, and cut a window for each box size."""

    delay_limits: ClassVar[DelayLimits] = {"beliefs": ONE_STEP, "scores": ONE_STEP}

    params: PredictionParams
    context: Context
    particle_sets: PerTarget[ParticleSet] = field(default_factory=dict, init=False)

    def step(self, frame: Frame, beliefs: PerTarget[Belief], scores: PerTarget[Scores]) -> Proposal:
        params, proposal, particle_sets = self.params, Proposal({}, {}), {}
        given = {command.target: command.box for command in frame.commands}
        scales = 1.0, 1 / params.scale_step, params.scale_step
        for target in frame.labels:
            random = self.context.random(target, frame.step)
            if (box := given.get(target)) is None:
                last, (across, down) = beliefs[target].box, beliefs[target].velocity
                box = kept_in_frame(Box(last.x + across, last.y + down, last.w, last.h), frame)
                particles = resample(
                    reweight(self.particle_sets[target], scores[target]), params.variance_limit, random
                )
            else:
                last, start = box, np.full((params.count, 4), (*box.centre, box.w, box.h), np.float32)
                particles = ParticleSet(start, np.ones(params.count, np.float32))

            unit = math.sqrt(box.area)
            reach_x, reach_y = (min(params.reach * unit, MAX_REACH * side) for side in box[2:])
            noise = random.standard_normal((params.count, 2), np.float32) * (params.noise * unit)
            states = np.array([(*box.centre, box.w * scale, box.h * scale) for scale in scales], np.float32)
            boxes, window = _propagate(particles.boxes, *last.centre, states, noise, reach_x, reach_y)
            particle_sets[target], proposal.particles[target] = (
                ParticleSet(boxes, particles.weights),
                Particles(boxes, window),
            )
            # In window pixels the particles spread furthest at the smallest size, so that sets the margin.
            margin = params.scale_step * SIDE * reach_x / box.w, params.scale_step * SIDE * reach_y / box.h
            proposal.windows[target] = grey_windows(frame, box, margin, scales, given.get(target))
        self.particle_sets = particle_sets
        return proposal


def reweight(particles: ParticleSet, scores: Scores) -> ParticleSet:
    """w_t ∝ w_{t−1} · w(z_t). If every score is 0, the weights stay as they are."""
    weights = particles.weights * scores.values
    total = float(weights.sum())
    return ParticleSet(particles.boxes, weights * (len(weights) / total)) if total > 1e-9 else particles


def resample(particles: ParticleSet, variance_limit: float, random: np.random.Generator) -> ParticleSet:
    """Draw a new set with replacement, if the variance of the weights has passed the limit."""
    count = len(particles.weights)
    if np.square(particles.weights - 1).sum() <= variance_limit * count:
        return particles
    parents = systematic(particles.weights, count, random.random())
    return ParticleSet(particles.boxes.take(parents, axis=0), np.ones(count, np.float32))


@kernel
def systematic(weights: Floats1, count: int, offset: float) -> Ints:
    """Systematic resampling: the index of each new particle's parent."""
    return draw_parents(weights, count, offset)


@kernel
def _propagate(
    boxes: Floats2,
    last_x: float,
    last_y: float,
    states: Floats2,
    noise: Floats2,
    reach_x: float,
    reach_y: float,
) -> tuple[Floats, Ints]:
    """Move each particle to one of the predicted `states`, plus its offset from the last centre and noise.

    If that offset exceeds the reach, the particle restarts from the predicted centre with the noise alone.
    """
    moved, window = np.empty(boxes.shape, np.float32), np.empty(len(boxes), np.int32)
    for n in range(len(boxes)):
        x, y = boxes[n, 0] - last_x + noise[n, 0], boxes[n, 1] - last_y + noise[n, 1]
        if abs(x) > reach_x or abs(y) > reach_y:
            x, y = min(max(noise[n, 0], -reach_x), reach_x), min(max(noise[n, 1], -reach_y), reach_y)
        window[n] = k = n % len(states)
        moved[n, 0], moved[n, 1] = states[k, 0] + x, states[k, 1] + y
        moved[n, 2], moved[n, 3] = states[k, 2], states[k, 3]
    return moved, window
