"""Draw a plan as a Mermaid flowchart."""

import re

from haartrack.graph.plan import RESULTS, Plan


def to_mermaid(plan: Plan) -> str:
    """Delayed edges are dotted. Sinks that wait to be switched on have a dashed outline."""
    shown = [name for name, stage in plan.stages.items() if stage.enabled or RESULTS in stage.inputs.values()]
    # Names go in quoted labels only: a stage called `end` or `graph` would be read as a keyword.
    ids = {name: f"s{number}" for number, name in enumerate(shown)}
    lines = ["flowchart LR"]
    for name, node in ids.items():
        stage = plan.stages[name]
        cls = re.split("[.:]", stage.cls or "")[-1]
        lines.append(f'    {node}["{_text(name)}<br/>{_text(cls)}"]')
        if not stage.enabled:
            lines.append(f"    style {node} stroke-dasharray: 4")
    for name, node in ids.items():
        for wire in plan.stages[name].wiring().values():
            origin = (plan.results or "") if wire.origin == RESULTS else wire.origin
            producer, _, port = origin.rpartition(".")
            if producer in ids:
                arrow, label = ("-.->", f"{port}, delay {wire.delay}") if wire.delay else ("-->", port)
                lines.append(f'    {ids[producer]} {arrow}|"{_text(label)}"| {node}')
    return "\n".join(lines)


def _text(text: str) -> str:
    return re.sub(r"[^\w ,-]", lambda found: f"#{ord(found[0])};", text)
