"""`haartrack batch`."""

import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from haartrack.errors import InputError
from haartrack.tools.cli import options
from haartrack.tools.cli.exits import Exit, explain
from haartrack.tools.cli.options import RESULTS, option

PANEL = "Track"
_CLUSTER = "Cluster"

_Manifest = Annotated[
    Path, typer.Argument(metavar="MANIFEST", help="A table with a row for each target: source,x,y,w,h.")
]
_Out = Annotated[Path, option(RESULTS, "--out", "DIR", "The folder that gets a table for each video.")]
_Format = Annotated[str, option(RESULTS, "--format", "NAME", "csv, jsonl, mot, otb or cvat.")]
_Workers = Annotated[
    int | None,
    option(_CLUSTER, "--workers", "N", "Videos at once on this machine.", min=1, show_default="one a core"),
]
_Scheduler = Annotated[
    str | None, option(_CLUSTER, "--scheduler", "ADDRESS", "Use this Dask scheduler, not a local cluster.")
]


def command(
    manifest: _Manifest,
    out: _Out = Path("tracks"),
    format: _Format = "csv",
    pipeline: options.Pipeline = "default",
    settings: options.Settings = None,
    seed: options.Seed = 0,
    workers: _Workers = None,
    scheduler: _Scheduler = None,
) -> None:
    """Track many videos, on every core or on a Dask cluster. A second run skips what is done.

    \b
    haartrack batch videos.csv --out tracks
    haartrack batch videos.csv --scheduler tls://head:8786
    """
    from haartrack.tools.cli.extras import require

    require("distributed", "cryptography", extra="batch")
    from haartrack.graph import read_plan
    from haartrack.tools.batch import Method, Status, cluster, read_manifest, run_batch
    from haartrack.tools.cli.compiling import ready_kernels
    from haartrack.tools.cli.progress import say
    from haartrack.tools.cli.progress_bar import progress_bar

    if scheduler and workers:
        raise InputError("--workers sizes a local cluster; a scheduler has its own")
    plan = read_plan(pipeline)
    for key, value in options.parse_settings(settings).items():
        plan.set(key, value)
    videos, method = read_manifest(manifest), Method(plan, seed, format.lower())
    method.graph()  # refuses a bad pipeline
    if not scheduler:
        ready_kernels()  # or on the first run ever, each worker would compile them for itself
    counts, frames, start = Counter[Status](), 0, time.monotonic()
    warned = 0
    outcomes = run_batch(videos, method, out, lambda waiting: cluster(scheduler, workers, waiting))
    with closing(outcomes), progress_bar("videos", len(videos)) as advance:
        for outcome in outcomes:
            counts[outcome.status] += 1
            frames += outcome.frames
            level = "error" if outcome.status is Status.FAILED else "warning"
            warned += level == "warning" and bool(outcome.messages)
            for message in outcome.messages:
                say(f"haartrack: {level}: " + explain(Exception(f"{outcome.video.name}: {message}")))
            advance()
    tallies = ", ".join(f"{counts[status]} {status}" for status in Status)
    if warned:
        tallies += f"; {warned} damaged or with other warnings"
    print(f"{tallies}; {frames} frames in {time.monotonic() - start:.1f} s. The tables are in {out}")
    if counts[Status.FAILED]:
        raise typer.Exit(Exit.FAILED)
