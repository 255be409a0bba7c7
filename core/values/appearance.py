"""The values particular to the default pipeline."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from haartrack.values.arrays import Doubles, Floats
from haartrack.values.box import Box
from haartrack.values.particles import Model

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
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        across, down = math.hypot(self.w * cos, self.h * sin), math.hypot(self.w * sin, self.h * cos)
        return Box.around(self.cx, self.cy, across, down)


@dataclass(frozen=True, slots=True)
class Integrals:
    """The integral images of one target's windows."""

    sums: Floats  # (K, bins + 1, bins + 1, channels)
    affines: Doubles  # (K, 2, 3), from bins to frame coordinates


@dataclass(frozen=True, slots=True)
class Belief:
    """What assessment concluded about one target."""

    pose: Pose  # while lost, the last one that was found
    box: Box | None  # the part of the pose that is in the frame; None while lost
    confidence: float  # the probability that the box overlaps the target by half or more
    trust: float  # 0 to 1: how safe it is to learn from this frame
    window: int  # the window that the best candidate lies in
    place: tuple[float, float]  # its centre there, in bins
    view: Floats  # its channels, every half cell: (2 rows + 1, 2 columns + 1, channels)
    colours: Floats  # (2, colour bins): the histograms inside it and around it
    threats: tuple[Box, ...] = ()  # look-alikes, the worst first
    threat_cells: Floats | None = None  # the worst one's channels: (rows, columns, channels)
    lead: Pose | None = None  # while lost, the place most worth a second look
    given: bool = False  # the user gave this box: later stages start afresh from it


@dataclass(frozen=True, slots=True)
class LatticeModel(Model):
    """Rectangle features on a lattice of cells, one for each cell and channel."""

    weights: Floats  # (rows, columns, channels); 0 for a feature that is not selected
    corners: Floats  # (rows + 1, columns + 1, channels): the weights folded onto the cells' corners
    template: Floats  # the mean `Belief.view`
    histogram: Floats  # the mean of the histograms inside the target
    colours: Floats  # for each colour bin, the probability that a pixel belongs to the target

    def supports(self) -> Floats:
        strength = np.abs(self.weights[..., :-1]).sum(axis=2)
        rows, columns = strength.shape
        down, across = np.nonzero(strength)
        sides = np.broadcast_to((MARGIN / columns, MARGIN / rows), (len(down), 2))
        corner = np.column_stack((across, down)) * sides - (MARGIN - 1) / 2
        shares = strength[down, across] / strength.max(initial=1e-12)
        return np.column_stack((corner, sides, shares)).astype(np.float32)
