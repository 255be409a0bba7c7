"""`haartrack keys`."""

from pathlib import Path
from typing import Annotated

import typer

PANEL = "Running pipelines and other hosts"


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to keep the keys.")],
    add: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Allow one more worker key, which can be withdrawn alone."),
    ] = None,
) -> None:
    """Make the keys that let workers on other hosts join a run.

    \b
    haartrack keys keys
    haartrack keys keys --add attic
    """
    from haartrack.processes.remote.keys import add_worker, make_keys

    if add is None:
        make_keys(folder)
        print(f"Wrote keys to {folder}. A worker's host needs run.key and worker.key_secret from there.")
    else:
        bundle = add_worker(folder, add)
        print(f"Copy {bundle} to the worker's host. To withdraw it, delete {folder / 'allowed' / add}.key.")
