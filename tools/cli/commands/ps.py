"""`haartrack ps`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from haartrack.processes import RunStatus

PANEL = "Running pipelines and other hosts"


def command(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Show this run alone.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object, by run name.")] = False,
) -> None:
    """List your runs, with each stage's rate and latency.

    \b
    haartrack ps
    haartrack ps door --json
    """
    from haartrack.processes import list_runs, run_status

    runs = list_runs() if name is None else {name: run_status(name)}
    if as_json:
        print(json.dumps({name: status and asdict(status) for name, status in runs.items()}, indent=2))
    else:
        blocks = ("\n".join(_lines(it)) if it else f"{name}: does not answer" for name, it in runs.items())
        print("\n\n".join(blocks) or "No runs.")


def _lines(run: "RunStatus") -> Iterator[str]:
    facts = [
        run.state,
        f"pid {run.pid}",
        f"pipeline {run.pipeline}",
        f"up {timedelta(seconds=int(run.seconds))}",
    ]
    if progress := run.progress:
        facts.append(f"{progress.step + 1}{f' of {progress.total}' if progress.total else ''} frames")
        facts.append(f"target ids {' '.join(map(str, run.targets)) or 'none'} ({progress.lost} lost)")
    if run.restarts:
        facts.append(f"worker restarts {run.restarts}")
    yield f"{run.name}: {', '.join(facts)}"
    width = max(len(stage.name) for stage in run.stages) + 2
    yield f"  {'STAGE':{width}}{'PID':>8}{'FRAMES':>10}{'PER SECOND':>12}{'WORK MS':>10}{'LATENCY MS':>12}"
    for stage in run.stages:
        figures = f"{stage.steps:10}{stage.rate:12.1f}{stage.work_ms:10.2f}{stage.latency_ms:12.2f}"
        yield f"  {stage.name:{width}}{stage.pid or '':>8}{figures}"
        for worker in stage.workers:
            where = "remote" if worker.remote else f"pid {worker.pid}"
            yield f"    worker {worker.name!r} ({where}): {worker.share:.0%} of the work, {worker.jobs} jobs"
