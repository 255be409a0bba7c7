"""Bring a graph file of an earlier format version up to date as it is read. The file is not changed."""

import re
from typing import NamedTuple

from msgspec import structs

from haartrack.graph.plan import InputPlan, StagePlan

VERSION = 2


class _Changes(NamedTuple):
    packages: dict[str, str]  # of stage classes that have moved
    ports: dict[tuple[str, str], str]  # that have been renamed, by stage class and old name


# For each earlier version, what the next one changed.
_CHANGES = {
    1: _Changes(
        packages={
            "haartrack.stages.grey": "haartrack.stages.papers.common",
            "haartrack.stages.wang": "haartrack.stages.papers.wang",
            "haartrack.stages.woodley": "haartrack.stages.papers.woodley",
        },
        ports={
            ("haartrack.stages.assess.Assessment", "looks"): "templates",
            ("haartrack.stages.reselect.Reselection", "looks"): "templates",
        },
    )
}


def migrate(stages: dict[str, StagePlan], inherited: dict[str, StagePlan], version: int) -> None:
    """Update the stage tables of one file of that version. A class is spelt `a.b.C` or `a.b:C`."""
    for earlier in range(version, VERSION):
        changes = _CHANGES[earlier]
        for stage in stages.values():
            for old, new in changes.packages.items():
                stage.cls = stage.cls and re.sub(rf"^{re.escape(old)}(?=[.:])", new, stage.cls)
        classes = {
            name: it.cls.replace(":", ".") for name, it in [*inherited.items(), *stages.items()] if it.cls
        }
        renamed = {
            f"{name}.{old}": f"{name}.{new}"
            for name, cls in classes.items()
            for (owner, old), new in changes.ports.items()
            if cls == owner
        }
        for name, stage in stages.items():
            stage.inputs = {
                renamed.get(f"{name}.{port}", f"{name}.{port}").removeprefix(f"{name}."): _rewired(
                    origin, renamed
                )
                for port, origin in stage.inputs.items()
            }


def _rewired(origin: str | InputPlan, renamed: dict[str, str]) -> str | InputPlan:
    if isinstance(origin, str):
        return renamed.get(origin, origin)
    return structs.replace(origin, origin=renamed.get(origin.origin, origin.origin))
