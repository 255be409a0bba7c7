"""A source for tests and the soak: one loop of the demo scene, rendered once and repeated."""

from dataclasses import dataclass

from haartrack.graph import Plan, StagePlan, check, read_plan
from haartrack.tools.scene import Scene
from haartrack.values import Command, Frame


@dataclass(frozen=True)
class LapsParams:
    frames: int
    targets: int = 1  # all on the same balloon, so that each costs the same


class Laps:
    def __init__(self, params: LapsParams) -> None:
        self._params = params
        self._scene = Scene()
        self._images = [self._scene.frame(index) for index in range(min(params.frames, self._scene.lap))]
        self._index = -1

    def step(self) -> Frame | None:
        index = self._index = self._index + 1
        if index == self._params.frames:
            return None
        commands = () if index else (Command(self._scene.box(0)),) * self._params.targets
        image = self._images[index % len(self._images)]
        return Frame(image, index, index / self._scene.rate, commands, self._params.frames)


def on_laps(pipeline: str, frames: int, targets: int = 1) -> Plan:
    """A pipeline's plan with `Laps` in place of its source."""
    plan = read_plan(pipeline)
    plan.stages[check(plan).source.name] = StagePlan(
        f"{__name__}.Laps", {"frames": frames, "targets": targets}
    )
    return plan
