"""Measure and print the time that each stage takes, for `--profile`."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from haartrack.graph import Graph, Node
from haartrack.processes import StageTimes
from haartrack.runtime.chain import close_stage
from haartrack.stage import Send


@dataclass(frozen=True)
class _TimedNode(Node):
    work: dict[str, float] = field(default_factory=dict)

    def build(self, seed: int, send: Send | None = None) -> Any:
        return _TimedStage(super().build(seed, send), self)


class _TimedStage:
    def __init__(self, stage: Any, node: _TimedNode) -> None:
        self._stage, self._node = stage, node

    def close(self) -> None:
        close_stage(self._node.name, self._stage)

    def step(self, **inputs: Any) -> Any:
        began = time.perf_counter()
        try:
            return self._stage.step(**inputs)
        finally:
            self._node.work[self._node.name] += time.perf_counter() - began


def timed(graph: Graph) -> tuple[Graph, dict[str, float]]:
    """For the in-process runner: the graph with every stage timed, and the dict of their total seconds."""
    if isinstance(graph.source, _TimedNode):
        return graph, graph.source.work
    work = dict.fromkeys(graph.nodes, 0.0)
    nodes = {name: _TimedNode(**vars(node), work=work) for name, node in graph.nodes.items()}
    return replace(graph, nodes=nodes), work


def work_table(work: Mapping[str, float], frames: int) -> str:
    """The profile of direct calls, in which no stage waits and nothing is transported."""
    rows = {name: [seconds] for name, seconds in work.items()}
    return _table(["work"], rows | {"(all)": [sum(work.values())]}, frames)


def times_table(stages: Mapping[str, StageTimes], frames: int) -> str:
    rows = {name: [times.work, times.waiting, times.transport] for name, times in stages.items()}
    return _table(["work", "waiting", "transport"], rows, frames)


def _table(columns: list[str], seconds: Mapping[str, list[float]], frames: int) -> str:
    rows = [("ms per frame", columns)]
    rows += [(name, [f"{1000 * it / max(frames, 1):.3f}" for it in row]) for name, row in seconds.items()]
    width = max(len(name) for name, _ in rows)
    return "\n".join(name.ljust(width) + "".join(cell.rjust(11) for cell in cells) for name, cells in rows)
