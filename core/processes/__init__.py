"""Run a graph with a process for each stage, wired by ZeroMQ. docs/distributed.md is the manual."""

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
