"""Bring a graph file of an earlier format version up to date as it is read. The file is not changed."""

import re

from haartrack.graph.plan import StagePlan

VERSION = 2

# For each earlier version, the packages of stage classes that the next version moved.
_MOVED = {
    1: {
        "haartrack.stages.grey": "haartrack.stages.papers.common",
        "haartrack.stages.wang": "haartrack.stages.papers.wang",
        "haartrack.stages.woodley": "haartrack.stages.papers.woodley",
    }
}


def migrate(stage: StagePlan, version: int) -> None:
    """Update one stage table of a file of that version. A class is spelt `a.b.C` or `a.b:C`."""
    for earlier in range(version, VERSION):
        for old, new in _MOVED[earlier].items():
            stage.cls = stage.cls and re.sub(rf"^{re.escape(old)}(?=[.:])", new, stage.cls)
