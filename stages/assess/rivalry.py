"""Keep two targets from settling on one object."""

from haartrack.stages.assess.follower import Follower, Inputs
from haartrack.values import Box, PerTarget
from haartrack.values.appearance import Belief

_TAKEN = 0.5  # the overlap at which two targets would be on one object
_TOGETHER = 0.35


def introduce(target: int, followers: PerTarget[Follower]) -> None:
    """Boxes that the user puts on one object, such as a face and a head, may stay together."""
    new, box = followers[target], followers[target].pose.box
    for other, earlier in followers.items():
        earlier.companions.discard(target)
        if not earlier.judge.lost_for and box.overlap(earlier.pose.box) > _TOGETHER:
            earlier.companions.add(target)
            new.companions.add(other)


def share_out(followers: PerTarget[Follower], inputs: PerTarget[Inputs]) -> PerTarget[Belief]:
    """Let the targets choose in order of their evidence, those that were lost last."""
    turns = []
    for target, step in inputs.items():
        follower = followers[target]
        candidates = follower.candidates(step)
        finding = follower.examine(candidates[0], candidates, step)
        turns.append((follower.judge.lost_for > 0, -finding.log_odds, target, candidates, finding))

    beliefs: PerTarget[Belief] = {}
    for _, _, target, candidates, finding in sorted(turns):
        follower, step = followers[target], inputs[target]
        taken = [it.box for other, it in beliefs.items() if it.box and other not in follower.companions]
        free = next((each for each in candidates if not _clashes(each.box, taken)), None)
        if free and free is not finding.candidate:
            finding = follower.examine(free, candidates, step)
        beliefs[target] = follower.conclude(finding, step, free is not None)
    return beliefs


def _clashes(box: Box, taken: list[Box]) -> bool:
    # The first test only spares most pairs the second.
    return any(abs(box.x - other.x) < box.w and box.overlap(other) > _TAKEN for other in taken)
