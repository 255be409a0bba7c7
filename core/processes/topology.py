"""Plan the processes of a run, the links between them, and the route that each value takes.

A message costs about as much as a small stage's work. So a stage forwards the encoded values that later
stages need, without decoding them, and the links that remain are the graph's transitive reduction.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from haartrack.errors import GraphError, InputError
from haartrack.graph import Edge, Graph, Node
from haartrack.processes.reports import RunOptions
from haartrack.processes.run_folder import RunFolder

WINDOW = 4  # steps in flight: enough to overlap decoding, tracking and writing
LIVE_WINDOW = 2  # fewer for a live source, where each queued frame adds latency

# Processes that are not stages. No stage can have such a name.
LAUNCHER = "(launcher)"
PUBLISHER = "(publisher)"
GATEWAY = "(gateway)"
PUBLISHER_READER = 0  # the publisher's number among the readers of any output


@dataclass(frozen=True)
class Link:
    """One socket pair, with one message a step."""

    sender: str
    receiver: str
    delay: int
    payload: list[Edge]  # the sender's outputs and forwarded values, with their delays at the sender
    socket: str

    @property
    def arriving(self) -> list[Edge]:
        """The payload's edges, with their delays at the receiver."""
        return [replace(edge, delay=edge.delay + self.delay) for edge in self.payload]


class Topology:
    def __init__(self, graph: Graph, seed: int, options: RunOptions, folder: RunFolder, shared: bool) -> None:
        """Stages forward values only if memory is `shared`. Otherwise each hop would copy the big arrays."""
        self.graph = graph
        self.seed = seed
        self.options = options
        self.folder = folder
        self.shares_memory = shared
        nodes = graph.nodes
        self.outputs = [Edge(name, port) for name, node in nodes.items() for port in node.interface.outputs]
        self.workers = [name for node in nodes.values() for name in self.workers_of(node)]
        for node in nodes.values():
            self._check(node)
        wanted = [(edge, name) for name, node in nodes.items() for edge in self.inputs(node)]
        # For each output, a number for every stage and delay that reads it.
        self.readers: dict[str, dict[tuple[str, int], int]] = {str(edge): {} for edge in self.outputs}
        for edge, name in wanted:
            readers = self.readers[str(edge)]
            readers.setdefault((name, edge.delay), PUBLISHER_READER + 1 + len(readers))
        routes = route(wanted, forwarding=shared).items()
        self.links = [Link(*hop, payload, f"edge{number}") for number, (hop, payload) in enumerate(routes)]

    @cached_property
    def acknowledging_stages(self) -> list[str]:
        """The stages that acknowledge each step to the source.

        The others need not, because a later stage waits for their outputs. Once the lossless stages in this
        list have finished step t, every other stage has finished at least step t - 1.
        """
        nodes = self.graph.nodes
        before_sink = {name for name, node in nodes.items() if node.is_sink and not node.lossy}
        for name in reversed([*nodes]):
            if name in before_sink:
                before_sink |= {
                    link.sender for link in self.links if link.receiver == name and not link.delay
                }
        waited_for = {
            link.sender
            for link in self.links
            if (link.delay == 0 and not nodes[link.receiver].lossy)
            or (link.delay == 1 and link.receiver in before_sink)
        }
        return [name for name in nodes if name not in waited_for]

    @cached_property
    def replayed(self) -> int:
        """The most steps that a process may have to do again when it replaces another."""
        replaceable = {name for name, node in self.graph.nodes.items() if self.is_replaceable(node)}
        return (
            WINDOW + 1 + sum(link.delay for link in self.links if {link.sender, link.receiver} & replaceable)
        )

    def reader_of(self, edge: Edge, stage: str) -> int | None:
        """The stage's number among the readers of an edge, or None if it only forwards the value."""
        return self.readers[str(edge)].get((stage, edge.delay))

    def is_pooled(self, node: Node) -> bool:
        """Whether workers share the stage. With just one, the stage's own process is that worker."""
        return self.is_replaceable(node) and (node.workers != 1 or self.options.listen is not None)

    def is_replaceable(self, node: Node) -> bool:
        """Whether a new process can take over from one that died, because it kept no state."""
        return node.interface.divides is not None and node.host is None

    def workers_of(self, node: Node) -> list[str]:
        return [f"{node.name}.{number}" for number in range(node.workers)] if self.is_pooled(node) else []

    def jobs_socket(self, stage: str) -> str:
        return f"jobs{list(self.graph.nodes).index(stage)}"

    def origins(self, node: Node) -> list[Node]:
        """The stages that a worker on another host runs itself, to spare the network their outputs."""
        names = dict.fromkeys(edge.stage for edge in node.inputs.values() if edge.recompute)
        return [self.graph.nodes[name] for name in names] if self.is_pooled(node) else []

    def remote_inputs(self, node: Node) -> list[Edge]:
        """The values that a job for a remote worker carries."""
        origins = self.origins(node)
        sent = [edge for edge in node.inputs.values() if not (origins and edge.recompute)]
        return sent + [edge for origin in origins for edge in origin.inputs.values()]

    def inputs(self, node: Node) -> Iterator[Edge]:
        """The edges that the stage's process must receive."""
        yield from node.inputs.values()
        if self.options.listen is not None:
            yield from self.remote_inputs(node)

    def _check(self, node: Node) -> None:
        if self.options.listen is None and (node.host is not None or node.workers == 0):
            why = "has no local workers" if node.host is None else f"is placed on the host {node.host!r}"
            raise InputError(f"stage {node.name!r} {why}, so the run needs --listen and --keys")
        if self.is_pooled(node):
            divided, outputs = node.interface.divides or "", node.interface.outputs.values()
            wired = divided in node.inputs
            if not (wired and all(port.per_target for port in [node.interface.inputs[divided], *outputs])):
                raise GraphError(f"stage {node.name!r} must divide a PerTarget input into PerTarget outputs")
            if any(origin is self.graph.source for origin in self.origins(node)):
                raise GraphError(f"stage {node.name!r} asks to recompute the source")


class Hop(NamedTuple):
    """A link by which what `sender` has at step t reaches `receiver` for step t + `delay`."""

    sender: str
    receiver: str
    delay: int


def route(wanted: Iterable[tuple[Edge, str]], forwarding: bool) -> dict[Hop, list[Edge]]:
    """The hops that bring each edge to its reader, each with the edges that it carries (`Link.payload`)."""
    direct = {(edge, reader): Hop(edge.stage, reader, edge.delay) for edge, reader in wanted}
    hops = list(dict.fromkeys(direct.values()))
    for hop in hops.copy() if forwarding else ():
        if _shortest_path(hop, others := [other for other in hops if other != hop]):
            hops = others
    paths = {hop: _shortest_path(hop, hops) if forwarding else [hop] for hop in set(direct.values())}

    payload: dict[Hop, list[Edge]] = {hop: [] for hop in hops}
    for (edge, _), whole in direct.items():
        carried = Edge(edge.stage, edge.port)
        for hop in paths[whole]:
            if carried not in payload[hop]:
                payload[hop].append(carried)
            carried = replace(carried, delay=carried.delay + hop.delay)
    return payload


def _shortest_path(whole: Hop, hops: Collection[Hop]) -> list[Hop]:
    """The shortest path of hops with the same ends and total delay as `whole`, or [] if there is none.

    The paths from one sender form a tree, so no value reaches a stage by two routes.
    """
    onward = defaultdict(list)
    for hop in hops:
        onward[hop.sender].append(hop)
    paths: dict[tuple[str, int], list[Hop]] = {(whole.sender, 0): []}
    reached = deque(paths)
    while reached:
        stage, delay = here = reached.popleft()
        for hop in onward[stage]:
            there = hop.receiver, delay + hop.delay
            if there[1] <= whole.delay and there not in paths:
                paths[there] = [*paths[here], hop]
                reached.append(there)
    return paths.get((whole.receiver, whole.delay), [])
