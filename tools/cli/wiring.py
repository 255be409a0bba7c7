"""Fit the two ends of a graph to the command line: its source, and its sinks, which are wired by type."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from haartrack.errors import InputError
from haartrack.graph import Edge, Graph, InputPlan, Plan, StagePlan
from haartrack.graph.plan import RESULTS
from haartrack.stage import Interface, Port

SINKS = {
    "out": "haartrack.stages.sinks.table.TableSink",
    "record": "haartrack.stages.sinks.recorder.Recorder",
    "view": "haartrack.stages.sinks.viewer.Viewer",
    "web": "haartrack.stages.web.WebViewer",
}


@dataclass(frozen=True)
class SinkOptions:
    out: Path | None = None
    format: str | None = None
    record: Path | None = None
    view: bool = False
    draw: str | None = None
    web: int | None = None
    web_host: str | None = None

    def sinks(self, running: frozenset[str] = frozenset()) -> dict[str, dict[str, Any]]:
        """The parameters that these options give each of the `SINKS`, for those asked for or `running`."""
        asked = {"out": self.out, "record": self.record, "view": self.view or None, "web": self.web}
        names = [name for name in SINKS if name in running or asked[name] is not None]
        for given, name, owners in (
            (self.format, "--format", ["out"]),
            (self.draw, "--draw or --layers", ["record", "view"]),
            (self.web_host, "--web-host", ["web"]),
        ):
            if given is not None and not set(owners) & set(names):
                raise InputError(f"{name} needs {' or '.join(f'--{owner}' for owner in owners)}")
        params: dict[str, dict[str, Any]] = {
            "out": {"path": self.out, "format": self.format},
            "record": {"path": self.record, "draw": self.draw},
            "view": {"draw": self.draw},
            "web": {"port": self.web, "host": self.web_host},
        }
        return {name: {k: v for k, v in params[name].items() if v is not None} for name in names}


def _source_name(plan: Plan) -> str:
    """The stage without inputs. If there is none, or more than one, checking the plan will say so."""
    return next((name for name, stage in plan.stages.items() if stage.enabled and not stage.inputs), "source")


def set_source(plan: Plan, params: Mapping[str, Any]) -> None:
    """Set those that are not None. A path or a stream replaces whichever of the two the graph file gave."""
    name, places = _source_name(plan), {"path", "stream"}
    if places & params.keys() and name in plan.stages:
        for place in places:
            plan.stages[name].params.pop(place, None)
    for param, value in params.items():
        if value is not None:
            plan.set(f"{name}.{param}", value)


def add_sinks(plan: Plan, options: SinkOptions) -> None:
    """Switch on the sinks that the options ask for, declaring those that the graph file does not."""
    running = frozenset(name for name, stage in plan.stages.items() if stage.enabled)
    for name, params in options.sinks(running).items():
        inputs: dict[str, str | InputPlan] = {"frame": f"{_source_name(plan)}.frame", "tracks": RESULTS}
        plan.stages.setdefault(name, StagePlan(SINKS[name], inputs=inputs)).enabled = True
        for param, value in params.items():
            plan.set(f"{name}.{param}", value)


def inputs_by_type(
    interface: Interface, params: Any, offered: Mapping[Edge, Port], results: Edge
) -> dict[str, Edge]:
    """For each input of a sink, the graph's results if they fit, or else the first output that does.

    If the sink's parameters have `reads`, it names the only optional inputs worth their transport.
    """
    edges = [results, *offered]
    reads = getattr(params, "reads", interface.inputs)
    inputs = {}
    for name, port in interface.inputs.items():
        fitting = [edge for edge in edges if port.accepts(offered[edge])]
        if fitting and (name in reads or not port.optional):
            inputs[name] = fitting[0]
    return inputs


def wire_sinks(graph: Graph) -> Graph:
    """Wire the optional inputs that the graph's sinks have left open."""
    offered = {
        Edge(node.name, name): port
        for node in graph.nodes.values()
        for name, port in node.interface.outputs.items()
    }
    sinks = {
        name: replace(
            node,
            inputs={**inputs_by_type(node.interface, node.params, offered, graph.results), **node.inputs},
        )
        for name, node in graph.nodes.items()
        if node.is_sink
    }
    return replace(
        graph, nodes={**graph.without_sinks().nodes, **sinks}
    )  # last, after all that they may read
