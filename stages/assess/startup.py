"""Track a new target while its first model is still on a delayed edge."""

from haartrack.stages.assess.candidates import Inputs
from haartrack.stages.common.values import Belief
from haartrack.stages.integral import IntegralImage
from haartrack.stages.reselect.learner import Appearance, Learner
from haartrack.stages.reselect.params import ReselectionParams
from haartrack.stages.scoring import HaarScoring
from haartrack.values import Particles, Windows


class Startup:
    """With a delay of d, the model that arrives in the d − 1 steps after a given box is missing or outdated.

    So are the colour channel and the scores that were computed from it. This computes all three again,
    from the given box alone. With a delay of 1 there are no such steps.
    """

    def __init__(self, first: Belief, step: int) -> None:
        self.step = step  # at which the box was given
        self._first = first
        self._appearance: Appearance | None = None

    def inputs(self, windows: Windows, particles: Particles) -> Inputs:
        if self._appearance is None:
            # The background comes from this step's window, so that the last step's need not be kept.
            colourless = IntegralImage().step({0: windows}, {})[0]
            self._appearance = Learner(self._first, ReselectionParams()).learn(self._first, None, colourless)
        model, templates, palette = self._appearance
        integrals = IntegralImage().step({0: windows}, {0: palette})
        scores = HaarScoring().step({0: particles}, integrals, {0: model})
        return Inputs(windows, integrals[0], particles, scores[0], model, templates)
