"""The cluster and threat assessment stage."""

from dataclasses import dataclass, field

from haartrack.stages.assess.candidates import Inputs
from haartrack.stages.assess.follower import Follower
from haartrack.stages.assess.rivalry import introduce, share_out
from haartrack.values import Particles, PerTarget, Scores, Windows
from haartrack.values.appearance import Belief, Integrals, LatticeModel, Looks


@dataclass(frozen=True)
class AssessmentParams:
    threats: bool = True  # follow look-alikes, and reselect features against them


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
        looks: PerTarget[Looks],
    ) -> PerTarget[Belief]:
        self._followers = followers = {key: kept for key, kept in self._followers.items() if key in windows}
        beliefs, inputs = {}, {}
        for target, cut in windows.items():
            sums = integrals[target]
            if cut.given:
                followers[target] = Follower(cut.given, self.params.threats)
                introduce(target, followers)
                beliefs[target] = followers[target].start(cut.given, sums)
            else:
                inputs[target] = Inputs(
                    cut.frame, sums, particles[target], scores[target], models[target], looks[target]
                )
        beliefs |= share_out(followers, inputs)
        return {target: beliefs[target] for target in windows}
