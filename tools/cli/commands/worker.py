"""`haartrack worker`."""

import logging
import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

PANEL = "Running pipelines and other hosts"


def command(
    address: Annotated[str, typer.Argument(metavar="tcp://HOST:PORT", help="What the run gave to --listen.")],
    keys: Annotated[Path, typer.Option(metavar="DIR", help="A folder from `haartrack keys`.")],
    host: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run the stages that the graph places on this host.")
    ] = None,
    pipeline: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="A graph file whose own stage classes the run may ask for."),
    ] = None,
    stay: Annotated[bool, typer.Option("--stay", help="When the run ends, wait for the next one.")] = False,
) -> None:
    """Score particles for a run on another host. Start one for each core, before or after the run.

    \b
    haartrack worker tcp://10.0.0.1:7700 --keys keys
    """
    from haartrack.processes.remote import worker as remote

    remote.log.setLevel(logging.INFO)
    remote.log.addHandler(logging.StreamHandler())
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tells the run that it is leaving
    with suppress(KeyboardInterrupt):
        remote.serve_remotely(address, keys, host, pipeline or (), stay)
