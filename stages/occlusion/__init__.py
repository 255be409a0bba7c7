"""The LNMF occlusion stage."""

from dataclasses import dataclass, field

from haartrack.stages.occlusion.parts import Parts
from haartrack.values import PerTarget, State, Track, Windows
from haartrack.values.appearance import Belief


@dataclass(frozen=True)
class OcclusionParams:
    mask: bool = True  # false never reports `occluded`, and lets the model learn from every cell


@dataclass
class OcclusionMask:
    """Mark the hidden part of each target that was found, and make the final tracks."""

    params: OcclusionParams
    _parts: PerTarget[Parts] = field(default_factory=dict)

    def step(self, windows: PerTarget[Windows], beliefs: PerTarget[Belief]) -> PerTarget[Track]:
        self._parts = {
            target: Parts(belief.view) if windows[target].given else self._parts[target]
            for target, belief in beliefs.items()
        }
        return {
            target: self._track(target, belief, bool(windows[target].given))
            for target, belief in beliefs.items()
        }

    def _track(self, target: int, belief: Belief, given: bool) -> Track:
        if belief.box is None:
            return Track(None, belief.confidence, State.LOST)
        parts = self._parts[target]
        mask = parts.mask(belief.view, belief.trust) if self.params.mask and not given else parts.clear
        state = State.OCCLUDED if mask.any() else State.TRACKED
        return Track(belief.box, belief.confidence, state, mask, belief.threats)
