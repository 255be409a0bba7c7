"""`haartrack bench`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from haartrack.errors import HaartrackError, InputError, suggest
from haartrack.tools.cli import options
from haartrack.tools.cli.commands.eval import Models
from haartrack.tools.cli.options import TRACKER, option

PANEL = "Measure"
_INPUTS = "Inputs"

_Sections = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SECTION]...",
        help="update, scaling, enlarged, endurance, run, workers, sinks, live, viewer, batch, script, "
        "decoding, start or memory.",
        show_default="all",
    ),
]
_Pipelines = Annotated[
    list[str] | None,
    option(
        TRACKER,
        "--pipeline",
        "NAME|FILE",
        "May be repeated. Only `update` and `run` use more than the first.",
        show_default="all shipped",
    ),
]
_Video = Annotated[Path | None, option(_INPUTS, "--video", "FILE", "Use this in place of the small scene.")]
_Box = Annotated[str | None, option(_INPUTS, "--box", "X,Y,W,H", "The target in that video.")]
_Clips = Annotated[Path | None, option(_INPUTS, "--clips", "FOLDER", "Labelled clips, for `enlarged`.")]
_Frames = Annotated[
    int,
    option(_INPUTS, "--frames", "N", "The length of the inputs. Fewer is quicker, but less exact.", min=3),
]


def command(
    sections: _Sections = None,
    pipelines: _Pipelines = None,
    models: Models = None,
    video: _Video = None,
    box: _Box = None,
    clips: _Clips = None,
    frames: _Frames = 300,
) -> None:
    """Measure speed and memory, and print the figures as Markdown. Running every section takes minutes.

    \b
    haartrack bench --models models > speed.md
    haartrack bench update workers --video clip.mp4 --box 128,79,64,78
    """
    from haartrack.tools.cli.extras import require

    require("psutil", extra="bench")
    from haartrack.graph import shipped
    from haartrack.tools.bench import SECTIONS, Setup, report
    from haartrack.tools.cli.compiling import ready_kernels
    from haartrack.tools.evaluation import choose
    from haartrack.values import Box

    for name in sections or ():
        if name not in SECTIONS:
            raise InputError(f"there is no section {name!r}; {suggest(name, SECTIONS)}")
    if (video is None) != (box is None):
        raise InputError("--video and --box go together")
    given = (video, Box(*options.parse_box(box))) if video and box else None
    pipelines = pipelines or sorted(shipped(), key=lambda name: (name != "default", name))
    for name in [*pipelines, *(["nano"] if models else [])]:
        choose(name, models=models)  # raises now if the name or the models are wrong
    ready_kernels()
    failed: list[str] = []
    with tempfile.TemporaryDirectory(prefix="haartrack-bench-") as scratch:
        setup = Setup(Path(scratch), pipelines, frames, given, clips, models)
        for text in report(setup, list(dict.fromkeys(sections or SECTIONS)), failed):
            print(text, end="\n\n", flush=True)
    if failed:
        raise HaartrackError(f"could not measure {', '.join(failed)}")
