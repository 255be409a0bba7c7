"""Graph files: `reading` makes a `Plan`, `assembly` edits it, and `checking` turns it into a `Graph`."""

from haartrack.graph.assembly import add_sink, apply_settings, set_source
from haartrack.graph.checking import check
from haartrack.graph.model import Edge, Graph, Node
from haartrack.graph.plan import GraphName, InputPlan, Plan, Settings, StagePlan
from haartrack.graph.reading import read_plan, shipped

__all__ = [
    "Edge",
    "Graph",
    "InputPlan",
    "Node",
    "Plan",
    "StagePlan",
    "add_sink",
    "apply_settings",
    "check",
    "load_graph",
    "read_plan",
    "set_source",
    "shipped",
]


def load_graph(pipeline: GraphName, settings: Settings = None) -> Graph:
    """Read and check a shipped pipeline or a graph file, with overrides like `{"particles.count": 900}`."""
    plan = read_plan(pipeline)
    apply_settings(plan, settings)
    return check(plan)
