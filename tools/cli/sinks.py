"""Turn the options that ask for results into sinks."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from haartrack.errors import InputError
from haartrack.graph import Plan, add_sink


@dataclass(frozen=True, kw_only=True)
class SinkOptions:
    out: Path | None = None
    format: str | None = None
    record: Path | None = None
    view: bool = False
    draw: str | None = None
    web: int | None = None
    web_host: str | None = None


def add_sinks(plan: Plan, options: SinkOptions) -> None:
    """Switch on the sinks that the options ask for, and pass the options on to those that are on already."""
    asked = {"out": options.out, "record": options.record, "view": options.view or None, "web": options.web}
    enabled = {name for name, stage in plan.stages.items() if stage.enabled}
    names = [name for name, value in asked.items() if name in enabled or value is not None]
    for given, option, owners in (
        (options.format, "--format", ["out"]),
        (options.draw, "--draw or --layers", ["record", "view"]),
        (options.web_host, "--web-host", ["web"]),
    ):
        if given is not None and not set(owners) & set(names):
            raise InputError(f"{option} needs {' or '.join(f'--{owner}' for owner in owners)}")
    params: dict[str, dict[str, Any]] = {
        "out": {"path": options.out, "format": options.format},
        "record": {"path": options.record, "draw": options.draw},
        "view": {"draw": options.draw},
        "web": {"port": options.web, "host": options.web_host},
    }
    for name in names:
        add_sink(plan, name, {param: value for param, value in params[name].items() if value is not None})
