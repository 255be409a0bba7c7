"""Check a plan before anything starts, and turn it into a graph with its sinks wired."""

import pkgutil
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from haartrack.errors import GraphError, suggest
from haartrack.graph.model import Edge, Graph, Node
from haartrack.graph.parameters import build_params
from haartrack.graph.plan import MAX_STAGES, RESULTS, InputPlan, Plan
from haartrack.protocols import SelectsInputs
from haartrack.stage import DelayLimit, Interface, Port, describe
from haartrack.values import Frame, Track


def check(plan: Plan) -> Graph:
    """Import the stage classes, and check their parameters, their ports' types and the graph's shape."""
    with _within(plan.name):
        names = [name for name, stage in plan.stages.items() if stage.enabled]
        if len(names) > MAX_STAGES:
            raise GraphError(f"it has {len(names)} stages; the limit is {MAX_STAGES}")
        interfaces = {}
        for name in names:
            with _within(f"stage {name!r}"):
                interfaces[name] = describe(import_class(plan.stages[name].cls or "", plan.folders.get(name)))
        if plan.results is None:
            raise GraphError('it needs `results = "STAGE.PORT"` to say where the tracks come from')
        with _within(RESULTS):
            results = _edge(InputPlan(plan.results), Port(Track, per_target=True), interfaces)
        nodes = {}
        for name in names:
            with _within(f"stage {name!r}"):
                nodes[name] = _node(plan, name, interfaces, results)
        _check_delays(nodes)
        return wire_sinks(Graph(plan.name, _in_order(nodes), _frames(nodes), results, tuple(plan.files)))


def import_class(path: str, folder: Path | None = None) -> type:
    """Import `package.module.Class` from the environment, or else from `folder`."""
    search = sys.path
    sys.path = [*search, str(folder)] if folder else search
    try:
        found = pkgutil.resolve_name(path)
    except Exception as error:  # a user's module may raise anything
        raise GraphError(f"cannot import {path!r}: {error}") from error
    finally:
        sys.path = search
    if not isinstance(found, type):
        raise GraphError(f"{path!r} is not a class")
    return found


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except GraphError as error:
        raise GraphError(f"{place}: {error}") from error.__cause__


def _node(plan: Plan, name: str, interfaces: Mapping[str, Interface], results: Edge) -> Node:
    stage, interface = plan.stages[name], interfaces[name]
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,31}", name):
        raise GraphError("a name is a letter, then up to 31 letters, digits, - or _")
    if stage.lossy and interface.outputs:
        raise GraphError("only a sink can be lossy")
    if stage.workers != 1 and interface.divides is None:
        raise GraphError("its work cannot be divided among workers")

    inputs = {}
    for port, wire in stage.wiring().items():
        if port not in interface.inputs:
            raise GraphError(f"it has no input {port!r}; {suggest(port, interface.inputs)}")
        origin = str(results) if wire.origin == RESULTS else wire.origin
        with _within(f"input {port!r}"):
            inputs[port] = _edge(
                InputPlan(origin, wire.delay, wire.recompute), interface.inputs[port], interfaces
            )
    for port, wanted in interface.inputs.items():
        if port not in inputs and not wanted.optional:
            raise GraphError(f"input {port!r} is not wired")
    if interface.inputs and all(edge.delay for edge in inputs.values()):
        raise GraphError("it needs one input without a delay")
    if stage.lossy and any(edge.delay for edge in inputs.values()):
        raise GraphError("it is lossy, so it cannot have a delayed input")

    params = build_params(interface.params, name, stage.params, plan.folders)
    return Node(name, interface, params, inputs, stage.lossy, stage.workers, stage.host)


def _edge(wire: InputPlan, wanted: Port, interfaces: Mapping[str, Interface]) -> Edge:
    offered = {f"{name}.{port}": kind for name, it in interfaces.items() for port, kind in it.outputs.items()}
    if wire.origin not in offered:
        raise GraphError(f"no stage has the output {wire.origin!r}; {suggest(wire.origin, offered)}")
    if not wanted.accepts(offered[wire.origin]):
        raise GraphError(f"it takes {wanted}, but {wire.origin} gives {offered[wire.origin]}")
    if wire.delay and not (wanted.per_target or wanted.optional):
        raise GraphError(f"a delayed input starts empty, so annotate it as `{wanted} | None`")
    if wire.delay and wire.recompute:
        raise GraphError("a delayed input cannot be recomputed")
    stage, port = wire.origin.rsplit(".", 1)
    return Edge(stage, port, wire.delay, wire.recompute)


def _check_delays(nodes: Mapping[str, Node]) -> None:
    matched: dict[tuple[DelayLimit, str], dict[str, int]] = {}
    for name, node in nodes.items():
        for port, edge in node.inputs.items():
            if (limit := node.interface.delay_limits.get(port)) is None:
                continue
            if edge.delay > limit.most:
                allowed = f"a delay of at most {limit.most}" if limit.most else "no delay"
                raise GraphError(f"stage {name!r}: input {port!r} takes {allowed}, because {limit.reason}")
            if limit.matched:
                matched.setdefault((limit, edge.stage), {})[f"{name}.{port}"] = edge.delay
    for (limit, _), delays in matched.items():
        if len(set(delays.values())) > 1:
            listed = ", ".join(f"{port} has {delay}" for port, delay in delays.items())
            raise GraphError(f"these inputs need the same delay, because {limit.reason}: {listed}")


def _frames(nodes: Mapping[str, Node]) -> Edge:
    sources = [node for node in nodes.values() if not node.interface.inputs]
    if len(sources) != 1:
        raise GraphError(f"it needs exactly one source (a stage without inputs), and has {len(sources)}")
    outputs = [(port.value, port.per_target) for port in sources[0].interface.outputs.values()]
    if sources[0].interface.bundled or outputs != [(Frame, False)]:
        raise GraphError(f"the source {sources[0].name!r} must return `Frame | None`")
    return Edge(sources[0].name, "frame")


def _in_order(nodes: Mapping[str, Node]) -> dict[str, Node]:
    waits = {name: [e.stage for e in node.inputs.values() if not e.delay] for name, node in nodes.items()}
    try:
        return {name: nodes[name] for name in TopologicalSorter(waits).static_order()}
    except CycleError as error:
        raise GraphError(f"the cycle {' → '.join(error.args[1])} needs `delay = 1` on one input") from None


def inputs_by_type(
    interface: Interface, params: Any, offered: Mapping[Edge, Port], results: Edge
) -> dict[str, Edge]:
    """For each input of a sink, the graph's results if they fit, or else the first output that does."""
    wanted = params.reads if isinstance(params, SelectsInputs) else interface.inputs
    inputs = {}
    for name, port in interface.inputs.items():
        fitting = [edge for edge in [results, *offered] if port.accepts(offered[edge])]
        if fitting and (name in wanted or not port.optional):
            inputs[name] = fitting[0]
    return inputs


def wire_sinks(graph: Graph) -> Graph:
    """Wire the sinks' optional inputs, and order the sinks after every stage that they may read."""
    offered = {
        Edge(node.name, name): port
        for node in graph.nodes.values()
        for name, port in node.interface.outputs.items()
    }
    nodes = dict(graph.without_sinks().nodes)
    for name, node in graph.nodes.items():
        if node.is_sink:
            by_type = inputs_by_type(node.interface, node.params, offered, graph.results)
            nodes[name] = replace(node, inputs={**by_type, **node.inputs})
    return replace(graph, nodes=nodes)
