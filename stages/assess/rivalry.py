"""Keep two targets from settling on one object."""

from functools import partial

import numpy as np

from haartrack.stages.assess.candidates import Inputs, find_candidates
from haartrack.stages.assess.follower import Follower
from haartrack.stages.common.values import Belief
from haartrack.values import NO_SCOUT, Box, PerTarget

_TAKEN = 0.5  # the overlap at which two targets would be on one object
_TOUCHING = 0.05  # the share of a box under another
_BEHIND = 60  # frames for which a lost target may yet come out from behind the one that hid it


def introduce(target: int, followers: PerTarget[Follower]) -> None:
    """Boxes that the user puts on one object, such as a face and a head, may stay together."""
    new, box = followers[target], followers[target].pose.box
    for other, earlier in followers.items():
        earlier.companions.discard(target)
        if not earlier.judge.lost_for and box.mostly_shares(earlier.pose.box):
            earlier.companions.add(target)
            new.companions.add(other)


def share_out(followers: PerTarget[Follower], inputs: PerTarget[Inputs]) -> PerTarget[Belief]:
    """Let the targets choose in order of their evidence: those that were lost after the rest, scouts last."""
    turns = []
    for target, step in inputs.items():
        follower = followers[target]
        candidates = find_candidates(step, follower.lattice)
        finding = follower.examine(candidates[0], candidates, step)
        turns.append((follower.judge.lost_for > 0, -finding.log_odds, target, candidates, finding))

    beliefs: PerTarget[Belief] = {}
    crowded = _crowded(followers) if len(followers) > 1 else set()
    for _, _, target, candidates, finding in sorted(turns):
        follower, step = followers[target], inputs[target]
        free = next((each for each in candidates if _is_free(beliefs, follower, each.box)), None)
        if free and free is not finding.candidate:
            finding = follower.examine(free, candidates, step)
        beliefs[target] = follower.conclude(finding, step, free is not None, target in crowded)

    for target, step in inputs.items():
        if step.integrals.scout != NO_SCOUT:
            follower, own = followers[target], beliefs.pop(target)
            beliefs[target] = follower.reconsider(own, step, partial(_is_free, beliefs, follower))
    return beliefs


def _crowded(followers: PerTarget[Follower]) -> set[int]:
    """The targets whose last box another's touches."""
    targets = [target for target, follower in followers.items() if follower.judge.lost_for < _BEHIND]
    x, y, w, h = np.array([followers[target].pose.box for target in targets]).reshape(-1, 4).T
    across = np.minimum.outer(x + w, x + w) - np.maximum.outer(x, x)
    down = np.minimum.outer(y + h, y + h) - np.maximum.outer(y, y)
    touching = (across > 0) & (across * down > _TOUCHING * w * h)
    return {
        targets[mine]
        for other, mine in np.argwhere(touching).tolist()
        if other != mine and targets[other] not in followers[targets[mine]].companions
    }


def _is_free(beliefs: PerTarget[Belief], follower: Follower, box: Box) -> bool:
    return not any(
        it.box and box.overlap(it.box) > _TAKEN
        for other, it in beliefs.items()
        if other not in follower.companions
    )
