"""The sections of `haartrack bench`, and the Markdown report that they make. See docs/speed.md."""

import inspect
import os
import platform
import re
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

import cv2

from haartrack.errors import HaartrackError
from haartrack.tools.bench import baselines, footprint, live, runs, updates, viewer
from haartrack.tools.bench.results import Goal, Measurements, Row, UnavailableError
from haartrack.tools.bench.setup import Setup
from haartrack.tools.evaluation.markdown import markdown_table

__all__ = ["SECTIONS", "Setup", "report"]

# A section is a function. Its name selects it on the command line, and its docstring captions its table.
SECTIONS: dict[str, Callable[[Setup], Measurements]] = {
    section.__name__: section
    for section in (
        *(updates.update, updates.scaling, updates.enlarged, updates.endurance),
        *(runs.run, runs.workers, runs.sinks, live.live, viewer.viewer, runs.batch),
        *(baselines.script, baselines.decoding, footprint.start, footprint.memory),
    )
}


def report(setup: Setup, names: Sequence[str], failed: list[str]) -> Iterator[str]:
    """Run the named sections and yield the report in pieces, ending with a table of all their goals.

    A section that fails is appended to `failed`, and the next one still runs.
    """
    yield _describe_machine()
    goals: list[Row] = []
    for name in names:
        yield f"### {name}\n\n{inspect.getdoc(SECTIONS[name])}"
        rows = []
        try:
            for result in SECTIONS[name](setup):
                if isinstance(result, Goal):
                    goals.append(result.row())
                else:
                    rows.append(result)
        except UnavailableError as error:
            yield f"Skipped: {error}"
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


def _describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {platform.system()}; "
        f"Python {platform.python_version()}, numba {version('numba')}, OpenCV {cv2.__version__}, "
        f"PyAV {version('av')}."
    )
