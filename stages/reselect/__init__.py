"""The feature reselection stage."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from haartrack.stage import NO_DELAY, DelayLimits
from haartrack.stages.common.values import Belief, Integrals, LatticeModel, Palette, Templates
from haartrack.stages.reselect.learner import Learner
from haartrack.stages.reselect.params import ReselectionParams
from haartrack.values import PerTarget, Track


class Learnt(NamedTuple):
    models: PerTarget[LatticeModel]
    templates: PerTarget[Templates]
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
            seen = belief.box and not belief.coasting and track and track.box
            if belief.given or belief.redetected or seen:
                appearance = learner.learn(belief, track.mask if track else None, integrals[target])
            else:
                appearance = learner.while_lost()
            learnt.models[target], learnt.templates[target], learnt.palettes[target] = appearance
        return learnt
