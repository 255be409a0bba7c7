"""Which processes a graph needs, and which sockets join them."""

from collections.abc import Iterator
from dataclasses import dataclass

from haartrack.errors import GraphError, InputError
from haartrack.graph import Edge, Graph, Node
from haartrack.processes.folder import RunFolder
from haartrack.processes.reports import RunOptions

WINDOW = 4  # steps in flight: enough to overlap decoding, tracking and writing
LIVE_WINDOW = 2  # a frame read early from a live source only grows old

# Processes that are not stages. No stage can have such a name.
LAUNCHER = "(launcher)"
PUBLISHER = "(publisher)"
GATEWAY = "(gateway)"


def key_of(edge: Edge) -> str:
    """Names one input's value among those of a step."""
    return f"{edge}@{edge.delay}" if edge.delay else str(edge)


@dataclass(frozen=True)
class Link:
    """One socket pair: all that a stage takes from another at one delay, in one message a step."""

    producer: str
    consumer: str
    delay: int
    edges: tuple[Edge, ...]
    reader: int  # its place among the producer's links, from 1; the publisher is reader 0
    socket: str


class Layout:
    def __init__(self, graph: Graph, seed: int, options: RunOptions, folder: RunFolder) -> None:
        self.graph = graph
        self.seed = seed
        self.options = options
        self.folder = folder
        self.outputs = [
            Edge(name, port) for name, node in graph.nodes.items() for port in node.interface.outputs
        ]
        self.workers = [name for node in graph.nodes.values() for name in self.workers_of(node)]
        self.links: list[Link] = []
        for node in graph.nodes.values():
            self._check(node)
            self._link(node)

    def is_pooled(self, node: Node) -> bool:
        """Whether workers share the stage. With just one, the stage's own process is that worker."""
        return self.is_replaceable(node) and (node.workers != 1 or self.options.listen is not None)

    def is_replaceable(self, node: Node) -> bool:
        """Whether a new process can take over from one that died, because it kept no state."""
        return node.interface.divides is not None and node.host is None

    def is_last(self, node: Node) -> bool:
        """Whether no other stage has to wait for this one within a step."""
        nodes = self.graph.nodes
        return all(link.delay or nodes[link.consumer].lossy for link in self.links_from(node.name))

    def links_from(self, name: str) -> list[Link]:
        return [link for link in self.links if link.producer == name]

    def workers_of(self, node: Node) -> list[str]:
        return [f"{node.name}.{number}" for number in range(node.workers)] if self.is_pooled(node) else []

    def jobs_socket(self, stage: str) -> str:
        return f"jobs{list(self.graph.nodes).index(stage)}"

    def origins(self, node: Node) -> list[Node]:
        """The stages that a worker on another host runs itself, to spare the network their outputs."""
        names = dict.fromkeys(edge.stage for edge in node.inputs.values() if edge.recompute)
        return [self.graph.nodes[name] for name in names] if self.is_pooled(node) else []

    def remote_inputs(self, node: Node) -> list[Edge]:
        """What a job for another host carries."""
        origins = self.origins(node)
        sent = [edge for edge in node.inputs.values() if not (origins and edge.recompute)]
        return sent + [edge for origin in origins for edge in origin.inputs.values()]

    def inputs(self, node: Node) -> Iterator[Edge]:
        """What the stage's process receives."""
        yield from node.inputs.values()
        if self.options.listen is not None:
            yield from self.remote_inputs(node)

    def _link(self, node: Node) -> None:
        wanted: dict[tuple[str, int], dict[str, Edge]] = {}
        for edge in self.inputs(node):
            wanted.setdefault((edge.stage, edge.delay), {})[edge.port] = edge
        for (producer, delay), edges in wanted.items():
            reader, socket = len(self.links_from(producer)) + 1, f"edge{len(self.links)}"
            self.links.append(Link(producer, node.name, delay, tuple(edges.values()), reader, socket))

    def _check(self, node: Node) -> None:
        if self.options.listen is None and (node.host is not None or node.workers == 0):
            why = "has no local workers" if node.host is None else f"is placed on the host {node.host!r}"
            raise InputError(f"stage {node.name!r} {why}, so the run needs --listen and --keys")
        if node.lossy and any(edge.delay for edge in node.inputs.values()):
            raise GraphError(f"stage {node.name!r} is lossy, so it cannot have a delayed input")
        if self.is_pooled(node):
            ports = [
                node.interface.inputs.get(node.interface.divides or ""),
                *node.interface.outputs.values(),
            ]
            if (
                not all(port and port.per_target for port in ports)
                or node.interface.divides not in node.inputs
            ):
                raise GraphError(f"stage {node.name!r} must divide a PerTarget input into PerTarget outputs")
            if any(origin is self.graph.source for origin in self.origins(node)):
                raise GraphError(f"stage {node.name!r} asks to recompute the source")
