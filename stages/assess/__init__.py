"""The cluster and threat assessment stage."""

from dataclasses import dataclass, field
from typing import ClassVar

from haartrack.errors import InputError
from haartrack.stage import NO_DELAY, DelayLimits
from haartrack.stages.assess.candidates import Inputs
from haartrack.stages.assess.follower import Follower
from haartrack.stages.assess.rivalry import introduce, share_out
from haartrack.stages.assess.startup import Startup
from haartrack.stages.common.colours import COLOUR_BINS
from haartrack.stages.common.values import LEARNT, Belief, Integrals, LatticeModel, Looks
from haartrack.stages.kernels.vectors import LANES
from haartrack.values import Particles, PerTarget, Scores, Windows


@dataclass(frozen=True)
class AssessmentParams:
    threats: bool = True  # follow look-alikes, and reselect features against them


@dataclass
class Assessment:
    """Cluster each target's particles, pick the target, name its threats, and say whether it is there."""

    delay_limits: ClassVar[DelayLimits] = {
        **dict.fromkeys(("windows", "particles", "scores", "integrals"), NO_DELAY),
        "models": LEARNT,
        "looks": LEARNT,
    }

    params: AssessmentParams
    _followers: PerTarget[Follower] = field(default_factory=dict)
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
        looks: PerTarget[Looks],
    ) -> PerTarget[Belief]:
        self._followers = followers = {key: kept for key, kept in self._followers.items() if key in windows}
        self._startups = startups = {key: kept for key, kept in self._startups.items() if key in windows}
        self._delay_known = self._delay_known or bool(models and looks)
        if not self._delay_known and (windows or self._delay):
            self._delay += 1
        beliefs, inputs = {}, {}
        for target, cut in windows.items():
            sums = integrals[target]
            if cut.given:
                followers[target] = Follower(cut.given, self.params.threats)
                introduce(target, followers)
                beliefs[target] = followers[target].start(cut.given, sums)
                startups[target] = Startup(beliefs[target], cut.step)
            elif target in startups and cut.step - startups[target].step < self._delay:
                inputs[target] = startups[target].inputs(cut, particles[target])
            else:
                startups.pop(target, None)
                _check_fit(followers[target].lattice, models[target], looks[target])
                inputs[target] = Inputs(
                    cut.frame, sums, particles[target], scores[target], models[target], looks[target]
                )
        beliefs |= share_out(followers, inputs)
        return {target: beliefs[target] for target in windows}


def _check_fit(lattice: tuple[int, int], model: LatticeModel, looks: Looks) -> None:
    """The kernels check no shapes, and these arrays may have come from a user's own stage."""
    rows, columns = lattice
    if (model.corners.shape, looks.templates.shape, looks.histograms.shape) != (
        (2, rows + 1, columns + 1, LANES),
        (2, 2 * rows + 1, 2 * columns + 1, LANES),
        (2, COLOUR_BINS),
    ):
        raise InputError(
            f"assessment got a model or looks that do not fit a target of {rows}x{columns} cells"
        )
