"""`haartrack run`."""

from pathlib import Path
from typing import Annotated

import typer

from haartrack.errors import InputError
from haartrack.tools.cli import options
from haartrack.tools.cli.options import TRACKER, option

PANEL = "Track"
_INPUT, _HOSTS = "Frames and targets", "Other programs and hosts"

_Source = Annotated[
    str | None,
    typer.Argument(
        metavar="SOURCE", help="A video, a folder or glob of images, a camera (0), a URL, or - for stdin."
    ),
]
_Box = Annotated[
    list[str] | None,
    option(
        _INPUT,
        "--box",
        "X,Y,W,H",
        "A target in the first frame. May be repeated. Without it, drag boxes in a window.",
    ),
]
_Boxes = Annotated[
    Path | None,
    option(_INPUT, "--boxes", "FILE", "A table of boxes that add, correct and remove targets at any frame."),
]
_Start = Annotated[str | None, option(_INPUT, "--start", "WHEN", "The first frame: 120, 4.5s or 1:02.5.")]
_End = Annotated[str | None, option(_INPUT, "--end", "WHEN", "Stop before this frame or time.")]
_Workers = Annotated[
    int | None,
    option(TRACKER, "--workers", "N", "Share scoring among N processes. It changes no box.", min=0),
]
_Profile = Annotated[bool, option(TRACKER, "--profile", "", "Say where the time went, stage by stage.")]
_Name = Annotated[
    str | None, option(_HOSTS, "--name", "NAME", "The name that attach, control and ps know this run by.")
]
_Listen = Annotated[
    str | None, option(_HOSTS, "--listen", "tcp://HOST:PORT", "Take workers from other hosts.")
]
_Keys = Annotated[Path | None, option(_HOSTS, "--keys", "DIR", "The keys that those workers must hold.")]


def command(
    source: _Source = None,
    box: _Box = None,
    boxes: _Boxes = None,
    start: _Start = None,
    end: _End = None,
    out: options.Out = None,
    format: options.Format = None,
    record: options.Record = None,
    view: options.View = False,
    draw: options.Draw = False,
    layers: options.Layers = None,
    web: options.Web = None,
    web_host: options.WebHost = None,
    pipeline: options.Pipeline = "default",
    settings: options.Settings = None,
    workers: _Workers = None,
    in_process: options.InProcess = False,
    seed: options.Seed = 0,
    profile: _Profile = False,
    name: _Name = None,
    listen: _Listen = None,
    keys: _Keys = None,
) -> None:
    """Track targets through a video or a live stream.

    \b
    haartrack run clip.mp4 --box 128,79,64,78 --out tracks.csv --record out.mp4
    haartrack run clip.mp4 --start 1:30 --view --draw
    haartrack run rtsp://camera.local/stream --box 600,300,80,160 --out -
    haartrack run --pipeline my_graph.toml
    """
    from haartrack.graph import apply_settings, read_plan, set_source
    from haartrack.processes import RunOptions
    from haartrack.stages.source import locate
    from haartrack.system import POSIX
    from haartrack.tools.cli.launch import launch, prepare
    from haartrack.tools.cli.sinks import SinkOptions, add_sinks

    needs_processes = name or listen or keys or workers not in (None, 1)
    if in_process and needs_processes:
        raise InputError("--workers, --name, --listen and --keys need processes: leave out --in-process")
    plan = read_plan(pipeline)
    apply_settings(plan, options.parse_settings(settings))
    first = [options.parse_box(text) for text in box] if box else None
    place = {} if source is None else locate(source)
    set_source(plan, {**place, "boxes": first, "keyframes": boxes, "start": start, "end": end})
    drawn = layers or ("all" if draw else None)
    sinks = SinkOptions(
        out=out, format=format, record=record, view=view, draw=drawn, web=web, web_host=web_host
    )
    add_sinks(plan, sinks)
    direct = in_process or not (POSIX or needs_processes)
    launch(prepare(plan, workers), seed, None if direct else RunOptions(name, listen, keys), profile)
