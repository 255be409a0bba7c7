"""Stages that go wrong on purpose."""

import os

from haartrack.values import Frame, PerTarget, State, Track


class Fragile:
    """Passes tracks on, but its process dies on a video with three targets."""

    def step(self, frame: Frame, tracks: PerTarget[Track]) -> PerTarget[Track]:
        if len(tracks) == 3 and frame.step == 5:
            os._exit(1)
        return tracks


class Doubtful:
    """Passes tracks on, but calls a target lost when its box is dark."""

    def step(self, tracks: PerTarget[Track]) -> PerTarget[Track]:
        return {
            target: track if track.score > 0.2 else Track(None, track.score, State.LOST)
            for target, track in tracks.items()
        }
