"""`haartrack graph`."""

from haartrack.tools.cli import options

PANEL = "Graphs"


def command(graph: options.GraphName = "default") -> None:
    """Print a graph as a Mermaid flowchart.

    \b
    haartrack graph default > pipeline.mmd
    """
    from haartrack.graph import check, read_plan
    from haartrack.graph.mermaid import to_mermaid

    plan = read_plan(graph)
    check(plan)
    print(to_mermaid(plan))
