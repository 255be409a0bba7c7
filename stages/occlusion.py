"""The LNMF occlusion stage."""

from haartrack.values import PerTarget, Windows, Track, State
from haartrack.values.appearance import Belief


class OcclusionMask:
    def step(self, windows: PerTarget[Windows], beliefs: PerTarget[Belief]) -> PerTarget[Track]:
        return {
            t: Track(
                b.pose.box if b.found else None,
                b.confidence,
                State.TRACKED if b.found else State.LOST,
                None,
                tuple(p.box for p in b.threats),
            )
            for t, b in beliefs.items()
        }
