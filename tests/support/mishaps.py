"""Stages that go wrong on purpose."""

import os

from haartrack.values import Frame, PerTarget, Track


class Fragile:
    """Passes tracks on, but its process dies on a video with three targets."""

    def step(self, frame: Frame, tracks: PerTarget[Track]) -> PerTarget[Track]:
        if len(tracks) == 3 and frame.step == 5:
            os._exit(1)
        return tracks
