"""The values particular to the default pipeline.

A target has two looks. The recent one follows change, and so can follow a mistake. The lasting one learns
only from frames that resemble it. An array that holds both has them on its first axis.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from haartrack.graph.plan import MAX_DELAY
from haartrack.stage import DelayLimit
from haartrack.values import NO_SCOUT, Box, Doubles, Floats, Model, Shorts

LEARNT = DelayLimit(MAX_DELAY, "a model, its looks and its palette only work together", matched=True)
"""The delay limit of the inputs that come from reselection."""

RECENT, LASTING = 0, 1
MARGIN = 1.2
"""A target's features lie on a lattice this many times its size, so that they see its outline."""


class Pose(NamedTuple):
    """A box that may be turned: its centre, its sides, and its clockwise angle in radians."""

    cx: float
    cy: float
    w: float
    h: float
    angle: float = 0.0

    @property
    def box(self) -> Box:
        """The upright box round the inscribed ellipse, since few targets fill their corners."""
        cx, cy, w, h, angle = self
        cos, sin = math.cos(angle), math.sin(angle)
        across, down = math.hypot(w * cos, h * sin), math.hypot(w * sin, h * cos)
        return Box.around(cx, cy, across, down)


@dataclass(frozen=True, slots=True)
class Integrals:
    """The integral images of one target's windows."""

    sums: Floats  # (K, bins + 1, bins + 1, channels)
    shades: Shorts  # (K, bins, bins): each bin's colour and texture, for counting in histograms
    affines: Doubles  # (K, 2, 3), from bins to frame coordinates
    scout: int = NO_SCOUT  # as in `Windows`


class Leads(NamedTuple):
    """Where to look for a target, besides where it is expected."""

    recent: Pose | None = None  # while it is lost, a place that is worth a second look
    lasting: Pose | None = None  # the same for the scout, which seeks its lasting look
    doubtful: bool = False  # it has not resembled its lasting look for a while


@dataclass(frozen=True, slots=True)
class Belief:
    """What assessment concluded about one target."""

    pose: Pose  # while lost, the last one that was found
    box: Box | None  # the part of the pose that is in the frame; None while lost
    confidence: float  # the probability that the box overlaps the target by half or more
    trust: float  # 0 to about 1: how fast to learn from this frame
    familiarity: float  # 0 to 1: how far the lasting look may learn from it
    window: int  # the window that the best candidate lies in
    place: tuple[float, float]  # its centre there, in bins
    view: Floats  # its channels, every half cell: (2 rows + 1, 2 columns + 1, channels)
    colours: Floats  # (2, colour bins): the histograms inside it and around it
    threats: tuple[Box, ...] = ()  # look-alikes, the worst first
    threat_cells: Floats | None = None  # the worst one's channels: (rows, columns, channels)
    leads: Leads = Leads()  # noqa: RUF009 (a tuple)
    given: bool = False  # the user gave this box: later stages start afresh from it
    restored: bool = False  # the scout found this box: later stages go back to the lasting look


@dataclass(frozen=True, slots=True)
class Palette:
    """For each look and colour bin, the probability that a pixel belongs to the target."""

    chances: Floats  # (2, colour bins)


@dataclass(frozen=True, slots=True)
class Looks:
    """What a candidate is compared with."""

    templates: Floats  # for each look, the mean `Belief.view`
    histograms: Floats  # (2, colour bins): for each look, the mean histogram inside the target
    hidden: float  # the share of the target that was masked of late


@dataclass(frozen=True, slots=True)
class LatticeModel(Model):
    """Weighted rectangle features on a lattice of cells, one for each cell and channel."""

    corners: Floats  # (2, rows + 1, columns + 1, channels): each look's weights, folded onto the corners

    def supports(self) -> Floats:
        weights = self.corners[RECENT].cumsum(axis=0).cumsum(axis=1)[:-1, :-1]  # undoes the folding
        strength = np.abs(weights[..., :-1]).sum(axis=2)
        rows, columns = strength.shape
        down, across = np.nonzero(strength > 1e-4 * strength.max())
        sides = np.broadcast_to((MARGIN / columns, MARGIN / rows), (len(down), 2))
        corner = np.column_stack((across, down)) * sides - (MARGIN - 1) / 2
        shares = strength[down, across] / strength.max(initial=1e-12)
        return np.column_stack((corner, sides, shares)).astype(np.float32)
