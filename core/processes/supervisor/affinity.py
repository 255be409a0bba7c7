"""Hold the stages that take turns on one core, for as long as that is faster.

The system wakes each stage on an idle core, since the last has not quite finished. But that core must first
wake up itself, and has none of the step's data in its caches. Whether holding pays depends on the stages and
on what else the machine is doing, so it is tried now and then, and so is letting go.
"""

from dataclasses import dataclass

from haartrack import system
from haartrack.graph import Graph

_PERIOD = 0.05  # seconds over which a rate is measured
_MIN_RATE = 250  # steps a second; in a slower run, waking is too small a part to matter
_SOONEST, _LATEST = 4, 64  # periods from one trial to the next


def feedback_loop(graph: Graph) -> list[str]:
    """The stages from the first that waits for the last step's result, to the last that it waits for."""
    names = [name for name, node in graph.nodes.items() if not node.is_sink]
    for first, name in enumerate(names):
        awaited = [names.index(edge.stage) for edge in graph.nodes[name].inputs.values() if edge.delay == 1]
        if (last := max(awaited, default=first)) > first:
            return names[first : last + 1]
    return []


@dataclass
class PinningTrials:
    """Decides, period by period, whether to hold the loop. A choice that keeps winning is tested less."""

    pinned: bool = False
    _to_beat: float | None = None  # during a trial, the rate before it
    _interval: int = _SOONEST
    _due_in: int = 1

    def observe(self, rate: float) -> None:
        if self._to_beat is not None:
            won = rate > self._to_beat
            self.pinned ^= not won
            self._due_in = self._interval = _SOONEST if won else min(4 * self._interval, _LATEST)
            self._to_beat = None
        elif rate < _MIN_RATE:
            self.pinned = False
        elif self._due_in > 1:
            self._due_in -= 1
        else:
            self.pinned, self._to_beat = not self.pinned, rate


class CpuAffinity:
    """The launcher's part: it measures the rate, and moves the processes. Only Linux lets it."""

    def __init__(self, graph: Graph) -> None:
        self._cores = system.allowed_cores()
        self._loop = feedback_loop(graph) if len(self._cores) > 1 else []
        self._trials = PinningTrials()
        self._since: tuple[float, int] | None = None

    def observe(self, now: float, steps: int, pids: dict[str, int]) -> None:
        began, earlier = self._since = self._since or (now, steps)
        if not self._loop or now - began < _PERIOD:
            return
        self._since, held = (now, steps), self._trials.pinned
        self._trials.observe((steps - earlier) / (now - began))
        if self._trials.pinned != held:
            # This process has just been woken, on an idle core if there was one.
            cores = self._cores if held else {system.current_core()}
            for name in pids.keys() & self._loop:
                system.pin_process(pids[name], cores)
