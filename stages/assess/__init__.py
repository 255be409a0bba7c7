"""The cluster and threat assessment stage. It decides where each target is, and whether it is there at all.

`target` takes one target through a frame, using the other modules. docs/method.md explains each step.
"""

from dataclasses import dataclass, field
from typing import ClassVar

from haartrack.errors import InputError
from haartrack.stage import NO_DELAY, DelayLimits
from haartrack.stages.assess.association import associate, note_companions
from haartrack.stages.assess.candidates import Inputs
from haartrack.stages.assess.params import AssessmentParams
from haartrack.stages.assess.startup import Startup
from haartrack.stages.assess.target import TargetTracker
from haartrack.stages.common.colours import COLOUR_BINS
from haartrack.stages.common.lattice import WINDOW
from haartrack.stages.common.values import LEARNT, Belief, Integrals, LatticeModel, Templates
from haartrack.stages.kernels.vectors import LANES
from haartrack.values import Particles, PerTarget, Scores, Windows


@dataclass
class Assessment:
    """Cluster each target's particles, pick the target, name its threats, and say whether it is there."""

    delay_limits: ClassVar[DelayLimits] = {
        **dict.fromkeys(("windows", "particles", "scores", "integrals"), NO_DELAY),
        "models": LEARNT,
        "templates": LEARNT,
    }

    params: AssessmentParams
    trackers: PerTarget[TargetTracker] = field(default_factory=dict)
    _startups: PerTarget[Startup] = field(default_factory=dict)
    _delay: int = 0  # of the models, counted from the first target to the first model
    _delay_known: bool = False

    def step(
        self,
        windows: PerTarget[Windows],
        particles: PerTarget[Particles],
        scores: PerTarget[Scores],
        integrals: PerTarget[Integrals],
        models: PerTarget[LatticeModel],
        templates: PerTarget[Templates],
    ) -> PerTarget[Belief]:
        self.trackers = trackers = {key: kept for key, kept in self.trackers.items() if key in windows}
        self._startups = startups = {key: kept for key, kept in self._startups.items() if key in windows}
        self._delay_known = self._delay_known or bool(models and templates)
        if not self._delay_known and (windows or self._delay):
            self._delay += 1
        beliefs, inputs = {}, {}
        for target, cut in windows.items():
            sums = integrals[target]
            if cut.given:
                if cut.pixels.shape[1:] != (WINDOW, WINDOW, 3):
                    raise InputError(f"assessment needs {WINDOW}x{WINDOW} colour windows")
                trackers[target] = TargetTracker(self.params, cut.given, cut, sums)
                note_companions(target, trackers)
                beliefs[target] = trackers[target].first
                startups[target] = Startup(beliefs[target], cut.step)
            elif target in startups and cut.step - startups[target].step < self._delay:
                inputs[target] = startups[target].inputs(cut, particles[target])
            else:
                startups.pop(target, None)
                _check_fit(trackers[target].lattice, models[target], templates[target])
                inputs[target] = Inputs(
                    cut, sums, particles[target], scores[target], models[target], templates[target]
                )
        beliefs |= associate(trackers, inputs)
        return {target: beliefs[target] for target in windows}


def _check_fit(lattice: tuple[int, int], model: LatticeModel, templates: Templates) -> None:
    """The kernels check no shapes, and these arrays may have come from a user's own stage."""
    rows, columns = lattice
    if (model.corners.shape, templates.views.shape, templates.histograms.shape) != (
        (2, rows + 1, columns + 1, LANES),
        (2, 2 * rows + 1, 2 * columns + 1, LANES),
        (2, COLOUR_BINS),
    ):
        raise InputError(
            f"assessment got a model or templates that do not fit a target of {rows}x{columns} cells"
        )
