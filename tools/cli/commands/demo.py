"""`haartrack demo`."""

from pathlib import Path
from typing import Annotated

import typer

from haartrack.errors import InputError
from haartrack.tools.cli import options

PANEL = "Track"
_FOLDER = Path("haartrack-demo")


def command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where its files go.")] = _FOLDER,
    view: options.View = False,
    draw: options.Draw = False,
    layers: options.Layers = None,
    web: options.Web = None,
    pipeline: options.Pipeline = "default",
    in_process: options.InProcess = False,
    seed: options.Seed = 0,
) -> None:
    """Make a short scene and track a balloon past a look-alike and behind a cloud.

    \b
    haartrack demo
    haartrack demo --view --draw
    haartrack demo --web 8000
    """
    from haartrack.graph import read_plan, set_source
    from haartrack.io.files import writing
    from haartrack.processes import RunOptions
    from haartrack.system import POSIX
    from haartrack.tools.cli.launch import launch, prepare
    from haartrack.tools.cli.progress import say
    from haartrack.tools.cli.sinks import SinkOptions, add_sinks
    from haartrack.tools.scene import Scene

    scene, video = Scene(seed=seed), folder / "balloon-scene.mp4"
    box = scene.box(0).rounded()
    plan = read_plan(pipeline)
    # With --web, the user draws the boxes on the page.
    set_source(plan, {"path": video, "boxes": [box] if web is None else None})
    drawn = layers or ("all" if draw else "mask,threats")
    # Not tracks.csv or out.mp4: in a folder of the user's, those may be real results.
    out, record = folder / "balloon-tracks.csv", folder / "balloon-tracked.mp4"
    add_sinks(plan, SinkOptions(out=out, record=record, view=view, draw=drawn, web=web))
    with writing(folder, InputError):
        folder.mkdir(parents=True, exist_ok=True)
    graph = prepare(plan)
    with writing(video):
        scene.write(video)
    say(f"Made {video}; the balloon starts at --box {','.join(map(str, box))}")
    launch(graph, seed, RunOptions() if POSIX and not in_process else None)
