"""Follow what resembles the target as tracks of their own, so that none of it is taken for the target.

Each track is a constant-velocity filter in the scene's coordinates: the camera's motion is added to all.
"""

import math
from dataclasses import dataclass

import numpy as np

from haartrack.stages.assess.candidates import Candidate
from haartrack.stages.assess.logistic import sigmoid
from haartrack.stages.assess.params import LookAlikeParams
from haartrack.stages.common.values import Pose
from haartrack.values import Box, Floats

_MOST = 8  # tracks for one target
_SAME_OBJECT = 0.4  # the distance, in sides, within which a look-alike is another target
_STALE = 25  # frames unseen, after which a track's velocity means nothing
_FORGOTTEN = 200  # frames unseen, after which a track ends
_MISSES = 4  # frames in plain view without being found, after which a track ends
_GATE_GROWTH, _WIDEST_GATE = 0.02, 1.3  # in target sides: for each frame unseen, and at most
_FAR = 1.2  # widths or heights from the target's prediction, beyond which it needs the better claim
_OVERLAPPING_GAIN = 0.3  # two overlapping objects shift each other's peaks, so those correct a track less
_ALIKE = 0.7  # a score of this share of another may be of the same object
_INCUMBENT = 0.5  # log odds for the target, all else being equal, while it is tracked
_KNOWN_PLACE = 1.0  # log odds for a look-alike that is where it was, while the target is lost


@dataclass(slots=True)
class Trajectory:
    x: float
    y: float
    score: float = 0.0  # its usual one
    vx: float = 0.0
    vy: float = 0.0
    hits: int = 1
    unseen: int = 0  # frames
    misses: float = 0.0
    error: float = 0.15  # its usual distance from its prediction, in target sides
    found: Candidate | None = None  # in this frame

    def predict(self, camera: tuple[float, float]) -> None:
        moving = self.unseen < _STALE
        self.x, self.y = self.x + moving * self.vx + camera[0], self.y + moving * self.vy + camera[1]
        self.unseen, self.found = self.unseen + 1, None

    def distance(self, pose: Pose) -> float:
        """In sides of that pose."""
        return math.hypot(pose.cx - self.x, pose.cy - self.y) / math.sqrt(pose.w * pose.h)

    def log_likelihood(self, pose: Pose) -> float:
        """Of a place, by Student's t distribution in two dimensions, since real motion has long tails."""
        spread = (self.error + 0.02) * (1 + 0.15 * min(self.unseen - 1, _STALE))
        return -2 * math.log(spread) - 2 * math.log1p((self.distance(pose) / spread) ** 2 / 2)

    def correct(self, pose: Pose, gain: float, velocity_rate: float) -> None:
        self.hits += 1
        if self.unseen == 1 and gain == 1:
            self.error += max(0.1, 1 / self.hits) * (self.distance(pose) - self.error)
        dx, dy = gain * (pose.cx - self.x), gain * (pose.cy - self.y)
        if velocity_rate:
            rate = max(velocity_rate, 1 / (self.hits - 1)) / (
                self.unseen if self.unseen < 3 else 2 * self.unseen
            )
            self.vx, self.vy = self.vx + rate * dx, self.vy + rate * dy
        self.x, self.y, self.unseen, self.misses = self.x + dx, self.y + dy, 0, 0.0


class LookAlikes:
    """For each frame: `assign` the candidates, then `update`."""

    def __init__(self, params: LookAlikeParams, pose: Pose) -> None:
        self.target = Trajectory(pose.cx, pose.cy)
        self.tracks: list[Trajectory] = []
        self.doubt = 0.0  # the probability that the target's best candidate is really a look-alike
        self._params = params
        self._camera = 0.0, 0.0

    @property
    def boxes(self) -> tuple[Box, ...]:
        """Of the look-alikes that were found in this frame."""
        return tuple(track.found.box for track in self.tracks if track.found)

    def assign(self, candidates: list[Candidate], usual_score: float, lost: bool) -> list[Candidate]:
        """Give each look-alike its candidate. Returns the others, in order."""
        self.target.score, self.doubt = usual_score, 0.0
        for trajectory in self.target, *self.tracks:
            trajectory.predict(self._camera)
        if not self.tracks:
            return candidates
        free: list[Candidate] = []
        for candidate in candidates:
            track = self._track_at(candidate.pose)
            contested = not free and (lost or candidate.window == 0)
            if track is None or (contested and self._target_wins(candidate, track, lost)):
                free.append(candidate)
            else:
                track.found = track.found or candidate
        return free

    def is_at(self, pose: Pose) -> bool:
        """Whether a close look-alike is known to be there."""
        track = self._track_at(pose)
        return track is not None and self._is_alike(track)

    def touches_target(self, size: Pose) -> bool:
        alike = (track for track in self.tracks if track.hits > 2 and self._is_alike(track))
        return any(self._is_near(track, size, 1.5) for track in alike)

    def hides_target(self, size: Pose) -> bool:
        """Whether the target's predicted place is under a look-alike that was just seen."""
        return self.target.unseen < self._params.coast and any(
            track.found and self._is_steady(track) and self._is_near(track, size, 0.85)
            for track in self.tracks
        )

    def update(self, size: Pose, found: bool, camera: tuple[float, float] | None) -> None:
        """If the target was `found`, it is at `size`. `camera` is the scene's motion, if known."""
        self._follow_camera(camera)
        target, rate = self.target, self._params.velocity_rate
        overlapped = False
        for track in self.tracks:
            near = self._is_near(track, size, 1.0)
            overlapped |= near and self._is_steady(track)
            if track.found:
                self._correct(track, track.found, near, found)
            elif found and self._is_near(track, size, 1.3):
                track.misses += 0.15 if near else 1  # the target may be covering it
        if found and target.unseen > _STALE:
            self.restart(size)
        elif found:
            target.correct(size, _OVERLAPPING_GAIN if overlapped else 1.0, rate)
        self.tracks = [
            track
            for track in self.tracks
            if track.misses < _MISSES and track.unseen < _FORGOTTEN and track.score > target.score / 2
        ]

    def forget_at(self, centres: Floats, size: Pose) -> None:
        """End the tracks at these centres, which are other targets'."""
        reach = _SAME_OBJECT * math.sqrt(size.w * size.h)
        self.tracks = [it for it in self.tracks if (np.hypot(*(centres - (it.x, it.y)).T) > reach).all()]

    def start_tracks(self, others: list[Candidate], pose: Pose) -> None:
        """Call this only while the target is surely at `pose`, or it could become its own look-alike."""
        for other in others:
            apart = abs(other.pose.cx - pose.cx) > 0.8 * pose.w or abs(other.pose.cy - pose.cy) > 0.8 * pose.h
            if (
                apart
                and other.score > self._params.start * self.target.score
                and not self._track_at(other.pose)
            ):
                self.tracks.append(Trajectory(other.pose.cx, other.pose.cy, other.score))
        if len(self.tracks) > _MOST:
            self.tracks.sort(key=lambda track: 0.002 * track.unseen - track.score)
            del self.tracks[_MOST:]

    def restart(self, pose: Pose) -> None:
        self.target = Trajectory(pose.cx, pose.cy, self.target.score)

    def _track_at(self, pose: Pose) -> Trajectory | None:
        track = min(self.tracks, key=lambda track: track.distance(pose), default=None)
        if track and track.distance(pose) < min(
            self._params.gate + _GATE_GROWTH * track.unseen, _WIDEST_GATE
        ):
            return track
        return None

    def _target_wins(self, candidate: Candidate, track: Trajectory, lost: bool) -> bool:
        """Weigh the score and the motion of both. An erratic target keeps a candidate that is near it."""
        target, pose = self.target, candidate.pose
        midway, gap = (
            (target.score + track.score) / 2,
            (target.score - track.score) / max(target.score, 0.1) ** 2,
        )
        log_odds = self._params.appearance * gap * (candidate.score - midway)
        log_odds += (
            -_KNOWN_PLACE if lost else _INCUMBENT + target.log_likelihood(pose) - track.log_likelihood(pose)
        )
        far = math.hypot((pose.cx - target.x) / pose.w, (pose.cy - target.y) / pose.h) > _FAR
        if log_odds < 0 and (lost or far or self._is_steady(track)):
            return False
        self.doubt = sigmoid(-max(log_odds, 0.0))
        return True

    def _is_alike(self, track: Trajectory) -> bool:
        return track.score > _ALIKE * self.target.score

    def _is_steady(self, track: Trajectory) -> bool:
        """Whether motion, and not appearance, is the way to tell this look-alike from the target."""
        target = self.target
        known = track.hits > 2 and target.hits > 10
        return known and target.error < self._params.steady and self._is_alike(track)

    def _is_near(self, track: Trajectory, size: Pose, sides: float) -> bool:
        return abs(track.x - self.target.x) < sides * size.w and abs(track.y - self.target.y) < sides * size.h

    def _correct(self, track: Trajectory, seen: Candidate, near: bool, target_found: bool) -> None:
        searching = self.target.unseen > _STALE
        if near and not target_found and self.target.unseen <= 3 and not self._is_steady(track):
            return  # what it sees may be the target that was just lost
        if seen.score < (0.45 if near and not searching else _ALIKE) * track.score:
            return
        if searching or seen.window > 0:  # a search window may show only part of it, and at another scale
            track.correct(seen.pose, 0.7 * min(seen.score / track.score, 1.0) ** 2, 0.0)
        else:
            track.correct(
                seen.pose, _OVERLAPPING_GAIN if near and track.hits > 2 else 1.0, self._params.velocity_rate
            )
        if target_found and not near:
            track.score += 0.3 * (seen.score - track.score)

    def _follow_camera(self, measured: tuple[float, float] | None) -> None:
        """The predictions took the camera to move on as it did."""
        x, y = self._camera
        self._camera = measured or (0.8 * x, 0.8 * y)
        for trajectory in (self.target, *self.tracks) if measured else ():
            trajectory.x += self._camera[0] - x
            trajectory.y += self._camera[1] - y
