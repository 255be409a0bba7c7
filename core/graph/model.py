"""A checked graph, ready for either runner."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from haartrack.errors import InputError
from haartrack.graph.plan import MAX_WORKERS
from haartrack.stage import Interface, Port, Send


@dataclass(frozen=True)
class Edge:
    """Where an input comes from. With a delay of d, step t gets the value made at step t − d."""

    stage: str
    port: str
    delay: int = 0
    recompute: bool = False

    def __str__(self) -> str:
        return f"{self.stage}.{self.port}"

    @property
    def key(self) -> str:
        """The key of this edge's value in the dict of a step's values."""
        return f"{self}@{self.delay}" if self.delay else str(self)


@dataclass(frozen=True)
class Node:
    name: str
    interface: Interface
    params: Any
    inputs: Mapping[str, Edge]
    lossy: bool = False
    workers: int = 1
    host: str | None = None

    @property
    def is_sink(self) -> bool:
        return not self.interface.outputs

    def build(self, seed: int, send: Send | None = None) -> Any:
        return self.interface.build(self.name, self.params, seed, send)


@dataclass(frozen=True)
class Graph:
    name: str
    nodes: Mapping[str, Node]  # in topological order of the undelayed edges, so the source is first
    frames: Edge  # the source's output
    results: Edge  # carries PerTarget[Track]
    files: tuple[Path, ...] = ()  # the graph files that it was read from

    @property
    def source(self) -> Node:
        return self.nodes[self.frames.stage]

    def output(self, edge: Edge) -> Port:
        """The exact type that an edge carries."""
        return self.nodes[edge.stage].interface.outputs[edge.port]

    def with_workers(self, workers: int) -> Self:
        """Give every stage that can divide its work this many local workers."""
        if workers > MAX_WORKERS:
            raise InputError(f"--workers {workers} is over the limit of {MAX_WORKERS}")
        divided = [replace(node, workers=workers) for node in self.nodes.values() if node.interface.divides]
        if not divided and workers != 1:
            raise InputError(f"no stage of {self.name} can divide its work among --workers")
        return self.with_nodes(*divided)

    def with_nodes(self, *nodes: Node) -> Self:
        """Replace the nodes of the same names."""
        return replace(self, nodes={**self.nodes, **{node.name: node for node in nodes}})

    def without_sinks(self) -> Self:
        return replace(self, nodes={name: node for name, node in self.nodes.items() if not node.is_sink})
