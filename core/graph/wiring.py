"""Wire the inputs that a graph file leaves open on its sinks, by their types."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from haartrack.graph.model import Edge, Graph
from haartrack.protocols import SelectsInputs
from haartrack.stage import Interface, Port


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
    """Wire the sinks' optional inputs, and put the sinks last, after all that they may now read."""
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
