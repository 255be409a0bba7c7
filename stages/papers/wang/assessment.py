"""Background assessment (section 4.1): cluster the particles, and find the target and its threats.

A threat is the paper's word for a distractor: a background cluster that scores almost as well as the target.
"""

import math
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from msgspec import Meta

from haartrack.jit import Floats1, Floats2, Ints1, kernel
from haartrack.stage import NO_DELAY, DelayLimits
from haartrack.stages.papers.common import Share
from haartrack.stages.papers.common.haar import SIDE
from haartrack.stages.papers.wang.values import MAX_JITTER, Belief
from haartrack.values import Box, Floats, Ints, Particles, PerTarget, Scores, State, Track, Windows

MAX_CLUSTERS = 8
_NO_PARTICLES = np.empty(0, np.int32)


@dataclass(frozen=True)
class AssessmentParams:
    threat_margin: Share = 0.17  # T of eq. 5; higher reselects more often
    # `separation` and `gate` are in units of √(w·h) of the target's box.
    separation: Annotated[float, Meta(gt=0)] = 0.3  # the least distance between two clusters' best particles
    gate: Annotated[float, Meta(gt=0)] = 0.5  # how far from its predicted position the target may be
    peak_depth: Share = 0.15  # the box averages the particles that score within this fraction of the best
    threat_floor: Share = 0.7  # a threat's examples must score at least this fraction of its best
    velocity_rate: Share = 0.1  # smoothing of the velocity; higher follows turns sooner, but is noisier
    size_rate: Share = 0.5  # smoothing of the box's size; 0 keeps the size fixed


class Assessed(NamedTuple):
    beliefs: PerTarget[Belief]
    tracks: PerTarget[Track]


@dataclass
class Assessment:
    """The target is the best-scoring cluster near the predicted position. The other clusters are background.

    A background cluster is a threat if Δw_c = |w(cp⁺) − w(cp_c)| is below T (eq. 5).
    """

    delay_limits: ClassVar[DelayLimits] = dict.fromkeys(("particles", "scores", "windows"), NO_DELAY)

    params: AssessmentParams
    last: PerTarget[Belief] = field(default_factory=dict, init=False)

    def step(
        self, particles: PerTarget[Particles], scores: PerTarget[Scores], windows: PerTarget[Windows]
    ) -> Assessed:
        assessed = Assessed({}, {})
        for target, samples in particles.items():
            if (box := windows[target].given) is None:
                belief, track = self._assess(samples.boxes, scores[target].values, self.last[target])
            else:
                belief, track = _initial_belief(samples.boxes, box), Track(box, 1.0, State.TRACKED)
            assessed.beliefs[target], assessed.tracks[target] = belief, track
        self.last = assessed.beliefs
        return assessed

    def _assess(self, boxes: Floats, weights: Floats, last: Belief) -> tuple[Belief, Track]:
        params, unit = self.params, math.sqrt(last.box.area)
        if boxes.shape != (len(weights), 4) or not len(weights):
            raise ValueError("it needs particles, and one score for each")
        seeds, cluster = clusters(boxes, weights, params.separation * unit)
        peaks, peak_scores = boxes.take(seeds, axis=0).tolist(), weights.take(seeds).tolist()
        (x, y), (across, down) = last.box.centre, last.velocity
        distances = [math.dist(peak[:2], (x + across, y + down)) for peak in peaks]
        gate = max(params.gate * unit, min(distances))
        chosen = next(c for c, distance in enumerate(distances) if distance <= gate)
        best = peak_scores[chosen]
        threats = [
            c for c, w in enumerate(peak_scores) if c != chosen and abs(best - w) < params.threat_margin
        ]

        new_x, new_y, width = _weighted_mean(
            boxes, weights, cluster, chosen, best * (1 - params.peak_depth) - 1e-6
        )
        growth = (width / last.box.w) ** params.size_rate
        box = Box.around(new_x, new_y, last.box.w * growth, last.box.h * growth)
        across += params.velocity_rate * (new_x - x - across)
        down += params.velocity_rate * (new_y - y - down)

        track = Track(
            box, min(best, 1.0), State.TRACKED, threats=tuple(Box.around(*peaks[c]) for c in threats)
        )
        # Only the particles near a threat's peak become negative examples. The rest of its cluster is
        # ordinary background, which would dilute the features that tell the threat from the target.
        on_peaks = [
            np.flatnonzero((cluster == c) & (weights >= peak_scores[c] * params.threat_floor))
            for c in threats
        ]
        threatening = np.concatenate([_NO_PARTICLES, *on_peaks], dtype=np.int32)
        return Belief(box, (across, down), cluster, chosen, threatening), track


@kernel
def clusters(boxes: Floats2, weights: Floats1, separation: float) -> tuple[Ints, Ints]:
    """One round of K-means: each cluster's seed particle, best first, and the cluster of each particle.

    A seed is the highest-scoring particle that is at least `separation` from every earlier seed.
    """
    seeds = np.zeros(MAX_CLUSTERS, np.int32)
    cluster = np.zeros(len(weights), np.int32)
    nearest = np.full(len(weights), np.inf, np.float32)  # squared distance to a seed
    xs, ys, apart = boxes[:, 0].copy(), boxes[:, 1].copy(), np.float32(separation**2)
    for count in range(MAX_CLUSTERS):
        seed, highest = -1, np.float32(-np.inf)
        for n in range(len(weights)):
            if (weights[n] > highest) & (nearest[n] >= apart):
                seed, highest = n, weights[n]
        if seed < 0:
            return seeds[:count], cluster
        seeds[count] = seed
        x, y = xs[seed], ys[seed]
        for n in range(len(weights)):
            distance = (xs[n] - x) * (xs[n] - x) + (ys[n] - y) * (ys[n] - y)
            cluster[n] = count if distance < nearest[n] else cluster[n]
            nearest[n] = min(distance, nearest[n])
    return seeds, cluster


@kernel
def _weighted_mean(
    boxes: Floats2, weights: Floats1, cluster: Ints1, chosen: int, floor: float
) -> tuple[float, float, float]:
    """A cluster's mean centre and width, with each particle weighted by its score's excess over `floor`."""
    x = y = width = mass = 0.0
    for n in range(len(weights)):
        if weights[n] > floor and cluster[n] == chosen:
            excess = weights[n] - floor
            x, y, width = x + excess * boxes[n, 0], y + excess * boxes[n, 1], width + excess * boxes[n, 2]
            mass += excess
    return x / mass, y / mass, width / mass


def _initial_belief(boxes: Floats, box: Box) -> Belief:
    """The belief at a user's box. Particles further from it than MAX_JITTER count as background."""
    shifts = np.abs(boxes[:, :2] - box.centre) / box[2:] * SIDE
    return Belief(box, (0.0, 0.0), (shifts.max(axis=1) > MAX_JITTER).astype(np.int32), 0, _NO_PARTICLES)
