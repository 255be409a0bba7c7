"""The parameters of learning and reselection."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from haartrack.stages.common.values import NonNegative, Positive, Share


@dataclass(frozen=True)
class ReselectionParams:
    rate: Share = 0.03  # of the short-term template; higher follows change sooner, and drifts sooner
    share: Annotated[float, Meta(ge=0.01, le=1)] = 0.75  # of the features to keep
    every: Annotated[int, Meta(ge=1)] = 4  # frames from one reselection to the next
    anchor: Share = 0.35  # the long-term view's share in the short-term template, which holds drift back
    hidden_rate: Share = 0.12  # a masked cell's share of `rate`; a wrong mask must not freeze the cell
    colour_rate: NonNegative = 1.6  # of the histograms, as a multiple of `rate`
    colour_share: Share = 0.55  # of a particle's score, the rest being the selected features'
    ridge: Positive = 0.09  # scatter that every feature is assumed to have; higher relies on fewer details
    variance_weight: NonNegative = 3.0  # how much a feature's variance on the target counts against it
    threat_weight: NonNegative = 0.03  # of a new threat, against the whole background's 1
