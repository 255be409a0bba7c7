"""Gather the commands into one Typer application, and run one."""

import os
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from haartrack.errors import HaartrackError, InputError
from haartrack.tools.cli import commands
from haartrack.tools.cli.exits import Exit, explain

_LEADING = ("run", "demo")  # the help lists these first, then the rest by name


def run_command(arguments: list[str]) -> int:
    """Return the exit code. A failure that has an explanation becomes one line on stderr."""
    try:
        return _build_app()(arguments, prog_name="haartrack", standalone_mode=False) or Exit.DONE
    except (HaartrackError, typer.TyperException, ImportError, OSError) as error:
        if os.environ.get("HAARTRACK_TRACEBACK"):
            raise
        print(f"haartrack: error: {explain(error)}", file=sys.stderr)
        return Exit.BAD_INPUT if isinstance(error, InputError | typer.TyperException) else Exit.FAILED


def _build_app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="rich",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_haartrack)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in sorted(names, key=lambda name: ((*_LEADING, name).index(name), name)):
        module = import_module(f"{commands.__name__}.{name}")
        app.command(name, rich_help_panel=module.PANEL)(module.command)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("haartrack", version("haartrack"))
        raise typer.Exit


def _haartrack(
    version: Annotated[
        bool,
        typer.Option(
            "--version", metavar="", callback=_show_version, is_eager=True, help="Show the version."
        ),
    ] = False,
) -> None:
    """Draw a box around anything in a video and follow it.

    \b
      haartrack demo
      haartrack run clip.mp4 --box 128,79,64,78 --out tracks.csv --record out.mp4
    """
