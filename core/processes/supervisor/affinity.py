"""Pin the stages of the feedback loop to one core, whenever that is faster.

These stages run one after another, yet Linux wakes each on a different idle core, which is slow to wake and
has cold caches. Whether pinning helps depends on the stages and on the machine's load, so both settings are
tried now and then.
"""

from dataclasses import dataclass

from haartrack import system
from haartrack.graph import Graph

_PERIOD = 0.05  # seconds over which a rate is measured
_MIN_RATE = 250  # steps a second; in a slower run, wake-up time is negligible
_SOONEST, _LATEST = 4, 64  # periods from one trial to the next


def feedback_loop(graph: Graph) -> list[str]:
    """The stages from the first with an input delayed by one step, to the last that it reads that way."""
    names = [name for name, node in graph.nodes.items() if not node.is_sink]
    for first, name in enumerate(names):
        awaited = [names.index(edge.stage) for edge in graph.nodes[name].inputs.values() if edge.delay == 1]
        if (last := max(awaited, default=first)) > first:
            return names[first : last + 1]
    return []


@dataclass
class PinningTrials:
    """Decides in each period whether to pin. A setting that keeps winning is tested less often."""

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
    """Measures the run's rate in the launcher, and pins or unpins the processes. It acts only on Linux."""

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
            # Use the launcher's core: it has just been woken, so on an idle core if there was one.
            cores = self._cores if held else {system.current_core()}
            for name in pids.keys() & self._loop:
                system.pin_process(pids[name], cores)
