"""`haartrack check`."""

from haartrack.tools.cli import options

PANEL = "Graphs"


def command(graph: options.GraphName, settings: options.Settings = None) -> None:
    """Check a graph file's stages, parameters and wiring without running it.

    \b
    haartrack check my_graph.toml
    haartrack check default --set particles.count=900
    """
    from haartrack.graph import load_graph
    from haartrack.graph.outputs import check_outputs

    checked = load_graph(graph, options.parse_settings(settings))
    check_outputs(checked)
    names = list(checked.nodes)
    print(f"{graph} is valid. Its {len(names)} stages: {', '.join(names)}")
