"""`haartrack control`."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from haartrack.errors import InputError
from haartrack.tools.cli.options import parse_box

if TYPE_CHECKING:
    from haartrack.processes import RunStatus
    from haartrack.values import Command

PANEL = "Running pipelines and other hosts"


class Action(StrEnum):
    ADD = "add"
    CORRECT = "correct"
    REMOVE = "remove"
    PAUSE = "pause"
    RESUME = "resume"
    STEP = "step"
    STOP = "stop"


_NEEDS = {Action.ADD: {"--box"}, Action.CORRECT: {"--id", "--box"}, Action.REMOVE: {"--id"}}
_ALLOWS = {Action.ADD: {"--id", "--label"}, Action.CORRECT: {"--label"}}


def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A run, as `haartrack ps` lists it.")],
    action: Annotated[Action, typer.Argument(metavar="ACTION", help=f"{', '.join(Action)}.")],
    target: Annotated[int | None, typer.Option("--id", metavar="N", help="The target's id.", min=0)] = None,
    box: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="Where the target is now.")] = None,
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="A name for the target.")] = None,
) -> None:
    """Add, correct or remove a target of a running pipeline, or pause, resume or stop it.

    \b
    haartrack control door add --box 600,300,80,160 --label courier
    haartrack control door correct --id 0 --box 128,79,64,78
    haartrack control door remove --id 1
    haartrack control door stop
    """
    from haartrack.processes import run_status, send_request
    from haartrack.values import Box, Command, Playback

    options = {"--id": target, "--box": box, "--label": label}
    given = {option for option, value in options.items() if value is not None}
    needs = _NEEDS.get(action, set())
    if missing := needs - given:
        raise InputError(f"{action} needs {' and '.join(sorted(missing))}")
    if spare := given - needs - _ALLOWS.get(action, set()):
        raise InputError(f"{action} takes no {' or '.join(sorted(spare))}")
    if not needs:
        send_request(name, Playback(action))
        return
    asked = Command(None if box is None else Box(*parse_box(box)), target, label or "")
    _check(action, asked, run_status(name))
    if send_request(name, asked).state == "paused":
        print(f"The run is paused: this takes effect at its next frame (haartrack control {name} step).")


def _check(action: Action, asked: "Command", run: "RunStatus") -> None:
    """Refuse a bad command here. The run would only log it, or would take it for another action."""
    import numpy as np

    from haartrack.runtime.targets import TargetRegistry
    from haartrack.values import Frame

    if action is Action.ADD and asked.target in run.targets:
        raise InputError(f"there is a target {asked.target} already; correct it, or leave out --id")
    if action is not Action.ADD and asked.target not in run.targets:
        ids = ", ".join(map(str, run.targets)) or "none"
        raise InputError(f"there is no target {asked.target} to {action}; the run has {ids}")
    if run.size is not None:
        blank = Frame(np.broadcast_to(np.uint8(0), run.size[::-1]), 0, 0.0)
        TargetRegistry(dict(run.targets)).admit(asked, blank)
