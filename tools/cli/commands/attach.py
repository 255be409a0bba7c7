"""`haartrack attach`."""

from contextlib import suppress
from typing import Annotated

import typer

from haartrack.errors import HaartrackError, InputError
from haartrack.tools.cli import options
from haartrack.tools.cli.options import RESULTS, option

PANEL = "Running pipelines and other hosts"

_Sink = Annotated[
    str | None, option(RESULTS, "--sink", "CLASS", "A sink of your own, by import path. Its name is `sink`.")
]
_Settings = Annotated[
    list[str] | None, option(RESULTS, "--set", "SINK.PARAM=VALUE", "Set a sink's parameter. May be repeated.")
]
_Pipeline = Annotated[
    list[str] | None,
    option(RESULTS, "--pipeline", "FILE", "A graph file whose own value types a sink reads."),
]


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A run, as `haartrack ps` lists it.")],
    out: options.Out = None,
    format: options.Format = None,
    record: options.Record = None,
    view: options.View = False,
    draw: options.Draw = False,
    layers: options.Layers = None,
    web: options.Web = None,
    web_host: options.WebHost = None,
    sink: _Sink = None,
    settings: _Settings = None,
    pipeline: _Pipeline = None,
) -> None:
    """Record or watch a running pipeline. Ctrl+C detaches, and the run goes on.

    \b
    haartrack attach door --view
    haartrack attach door --record visit.mp4 --out visit.csv
    haartrack attach door --sink alarms.Doorbell --set sink.volume=3
    """
    from haartrack.api.attach import attach
    from haartrack.graph import Plan, StagePlan
    from haartrack.tools.cli.interrupts import detach_on_signals
    from haartrack.tools.cli.progress import say
    from haartrack.tools.cli.sinks import SinkOptions, add_sinks
    from haartrack.tools.cli.web import with_attached_page

    plan = Plan("the attached sinks")
    drawn = layers or ("all" if draw else None)
    sinks = SinkOptions(
        out=out, format=format, record=record, view=view, draw=drawn, web=web, web_host=web_host
    )
    add_sinks(plan, sinks)
    if sink is not None:
        plan.stages["sink"] = StagePlan(sink)
    if not plan.stages:
        raise InputError("say what to attach: --out, --record, --view, --web or --sink")
    for key, value in options.parse_settings(settings).items():
        plan.set(key, value)
    with with_attached_page(plan, name):
        outcome = attach(name, plan, pipeline or (), detach_on_signals)
        with suppress(OSError):  # the terminal has been closed
            say(f"Detached after {outcome.frames} frames; {outcome.missed} more were missed.")
        if outcome.failure:
            raise HaartrackError(f"the run {name!r} failed: {outcome.failure}")
        if not outcome.ended:
            raise typer.Exit  # an open page is then told that the run goes on
