"""Look at the first frame before a run starts: to refuse bad boxes early, or to let the user draw some."""

from dataclasses import replace

from haartrack.errors import InputError
from haartrack.graph import Graph
from haartrack.runtime.targets import TargetRegistry
from haartrack.stages.source import SourceParams, first_frame
from haartrack.stages.source.addresses import is_pipe
from haartrack.tools.cli.picker import ADVICE, pick_boxes
from haartrack.values import Command


def settle_targets(graph: Graph, may_come_later: bool) -> Graph:
    """The graph with boxes to track. A user's own source is left to itself."""
    params = graph.source.params
    if not isinstance(params, SourceParams) or graph.source.host:
        return graph
    if params.path is None and params.stream is None:
        raise InputError("no video was given: haartrack run SOURCE --box X,Y,W,H")
    # Looking would use up a pipe, and cost a stream a second connection.
    piped = params.path is not None and is_pipe(params.path)
    if params.boxes or params.keyframes or may_come_later:
        if params.path and not piped:  # the run would refuse the same, but only after compiling
            frame, registry = first_frame(params), TargetRegistry()
            for box in params.boxes:
                registry.admit(Command(box), frame)
        return graph
    if piped or params.stream == "-":
        raise InputError(f"a pipe can be read only once: {ADVICE}")
    params = replace(params, boxes=tuple(pick_boxes(first_frame(params).image)))
    return replace(graph, nodes={**graph.nodes, graph.source.name: replace(graph.source, params=params)})
