"""What comes out of a pipeline."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from haartrack.values.arrays import Bools
from haartrack.values.box import Box


class State(StrEnum):
    TRACKED = "tracked"
    OCCLUDED = "occluded"  # partly hidden, still located
    LOST = "lost"


@dataclass(frozen=True, slots=True)
class Track:
    """One target in one frame."""

    box: Box | None  # None exactly when lost
    score: float  # 0 to 1
    state: State
    mask: Bools | None = None  # a grid over the box, true where the target is hidden
    threats: tuple[Box, ...] = ()  # look-alikes nearby

    @property
    def hidden(self) -> float:
        """The share of the box that the mask covers."""
        return 0.0 if self.mask is None else int(np.count_nonzero(self.mask)) / self.mask.size
