"""`haartrack eval`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from haartrack.errors import InputError
from haartrack.tools.cli import options
from haartrack.tools.cli.options import RESULTS, TRACKER, option

PANEL = "Measure"
_CLIPS = "Clips"

_Folder = Annotated[
    Path, typer.Argument(metavar="FOLDER", help="OTB, VOT, TLD, UAV123, LaSOT or GOT-10k style clips.")
]
_Trackers = Annotated[
    list[str] | None,
    option(
        TRACKER,
        "--tracker",
        "NAME|FILE",
        "A pipeline, or OpenCV's csrt, kcf, mil, mosse, boosting, medianflow, tld, nano or vit. "
        "May be repeated.",
        show_default="default",
    ),
]
_Seeds = Annotated[
    list[int] | None,
    option(TRACKER, "--seed", "N", "May be repeated, to average over seeds.", min=0, show_default="0"),
]
Models = Annotated[
    Path | None, option(TRACKER, "--models", "DIR", "The folder with the ONNX files of nano and vit.")
]
_Only = Annotated[list[str] | None, option(_CLIPS, "--only", "NAMES", "Only these clips: David,Girl.")]
_Frames = Annotated[int | None, option(_CLIPS, "--frames", "N", "Stop each clip after N frames.", min=2)]
_Each = Annotated[bool, option(RESULTS, "--each", None, "Print a row for every clip.")]
_Out = Annotated[
    Path | None,
    option(RESULTS, "--out", "DIR", "For JSON, plots and contact sheets.", show_default="eval-DATE-TIME"),
]


def command(
    folder: _Folder,
    trackers: _Trackers = None,
    settings: options.Settings = None,
    seeds: _Seeds = None,
    models: Models = None,
    only: _Only = None,
    frames: _Frames = None,
    each: _Each = False,
    out: _Out = None,
) -> None:
    """Score trackers on labelled clips.

    \b
    haartrack eval OTB100
    haartrack eval OTB100 --tracker default --tracker csrt --only David,Girl --each
    haartrack eval OTB100 --set particles.count=400 --seed 0 --seed 1 --seed 2
    """
    from haartrack.tools.cli.compiling import ready_kernels
    from haartrack.tools.cli.progress_bar import progress_bar
    from haartrack.tools.evaluation import choose, evaluate, find_clips, report
    from haartrack.tools.evaluation.markdown import markdown_table

    overrides, seeds = options.parse_settings(settings), list(dict.fromkeys(seeds or [0]))
    names = [name.strip() for text in only or () for name in text.split(",") if name.strip()]
    clips = [clip.cut(frames) for clip in find_clips(folder, names)]
    factories = [choose(name, overrides, models) for name in dict.fromkeys(trackers or ["default"])]
    if overrides and not any(factory.seeded for factory in factories):
        raise InputError("--set changes pipelines, and every --tracker here is OpenCV's")
    out = report.prepare(out or Path(time.strftime("eval-%Y%m%d-%H%M%S")))
    method = {"folder": str(folder), "seeds": seeds, "settings": overrides, "frames": frames}
    ready_kernels()
    with progress_bar("clips", len(clips)) as advance:
        for results in evaluate(factories, clips, seeds):
            report.write_json(results, method, out)  # after every clip: a long run may be cut short
            advance()
    print(markdown_table(report.table(results, each)))
    report.write_pictures(results, clips, out)
    typer.echo(f"\nThe results are in {out}", err=True)
