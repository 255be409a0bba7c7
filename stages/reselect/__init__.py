"""The feature reselection stage."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from haartrack.stage import NO_DELAY, DelayLimits
from haartrack.stages.common.values import Belief, Integrals, LatticeModel, Looks, Palette
from haartrack.stages.reselect.learner import Learner, ReselectionParams
from haartrack.values import PerTarget, Track


class Learnt(NamedTuple):
    models: PerTarget[LatticeModel]
    looks: PerTarget[Looks]
    palettes: PerTarget[Palette]


@dataclass
class Reselection:
    """Learn what each target looks like, and reselect its features against background and threats."""

    delay_limits: ClassVar[DelayLimits] = dict.fromkeys(("integrals", "beliefs", "tracks"), NO_DELAY)

    params: ReselectionParams
    _learners: PerTarget[Learner] = field(default_factory=dict)

    def step(
        self, integrals: PerTarget[Integrals], beliefs: PerTarget[Belief], tracks: PerTarget[Track]
    ) -> Learnt:
        self._learners = {
            target: Learner(belief, self.params) if belief.given else self._learners[target]
            for target, belief in beliefs.items()
        }
        learnt = Learnt({}, {}, {})
        for target, learner in self._learners.items():
            belief, track = beliefs[target], tracks.get(target)
            # The tracks may come from a user's own stage, which can disagree with assessment.
            if belief.given or belief.restored or (belief.box and track and track.box):
                lesson = learner.learn(belief, track.mask if track else None, integrals[target])
            else:
                lesson = learner.while_lost()
            learnt.models[target], learnt.looks[target], learnt.palettes[target] = lesson
        return learnt
