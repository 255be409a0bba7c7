"""`haartrack reproduce`."""

import pkgutil
from pathlib import Path
from typing import Annotated

import typer

from haartrack.errors import InputError, suggest
from haartrack.tools.cli import options
from haartrack.tools.cli.options import RESULTS, option
from haartrack.tools.experiments import EXPERIMENTS

PANEL = "Measure"
_DATA = "Data"

_Name = Annotated[str, typer.Argument(metavar="NAME", help=f"One of {', '.join(EXPERIMENTS)}.")]
_Data = Annotated[
    Path | None,
    typer.Argument(
        metavar="[DATA]", help="A labelled clip, a folder of them, or a video.", show_default="the demo scene"
    ),
]
_Boxes = Annotated[
    list[str] | None, option(_DATA, "--box", "X,Y,W,H", "wang-tracks: a target in a video. May be repeated.")
]
_Centres = Annotated[
    Path | None, option(_DATA, "--centres", "FILE", "wang-tracks: person,frame,x,y, in the order of --box.")
]
_Clear = Annotated[str | None, option(_DATA, "--clear", "A:B", "woodley-model: frames with no occlusion.")]
_Occluded = Annotated[
    str | None, option(_DATA, "--occluded", "A:B", "woodley-model: frames with an occlusion.")
]
_Show = Annotated[
    str | None,
    option(RESULTS, "--show", "FRAMES", "wang-tracks, woodley-tracks: frames to show: 0,60,90."),
]
_Out = Annotated[Path, option(RESULTS, "--out", "DIR", "For each figure, a PNG and its numbers as JSON.")]


def command(
    name: _Name,
    data: _Data = None,
    boxes: _Boxes = None,
    centres: _Centres = None,
    clear: _Clear = None,
    occluded: _Occluded = None,
    show: _Show = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    out: _Out = Path("figures"),
) -> None:
    """Repeat an experiment from one of the two papers.

    \b
    haartrack reproduce wang-tracks                  figs. 3 to 5: tracks, threats, features
    haartrack reproduce wang-ablation OTB100         reselection on and off
    haartrack reproduce woodley-model                figs. 1, 2 and 5: bases, outliers
    haartrack reproduce woodley-tracks OTB100/Dudek  figs. 3, 4 and 6 to 8: mask, features
    haartrack reproduce woodley-ablation OTB100      the mask on and off
    """
    from haartrack.tools.cli.extras import require

    if name not in EXPERIMENTS:
        raise InputError(f"there is no experiment {name!r}; {suggest(name, EXPERIMENTS)}")
    function, accepted = EXPERIMENTS[name]
    given = {
        "box": boxes,
        "centres": centres,
        "clear": clear,
        "occluded": occluded,
        "show": show,
        "set": settings,
    }
    if unused := [key for key, value in given.items() if value and key not in accepted]:
        raise InputError(f"{name} does not take --{unused[0]}")
    require("matplotlib", extra="plot")

    from haartrack.io.files import check_writable, writing
    from haartrack.tools.cli.progress import say
    from haartrack.tools.evaluation.markdown import markdown_table
    from haartrack.tools.experiments.setup import Setup
    from haartrack.values import Box

    setup = Setup(
        data,
        tuple(Box(*options.parse_box(text)) for text in boxes or ()),
        centres,
        _span("--clear", clear),
        _span("--occluded", occluded),
        tuple(sorted(set(_frames("--show", show, ",")))),
        options.parse_settings(settings),
        seed,
    )
    with writing(out, InputError):
        out.mkdir(parents=True, exist_ok=True)
    check_writable(out / f"{name}.json")
    for result in pkgutil.resolve_name(f"haartrack.tools.experiments.{function}")(setup):
        say(f"Wrote {result.write(out)} and its .json")
        if result.table:
            print(markdown_table(result.table), end="\n\n")


def _frames(flag: str, text: str | None, separator: str) -> list[int]:
    parts = text.split(separator) if text else []
    if not all(part.strip().isdecimal() and len(part) < 10 for part in parts):
        raise InputError(f"{flag} {text!r} must be frame numbers with {separator!r} between them")
    return [int(part) for part in parts]


def _span(flag: str, text: str | None) -> range | None:
    match _frames(flag, text, ":"):
        case []:
            return None
        case [first, end] if first < end:
            return range(first, end)
    raise InputError(f"{flag} {text!r} must be FIRST:END, where END is the frame after the last")
