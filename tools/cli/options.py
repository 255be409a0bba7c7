"""Options that several commands share, and how their text is read."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from haartrack.errors import InputError

TRACKER, RESULTS = "Tracker", "Results"


def option(panel: str, name: str, metavar: str, text: str, **more: Any) -> Any:
    """A switch has an empty `metavar`."""
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, **more)


GraphName = Annotated[str, typer.Argument(metavar="GRAPH", help="A shipped pipeline, or a graph file.")]
Pipeline = Annotated[str, option(TRACKER, "--pipeline", "NAME|FILE", "A shipped pipeline, or a graph file.")]
Settings = Annotated[
    list[str] | None, option(TRACKER, "--set", "STAGE.PARAM=VALUE", "Set a parameter. May be repeated.")
]
Seed = Annotated[int, option(TRACKER, "--seed", "N", "The same seed gives the same boxes.", min=0)]
InProcess = Annotated[
    bool, option(TRACKER, "--in-process", "", "Call the stages in turn, not a process for each.")
]

Out = Annotated[
    Path | None,
    option(
        RESULTS,
        "--out",
        "FILE",
        "Write the tracks: .csv, .jsonl, .xml (CVAT), or - for JSON Lines on stdout.",
    ),
]
Format = Annotated[
    str | None,
    option(RESULTS, "--format", "NAME", "csv, jsonl, mot, otb or cvat. Overrides the extension of --out."),
]
Record = Annotated[
    Path | None,
    option(RESULTS, "--record", "FILE", "Write the video with the boxes on it: .mp4, .mov or .mkv."),
]
View = Annotated[bool, option(RESULTS, "--view", "", "Watch in a window. Space pauses, n steps, q quits.")]
Draw = Annotated[bool, option(RESULTS, "--draw", "", "Also draw particles, threats, mask and features.")]
Layers = Annotated[str | None, option(RESULTS, "--layers", "NAMES", "Draw only some of those: mask,threats.")]
Web = Annotated[
    int | None,
    option(RESULTS, "--web", "PORT", "Serve a page to watch, draw and correct boxes in.", min=0, max=65535),
]
WebHost = Annotated[
    str | None, option(RESULTS, "--web-host", "HOST", "Where that page listens, if not on loopback.")
]


def parse_box(text: str) -> list[float]:
    """Read `128,79,64,78`, also with spaces or brackets, as Python and OpenCV print a box."""
    with suppress(ValueError):
        numbers = [float(part) for part in re.split(r"\s*[,;]\s*|\s+", text.strip().strip("()[]{} "))]
        if len(numbers) == 4:
            return numbers
    raise InputError(f"--box {text!r} must be four numbers: X,Y,W,H")


def parse_settings(texts: list[str] | None) -> dict[str, Any]:
    """A value stays text, which the parameter's type then reads, unless it is a list in JSON."""
    settings: dict[str, Any] = {}
    for text in texts or ():
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"--set {text!r} must be written as STAGE.PARAM=VALUE")
        settings[key.strip()] = value
        if value.startswith("["):
            with suppress(ValueError, RecursionError):
                settings[key.strip()] = json.loads(value)
    return settings
