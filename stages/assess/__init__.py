"""The cluster and threat assessment stage."""

from dataclasses import dataclass, field

from haartrack.stages.assess.follower import Follower, Inputs
from haartrack.values import Box, Particles, PerTarget, Scores, Track, Windows
from haartrack.values.appearance import Belief, Integrals, LatticeModel

_TAKEN = 0.5  # the overlap at which two targets would be on one object
_TOGETHER = 0.35


@dataclass(frozen=True)
class AssessmentParams:
    threats: bool = True  # follow look-alikes, and keep two targets off one object


_TOGETHER = 0.35


@dataclass
class Assessment:
    """Cluster each target's particles, pick the target, name its threats, and say whether it is there."""

    params: AssessmentParams
    _followers: PerTarget[Follower] = field(default_factory=dict)

    def step(
        self,
        windows: PerTarget[Windows],
        particles: PerTarget[Particles],
        scores: PerTarget[Scores],
        integrals: PerTarget[Integrals],
        models: PerTarget[LatticeModel],
        tracks: PerTarget[Track],
    ) -> PerTarget[Belief]:
        self._followers = {
            target: follower for target, follower in self._followers.items() if target in windows
        }
        beliefs, inputs = {}, {}
        for target, cut in windows.items():
            if cut.given:
                beliefs[target] = self._start(target, cut.given).start(cut, integrals[target])
            else:
                hidden = tracks[target].hidden
                inputs[target] = Inputs(
                    cut, integrals[target], particles[target], scores[target], models[target], hidden
                )
        beliefs |= self._share_out(inputs)
        return {target: beliefs[target] for target in windows}

    def _start(self, target: int, box: Box) -> Follower:
        """Boxes that the user puts on one object, such as a face and a head, may stay together."""
        follower = Follower(box, self.params.threats)
        for other, earlier in self._followers.items():
            earlier.companions.discard(target)
            if not earlier.judge.lost_for and box.overlap(earlier.pose.box) > _TOGETHER:
                earlier.companions.add(target)
                follower.companions.add(other)
        self._followers[target] = follower
        return follower

    def _share_out(self, inputs: PerTarget[Inputs]) -> PerTarget[Belief]:
        """Let targets choose in order of their evidence, so that no two settle on one object."""
        followers = self._followers
        candidates = {target: followers[target].candidates(each) for target, each in inputs.items()}
        findings = {
            target: followers[target].examine(found[0], found, inputs[target])
            for target, found in candidates.items()
        }
        beliefs: PerTarget[Belief] = {}
        for target in sorted(
            inputs, key=lambda target: (followers[target].judge.lost_for > 0, -findings[target].log_odds)
        ):
            follower, finding = followers[target], findings[target]
            taken = [
                belief.box
                for other, belief in beliefs.items()
                if belief.box and other not in follower.companions
            ]
            free = next(
                (
                    each
                    for each in candidates[target]
                    if not (self.params.threats and _clashes(each.box, taken))
                ),
                None,
            )
            if free and free is not finding.candidate:
                finding = follower.examine(free, candidates[target], inputs[target])
            beliefs[target] = follower.conclude(finding, inputs[target], free is not None)
        return beliefs


def _clashes(box: Box, taken: list[Box]) -> bool:
    return any(abs(box.x - other.x) < box.w and box.overlap(other) > _TAKEN for other in taken)
