"""Gather the commands into one Typer application."""

import pkgutil
from importlib import import_module
from typing import Annotated

import typer

from haartrack.tools.cli import commands

_LEADING = ("run", "demo")  # the help lists these first, then the rest by name


def build_app() -> typer.Typer:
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
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Draw a box around anything in a video and follow it.

    \b
      haartrack demo
      haartrack run clip.mp4 --box 128,79,64,78 --out tracks.csv --record out.mp4
    """
