"""`haartrack run` as a user starts it, on the toy pipeline, with a check that it leaves nothing behind."""

import csv
import os
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import av
import psutil
import pytest

from support import spawn, toys
from support.screens import wait_for

ENDLESS = ["--pipeline", toys.GRAPH, "--set", "source.frames=100000000"]
each_runner = pytest.mark.parametrize(
    "runner",
    [pytest.param([], id="processes"), pytest.param(["--in-process"], id="direct", marks=pytest.mark.slow)],
)


def write_graph(path, text=""):
    """The toy pipeline behind the real source."""
    source = '[stages.source]\nclass = "haartrack.stages.source.VideoSource"'
    path.write_text(f"extends = '{toys.GRAPH}'\n{source}\n{text}")


def fault(name):
    return f'[stages.faulty]\nclass = "support.faults.{name}"\ninputs.frame = "source.frame"\n'


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def frame_times(path):
    with av.open(path) as video:
        return [frame.time for frame in video.decode(video=0)]


def wait_for_rows(path, count):
    wait_for(lambda: path.exists() and path.read_bytes().count(b"\n") > count)


@contextmanager
def started(*arguments, cwd, environment=None, **options):
    """The command in a session of its own, as in a terminal, so that a signal can go to all its processes."""
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        environment = spawn.ENVIRONMENT | {"HAARTRACK_SOCKETS": sockets} | (environment or {})
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [*spawn.COMMAND, *map(str, arguments)]
        with subprocess.Popen(
            command, cwd=cwd, env=environment, text=True, start_new_session=True, **(streams | options)
        ) as process:
            try:
                yield process
                process.wait(120)
                wait_for(lambda: not _processes_of(process, sockets), 30)
                assert not [path for path in Path(sockets).rglob("*") if not path.is_dir()]
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


def finished(*arguments, cwd, **options):
    with started(*arguments, cwd=cwd, **options) as process:
        output, errors = process.communicate(timeout=240)
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


def assert_one_line(result, cause, code=2):
    assert result.stderr.startswith("haartrack: error: "), result.stderr
    assert result.stderr.count("\n") == 1, result.stderr
    assert cause in result.stderr
    assert result.returncode == code


def _processes_of(command, sockets):
    """A stage is known by its session, since its title overwrites its environment; a window, by that."""
    found = []
    for process in psutil.process_iter(["environ", "status"]):
        with suppress(ProcessLookupError):
            marked = (process.info["environ"] or {}).get("HAARTRACK_SOCKETS") == sockets
            if process.info["status"] != psutil.STATUS_ZOMBIE and (
                marked or os.getsid(process.pid) == command.pid
            ):
                found.append(process)
    return found
