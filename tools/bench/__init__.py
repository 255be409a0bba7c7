"""Time every stage and interface, and hold the figures against the project's goals."""

import inspect
import os
import platform
import re
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import cv2

from haartrack.errors import HaartrackError
from haartrack.tools.bench import calls, footprint, interfaces, rivals, scaling
from haartrack.tools.bench.findings import Findings, Goal, Row
from haartrack.tools.bench.setup import Setup
from haartrack.tools.evaluation.markdown import markdown_table

__all__ = ["SECTIONS", "Setup", "report"]

Section = Callable[[Setup], Findings]
"""Its name selects it, and its docstring is its table's caption."""

SECTIONS: dict[str, Section] = {
    section.__name__: section
    for section in (
        calls.update,
        calls.stages,
        scaling.scaling,
        scaling.enlarged,
        scaling.endurance,
        interfaces.run,
        interfaces.sinks,
        interfaces.tools,
        interfaces.batch,
        rivals.script,
        rivals.decoding,
        footprint.start,
        footprint.memory,
        footprint.processors,
    )
}


def report(setup: Setup, names: Sequence[str], failed: list[str]) -> Iterator[str]:
    """Yield Markdown as each section ends. One that cannot be measured says why, and is added to `failed`."""
    yield _machine()
    goals: list[Row] = []
    for name in names:
        yield f"### {name}\n\n{inspect.getdoc(SECTIONS[name])}"
        rows = []
        try:
            for finding in SECTIONS[name](setup):
                if isinstance(finding, Goal):
                    goals.append(finding.row())
                else:
                    rows.append(finding)
        except HaartrackError as error:
            failed.append(name)
            yield f"Not measured in full: {error}"
        if rows:
            yield _table(rows)
    if goals:
        yield f"### Goals\n\n{_table(goals)}"


def _table(rows: Sequence[Row]) -> str:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    return markdown_table([headings, *([row.get(heading, "") for heading in headings] for row in rows)])


def _machine() -> str:
    facts = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", facts.read_text()) if facts.exists() else None
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {platform.system()}; "
        f"Python {platform.python_version()}, numba {version('numba')}, OpenCV {cv2.__version__}, "
        f"PyAV {version('av')}."
    )
