"""The values particular to the default pipeline.

A target has two templates. The short-term one follows change, and so can follow a mistake. The long-term one
learns only from frames that resemble it. An array that holds both has them on its first axis.
"""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np
from msgspec import Meta

from haartrack.graph.plan import MAX_DELAY
from haartrack.stage import DelayLimit
from haartrack.values import NO_WINDOW, Box, Doubles, Floats, Model, Shorts

LEARNT = DelayLimit(MAX_DELAY, "a model, its templates and its palette only work together", matched=True)
"""The delay limit of the inputs that come from reselection."""

# The ranges of parameters.
Share: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
NonNegative: TypeAlias = Annotated[float, Meta(ge=0, le=1e6)]
Positive: TypeAlias = Annotated[float, Meta(ge=1e-9, le=1e6)]

SHORT_TERM, LONG_TERM = 0, 1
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
    long_term: int = NO_WINDOW  # as in `Windows`


class SearchHints(NamedTuple):
    """Where to look for a target, besides where it is expected."""

    short_term: Pose | None = None  # while it is lost, a place that is worth a second look
    long_term: Pose | None = None  # the same for the re-detector, which seeks the long-term template
    doubtful: bool = False  # the box has not resembled the long-term template for a while


@dataclass(frozen=True, slots=True)
class Belief:
    """What assessment concluded about one target."""

    pose: Pose  # the template's; while lost, the last one that was found
    box: Box | None  # round the target's outline, and within the frame; None while lost
    confidence: float  # the probability that the box overlaps the target by half or more
    trust: float  # 0 to about 1: how fast to learn from this frame
    long_term_trust: float  # 0 to 1: how far the long-term template may learn from it
    window: int  # the window that the best candidate lies in
    place: tuple[float, float]  # its centre there, in bins
    view: Floats  # its channels, every half cell: (2 rows + 1, 2 columns + 1, channels)
    colours: Floats  # (2, colour bins): the histograms inside it and around it
    threats: tuple[Box, ...] = ()  # look-alikes, the worst first
    threat_cells: Floats | None = None  # the worst one's channels: (rows, columns, channels)
    hints: SearchHints = SearchHints()  # noqa: RUF009 (a tuple)
    given: bool = False  # the user gave this box: later stages start afresh from it
    redetected: bool = False  # the re-detector found it: later stages go back to the long-term template
    relit: bool = False  # the light has changed: later stages forget the target's colours
    intact: bool = False  # the figure-ground mask shows all of it, so any change is of shape, not occlusion
    coasting: bool = False  # it is behind a look-alike, and the box is only predicted


@dataclass(frozen=True, slots=True)
class Palette:
    """For each template and colour bin, the probability that a pixel belongs to the target."""

    chances: Floats  # (2, colour bins)


@dataclass(frozen=True, slots=True)
class Templates:
    """What a candidate is compared with."""

    views: Floats  # for each template, the mean `Belief.view`
    histograms: Floats  # (2, colour bins): for each template, the mean histogram inside the target
    hidden: float  # the share of the target that was masked of late


@dataclass(frozen=True, slots=True)
class LatticeModel(Model):
    """Weighted rectangle features on a lattice of cells, one for each cell and channel."""

    corners: Floats  # (2, rows + 1, columns + 1, channels): each template's weights, folded onto the corners

    def supports(self) -> Floats:
        weights = self.corners[SHORT_TERM].cumsum(axis=0).cumsum(axis=1)[:-1, :-1]  # undoes the folding
        strength = np.abs(weights[..., :-1]).sum(axis=2)
        rows, columns = strength.shape
        down, across = np.nonzero(strength > 1e-4 * strength.max())
        sides = np.broadcast_to((MARGIN / columns, MARGIN / rows), (len(down), 2))
        corner = np.column_stack((across, down)) * sides - (MARGIN - 1) / 2
        shares = strength[down, across] / strength.max(initial=1e-12)
        return np.column_stack((corner, sides, shares)).astype(np.float32)
