"""Run a graph for a command: check it, get the first boxes, call either runner, and print the summary."""

import sys
from contextlib import closing
from queue import SimpleQueue

import typer

from haartrack.direct import run_direct
from haartrack.errors import StallError
from haartrack.graph import Graph, Plan, check
from haartrack.graph.outputs import guard_outputs, output_files
from haartrack.io.files import is_stdout
from haartrack.processes import RunOptions, run_processes
from haartrack.runtime.stalls import stall_error
from haartrack.tools.cli.compiling import ready_kernels
from haartrack.tools.cli.interrupts import Stopper
from haartrack.tools.cli.profile import timed, times_table, work_table
from haartrack.tools.cli.progress import FrameCounter, say
from haartrack.tools.cli.targets import check_or_pick_boxes
from haartrack.tools.cli.web import with_page
from haartrack.values import Request, State


def prepare(plan: Plan, workers: int | None = None) -> Graph:
    """Check all that can be checked without opening the source."""
    graph = check(plan)
    guard_outputs(graph)  # the runner does too, but only after the user has drawn boxes
    return graph if workers is None else graph.with_workers(workers)


def launch(graph: Graph, seed: int, options: RunOptions | None, profile: bool = False) -> None:
    """Run with a process for each stage, or by direct calls if there are no `options`."""
    graph = check_or_pick_boxes(graph, named=bool(options and options.name))
    ready_kernels()
    with with_page(graph, direct=options is None) as graph:
        _run(graph, seed, options, profile)


def _run(graph: Graph, seed: int, options: RunOptions | None, profile: bool) -> None:
    paths = output_files(graph)
    requests: SimpleQueue[Request] = SimpleQueue()
    # Rows that are printed to the terminal would garble the progress bar.
    counter = FrameCounter(bar=not (any(map(is_stdout, paths)) and sys.stdout.isatty()))
    stopper = Stopper(requests)
    try:
        with stopper.installed(), closing(counter):
            if options is None:
                times = _run_direct(graph, seed, requests, counter, stopper)
            else:
                times = _run_processes(graph, seed, requests, counter, options)
    except (KeyboardInterrupt, StallError) as error:
        if stopper.signal is None:
            raise
        if stall := (stall_error(stopper.stalled) if stopper.stalled else str(error)):
            say(f"haartrack: error: {stall}")
        raise typer.Exit(128 + stopper.signal) from None

    written = [path for path in paths if counter.frames and not is_stdout(path) and path.exists()]
    say(counter.summary(written, interrupted=stopper.signal is not None))
    if not any(node.is_sink for node in graph.nodes.values()):
        say("The tracks were not kept: add --out tracks.csv or --record out.mp4.")
    if profile:
        say(f"\n{times}")
    if stopper.signal is not None:
        raise typer.Exit(128 + stopper.signal)  # as shells report it


def _run_processes(
    graph: Graph, seed: int, requests: SimpleQueue[Request], counter: FrameCounter, options: RunOptions
) -> str:
    """Returns the profile."""
    report = run_processes(
        graph, seed, requests, options, lambda it: counter.count(it.total, it.lost, it.preview, it.revised)
    )
    return times_table(report.stages, counter.frames)


def _run_direct(
    graph: Graph, seed: int, requests: SimpleQueue[Request], counter: FrameCounter, stopper: Stopper
) -> str:
    """Returns the profile."""
    graph, work = timed(graph)
    with closing(run_direct(graph, seed, requests, stopper.on_stall)) as steps:
        for frame, tracks in steps:
            lost = sum(track.state is State.LOST for track in tracks.values())
            counter.count(frame.total, lost, frame.preview, frame.revised)
    return work_table(work, counter.frames)
