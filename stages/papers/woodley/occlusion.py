"""The outlier map: steps 1 to 4 of Algorithm 1."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from msgspec import Meta

from haartrack.stage import NO_DELAY, Context, DelayLimits
from haartrack.stages.papers.common import Share
from haartrack.stages.papers.woodley.appearance import PIXELS, LocalModel
from haartrack.stages.papers.woodley.patches import View
from haartrack.stages.papers.woodley.search import Response
from haartrack.stages.papers.woodley.storage import read_model
from haartrack.stages.papers.woodley.training import Training, starting_bases
from haartrack.values import PerTarget, State, Track, Windows


@dataclass(frozen=True)
class OcclusionParams:
    detect: bool = True  # false leaves plain online boosting
    model: Path | None = None  # a file from `haartrack learn`; without one, each target learns its own model
    frames: Annotated[int, Meta(ge=1, le=1000)] = 5  # a target's model is learnt from this many frames
    updates: Annotated[int, Meta(ge=0, le=10_000)] = 10  # LNMF iterations; each takes two frames
    least_likelihood: Annotated[float, Meta(ge=0)] = 2e-4  # θ_fg, per grey level; higher masks more
    least_area: Annotated[int, Meta(ge=0, le=PIXELS)] = 60  # smaller masked regions are dropped (pixels)
    # A target is lost while over `lost_hidden` of it is masked and its score is below `lost_confidence`.
    lost_hidden: Share = 0.7
    lost_confidence: Share = 0.6


class OutlierMap:
    """Mask the parts of each box that do not fit its target's local model."""

    delay_limits: ClassVar[DelayLimits] = dict.fromkeys(("windows", "responses"), NO_DELAY)

    def __init__(self, params: OcclusionParams, context: Context) -> None:
        self.params, self.context = params, context
        self.prior = read_model(params.model) if params.model else None
        starting_bases()  # fills the cache now, so that no frame has to wait for it
        # Each target first collects views, then trains on them, and then has a finished model.
        self.models: PerTarget[list[View] | Training | LocalModel] = {}

    def step(self, windows: PerTarget[Windows], responses: PerTarget[Response]) -> PerTarget[Track]:
        self.models = {target: self.models[target] for target in responses if windows[target].given is None}
        return {
            target: self._track(target, windows[target], response) for target, response in responses.items()
        }

    def _track(self, target: int, windows: Windows, response: Response) -> Track:
        params, view = self.params, View(windows, response.box)
        model = self.models.setdefault(target, self.prior or [])
        if params.detect and isinstance(model, list):
            model.append(view)
            if len(model) == params.frames:
                random = self.context.random(target, windows.step)
                self.models[target] = Training(model, params.updates, random)
        elif isinstance(model, Training):
            self.models[target], model = model.advance() or model, model.model or []
        if not params.detect or isinstance(model, list) or windows.given:
            return Track(response.box, response.confidence, State.TRACKED)

        mask = model.outliers(view.patch(), params.least_likelihood, params.least_area)
        hidden = mask.sum() / PIXELS
        if hidden > params.lost_hidden and response.confidence < params.lost_confidence:
            return Track(None, 0.0, State.LOST)
        return Track(response.box, response.confidence, State.OCCLUDED if hidden else State.TRACKED, mask)
