"""The values that every particle filter passes between its stages."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from haartrack.values.arrays import Bytes, Doubles, Floats, Ints, PerTarget
from haartrack.values.box import Box

NO_WINDOW = -1
_ENDLESS = Box(-1e9, -1e9, 2e9, 2e9)


@dataclass(frozen=True, slots=True)
class Windows:
    """The parts of the frame to search for one target, resampled to one size."""

    pixels: Bytes  # (K, H, W, 3) BGR, or (K, H, W) grey; window 0 is where the target is expected
    affines: Doubles  # (K, 2, 3), from window to frame coordinates
    step: int
    given: Box | None = None  # the user's box, if one came at this step: every stage starts afresh from it
    frame: Box = _ENDLESS  # the frame's extent, for a stage that must know where the picture ends
    long_term: int = NO_WINDOW  # the window, if any, to search for what the target first looked like


@dataclass(frozen=True, slots=True)
class Particles:
    """N hypotheses of one target's box."""

    boxes: Floats  # (N, 4): centre x, centre y, width, height in frame pixels, sides along the window's axes
    window: Ints  # (N,): the window that each is scored in


class Proposal(NamedTuple):
    """The two outputs of a particle stage."""

    particles: PerTarget[Particles]
    windows: PerTarget[Windows]


@dataclass(frozen=True, slots=True)
class Scores:
    """How much each particle looks like the target."""

    values: Floats  # (N,): about 0 on background and 1 on the target


@dataclass(frozen=True, slots=True)
class Model(ABC):
    """A target's selected features. Each method has its own subclass."""

    @abstractmethod
    def supports(self) -> Floats:
        """(M, 5), for display: each feature's x, y, w, h as shares of the box, and its strength, 0 to 1."""
