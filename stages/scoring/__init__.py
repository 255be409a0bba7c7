"""The Haar scoring stage."""

from typing import ClassVar

import numpy as np

from haartrack.errors import InputError
from haartrack.stage import NO_DELAY, DelayLimits
from haartrack.stages.common.lattice import score_boxes
from haartrack.stages.common.values import LEARNT, Integrals, LatticeModel
from haartrack.stages.kernels.vectors import LANES
from haartrack.values import Particles, PerTarget, Scores


class HaarScoring:
    """Score each particle z by its selected rectangle features: w(z) = Σₘ αₘ vₘ(z).

    This is Wang's eq. 4 with Fisher weights α in place of equal votes.
    """

    delay_limits: ClassVar[DelayLimits] = {"particles": NO_DELAY, "integrals": NO_DELAY, "models": LEARNT}
    divides: ClassVar[str] = "particles"

    def step(
        self,
        particles: PerTarget[Particles],
        integrals: PerTarget[Integrals],
        models: PerTarget[LatticeModel],
    ) -> PerTarget[Scores]:
        return {
            target: _score(cloud, integrals[target], models.get(target))
            for target, cloud in particles.items()
        }


def _score(cloud: Particles, integrals: Integrals, model: LatticeModel | None) -> Scores:
    count = len(cloud.boxes)
    scores = np.zeros(count, np.float32)
    if model is None or count == 0:
        return Scores(scores)
    # The kernel checks no shapes, and these arrays may have come from another host.
    sums, corners = integrals.sums, model.corners
    if not (
        sums.shape[3:] == corners.shape[3:] == (LANES,)
        and len(corners) == 2
        and min(*sums.shape, *corners.shape) >= 1
        and integrals.affines.shape == (len(sums), 2, 3)
        and (cloud.boxes.shape, cloud.window.shape) == ((count, 4), (count,))
        and score_boxes(
            sums, integrals.affines, corners, cloud.boxes, cloud.window, integrals.long_term, scores
        )
    ):
        raise InputError("scoring got particles, integral images and a model that do not fit each other")
    return Scores(scores)
