"""The LNMF occlusion stage."""

from dataclasses import dataclass, field

from haartrack.stages.common.values import Belief
from haartrack.stages.occlusion.parts import Parts
from haartrack.values import PerTarget, State, Track


@dataclass(frozen=True)
class OcclusionParams:
    mask: bool = True  # false never reports `occluded`, and lets every feature score and learn


@dataclass
class OcclusionMask:
    """Mark the hidden part of each target that was found, and make the final tracks."""

    params: OcclusionParams
    _parts: PerTarget[Parts] = field(default_factory=dict)

    def step(self, beliefs: PerTarget[Belief]) -> PerTarget[Track]:
        self._parts = {
            target: Parts(belief.view) if _is_afresh(belief) else self._parts[target]
            for target, belief in beliefs.items()
        }
        return {target: self._track(belief, self._parts[target]) for target, belief in beliefs.items()}

    def _track(self, belief: Belief, parts: Parts) -> Track:
        if belief.box is None:
            return Track(None, belief.confidence, State.LOST, None, belief.threats)
        if belief.coasting:
            return Track(belief.box, belief.confidence, State.OCCLUDED, ~parts.clear(), belief.threats)
        masking = self.params.mask and not _is_afresh(belief)
        mask = parts.mask(belief.view, belief.trust, belief.intact) if masking else parts.clear()
        state = State.OCCLUDED if parts.covered else State.TRACKED
        return Track(belief.box, belief.confidence, state, mask, belief.threats)


def _is_afresh(belief: Belief) -> bool:
    """Whether what the parts have learnt no longer holds."""
    return belief.given or belief.redetected or belief.relit
