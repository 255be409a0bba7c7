"""The process runner: one process for each stage, wired by ZeroMQ. docs/distributed.md is the manual.

`supervisor` starts and ends the processes that `topology` plans. `node` is the process of one stage, `pool`
divides a stage among workers, `remote` adds other hosts, and `wire` has what travels between them.
`publisher` serves subscribers. `client` queries and steers a run, which it finds by its `run_folder`.
"""

from haartrack.processes.client import current_status, list_runs, run_status, send_request
from haartrack.processes.reports import (
    Progress,
    RunOptions,
    RunReport,
    RunStatus,
    StageStatus,
    StageTimes,
    WorkerStatus,
)
from haartrack.processes.supervisor.launcher import run_processes

__all__ = [
    "Progress",
    "RunOptions",
    "RunReport",
    "RunStatus",
    "StageStatus",
    "StageTimes",
    "WorkerStatus",
    "current_status",
    "list_runs",
    "run_processes",
    "run_status",
    "send_request",
]
