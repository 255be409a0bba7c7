"""Background assessment (section 4.1): cluster the particles, find the target and name the threats."""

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
_NONE = np.empty(0, np.int32)


@dataclass(frozen=True)
class AssessmentParams:
    threat_margin: Share = 0.17  # T of eq. 5; higher reselects more often
    # These two are in units of √(w·h) of the target's box.
    separation: Annotated[float, Meta(gt=0)] = 0.3  # the least distance between two clusters' best particles
    gate: Annotated[float, Meta(gt=0)] = 0.5  # how far from its predicted place the target may be
    peak_depth: Share = 0.15  # particles further below the best score than this share do not place the box
    threat_floor: Share = 0.7  # a threat's examples score at least this share of its best
    velocity_rate: Share = 0.1  # higher turns sooner, but is noisier
    size_rate: Share = 0.5  # likewise for the box's size; 0 fixes it


class Assessed(NamedTuple):
    beliefs: PerTarget[Belief]
    tracks: PerTarget[Track]


@dataclass
class Assessment:
    """The target is the best cluster with reasonable dynamics; the others are background.

    A background cluster is a threat if Δw_c = |w(cp⁺) − w(cp_c)| is below T (eq. 5).
    """

    delay_limits: ClassVar[DelayLimits] = dict.fromkeys(("particles", "scores", "windows"), NO_DELAY)

    params: AssessmentParams
    last: PerTarget[Belief] = field(default_factory=dict, init=False)

    def step(
        self, particles: PerTarget[Particles], scores: PerTarget[Scores], windows: PerTarget[Windows]
    ) -> Assessed:
        assessed = Assessed({}, {})
        for target, cloud in particles.items():
            if (box := windows[target].given) is None:
                belief, track = self._assess(cloud.boxes, scores[target].values, self.last[target])
            else:
                belief, track = _start(cloud.boxes, box), Track(box, 1.0, State.TRACKED)
            assessed.beliefs[target], assessed.tracks[target] = belief, track
        self.last = assessed.beliefs
        return assessed

    def _assess(self, boxes: Floats, weights: Floats, last: Belief) -> tuple[Belief, Track]:
        params, unit = self.params, math.sqrt(last.box.area)
        if boxes.shape != (len(weights), 4) or not len(weights):
            raise ValueError("it needs particles, and one score for each")
        leaders, cluster = clusters(boxes, weights, params.separation * unit)
        peaks, heights = boxes.take(leaders, axis=0).tolist(), weights.take(leaders).tolist()
        (x, y), (across, down) = last.box.centre, last.velocity
        distances = [math.dist(peak[:2], (x + across, y + down)) for peak in peaks]
        gate = max(params.gate * unit, min(distances))
        chosen = next(c for c, distance in enumerate(distances) if distance <= gate)
        best = heights[chosen]
        threats = [c for c, w in enumerate(heights) if c != chosen and abs(best - w) < params.threat_margin]

        new_x, new_y, width = _summit(boxes, weights, cluster, chosen, best * (1 - params.peak_depth) - 1e-6)
        growth = (width / last.box.w) ** params.size_rate
        box = Box.around(new_x, new_y, last.box.w * growth, last.box.h * growth)
        across += params.velocity_rate * (new_x - x - across)
        down += params.velocity_rate * (new_y - y - down)

        track = Track(
            box, min(best, 1.0), State.TRACKED, threats=tuple(Box.around(*peaks[c]) for c in threats)
        )
        # A cluster also holds plain background, which would hide what sets its peak apart from the target.
        on_peaks = [
            np.flatnonzero((cluster == c) & (weights >= heights[c] * params.threat_floor)) for c in threats
        ]
        threatening = np.concatenate([_NONE, *on_peaks], dtype=np.int32)
        return Belief(box, (across, down), cluster, chosen, threatening), track


@kernel
def clusters(boxes: Floats2, weights: Floats1, separation: float) -> tuple[Ints, Ints]:
    """One round of K-means: each cluster's seed, heaviest first, and the cluster of each particle.

    A seed is the heaviest particle that is at least `separation` from every earlier seed.
    """
    leaders = np.zeros(MAX_CLUSTERS, np.int32)
    cluster = np.zeros(len(weights), np.int32)
    nearest = np.full(len(weights), np.inf, np.float32)  # squared distance to a seed
    xs, ys, apart = boxes[:, 0].copy(), boxes[:, 1].copy(), np.float32(separation**2)
    for count in range(MAX_CLUSTERS):
        seed, heaviest = -1, np.float32(-np.inf)
        for n in range(len(weights)):
            if (weights[n] > heaviest) & (nearest[n] >= apart):
                seed, heaviest = n, weights[n]
        if seed < 0:
            return leaders[:count], cluster
        leaders[count] = seed
        x, y = xs[seed], ys[seed]
        for n in range(len(weights)):
            distance = (xs[n] - x) * (xs[n] - x) + (ys[n] - y) * (ys[n] - y)
            cluster[n] = count if distance < nearest[n] else cluster[n]
            nearest[n] = min(distance, nearest[n])
    return leaders, cluster


@kernel
def _summit(
    boxes: Floats2, weights: Floats1, cluster: Ints1, chosen: int, floor: float
) -> tuple[float, float, float]:
    """The mean centre and width of a cluster, each particle counting by how far it scores above `floor`."""
    x = y = width = mass = 0.0
    for n in range(len(weights)):
        if weights[n] > floor and cluster[n] == chosen:
            height = weights[n] - floor
            x, y, width = x + height * boxes[n, 0], y + height * boxes[n, 1], width + height * boxes[n, 2]
            mass += height
    return x / mass, y / mass, width / mass


def _start(boxes: Floats, box: Box) -> Belief:
    """At a given box, the background is every particle that is further off than the object observations."""
    shifts = np.abs(boxes[:, :2] - box.centre) / box[2:] * SIDE
    return Belief(box, (0.0, 0.0), (shifts.max(axis=1) > MAX_JITTER).astype(np.int32), 0, _NONE)
