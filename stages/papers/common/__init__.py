"""What both papers share: integral images of grey windows, and scoring by a vote of Haar classifiers."""

from typing import Annotated, TypeAlias

from msgspec import Meta

from haartrack.stages.papers.common.integral import GreyIntegral, GreyIntegrals
from haartrack.stages.papers.common.scoring import Ensemble, EnsembleScoring

Share: TypeAlias = Annotated[float, Meta(ge=0, le=1)]

__all__ = ["Ensemble", "EnsembleScoring", "GreyIntegral", "GreyIntegrals", "Share"]
