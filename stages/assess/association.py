"""Data association between targets: keep two of them from settling on one object."""

from functools import partial

import numpy as np

from haartrack.stages.assess.candidates import Inputs
from haartrack.stages.assess.target import TargetTracker
from haartrack.stages.common.values import Belief
from haartrack.values import NO_WINDOW, Box, PerTarget

_TAKEN = 0.5  # the overlap at which two targets would be on one object
_INSIDE = 0.75  # the share of a box under another from which it is inside that one
_TOUCHING = 0.05  # the share of a box under another
_BEHIND = 60  # frames for which a lost target may yet come out from behind the one that hid it


def note_companions(target: int, trackers: PerTarget[TargetTracker]) -> None:
    """Boxes that the user puts on one object, such as a face and a head, may stay together."""
    new, box = trackers[target], trackers[target].pose.box
    for other, earlier in trackers.items():
        earlier.companions.discard(target)
        if not earlier.presence.lost_for and box.mostly_shares(earlier.pose.box):
            earlier.companions.add(target)
            new.companions.add(other)


def associate(trackers: PerTarget[TargetTracker], inputs: PerTarget[Inputs]) -> PerTarget[Belief]:
    """A greedy assignment: targets choose by their evidence, lost ones after the rest, re-detections last."""
    crowded = _crowded(trackers) if len(trackers) > 1 else set()
    turns = []
    for target, step in inputs.items():
        tracker = trackers[target]
        candidates = tracker.candidates(step)
        finding = tracker.examine(candidates[0], candidates, step, target in crowded) if candidates else None
        evidence = finding.log_odds if finding else -np.inf
        turns.append((tracker.presence.lost_for > 0, -evidence, target, candidates, finding))

    beliefs: PerTarget[Belief] = {}
    for _, _, target, candidates, finding in sorted(turns):
        tracker, step = trackers[target], inputs[target]
        free = next((each for each in candidates if _is_free(beliefs, tracker, each.box)), None)
        if finding and free is not finding.candidate:
            finding = free and tracker.examine(free, candidates, step, target in crowded)
        beliefs[target] = tracker.conclude(finding, step, target in crowded)

    if len(beliefs) > 1:
        _forget_tracks_of_targets(trackers, beliefs)
    for target, step in inputs.items():
        if step.integrals.long_term != NO_WINDOW:
            tracker, own = trackers[target], beliefs.pop(target)
            beliefs[target] = tracker.redetect(own, step, partial(_is_free, beliefs, tracker))
    return beliefs


def _forget_tracks_of_targets(trackers: PerTarget[TargetTracker], beliefs: PerTarget[Belief]) -> None:
    """Another target has its own tracker. A second track of it could pass to the target that it hides."""
    seen = {target: it.box.centre for target, it in beliefs.items() if it.box and not it.coasting}
    targets, centres = np.array(list(seen)), np.array(list(seen.values()), np.float32).reshape(-1, 2)
    for target in beliefs:
        if (tracker := trackers[target]).look_alikes.tracks:
            tracker.look_alikes.forget_at(centres[targets != target], tracker.pose)


def _crowded(trackers: PerTarget[TargetTracker]) -> set[int]:
    """The targets whose last box another's touches."""
    targets = [target for target, tracker in trackers.items() if tracker.presence.lost_for < _BEHIND]
    x, y, w, h = np.array([trackers[target].pose.box for target in targets]).reshape(-1, 4).T
    across = np.minimum.outer(x + w, x + w) - np.maximum.outer(x, x)
    down = np.minimum.outer(y + h, y + h) - np.maximum.outer(y, y)
    touching = (across > 0) & (across * down > _TOUCHING * w * h)
    return {
        targets[mine]
        for other, mine in np.argwhere(touching).tolist()
        if other != mine and targets[other] not in trackers[targets[mine]].companions
    }


def _is_free(beliefs: PerTarget[Belief], tracker: TargetTracker, box: Box) -> bool:
    """Whether no other target has taken a box. One that is only predicted, behind an object, takes nothing.

    A lost target is also refused a box inside another's, which would be a part of that other one.
    """
    lost = tracker.presence.lost_for > 0
    return not any(
        box.overlap(it.box) > _TAKEN or (lost and box.shared_area(it.box) > _INSIDE * box.area)
        for other, it in beliefs.items()
        if it.box and not it.coasting and other not in tracker.companions
    )
