"""The supervisor: the parent of a run's processes. It starts them, restarts dead workers, and ends them.

It is a separate process so that it can clean up after a killed launcher. It opens no ZeroMQ socket and starts
no thread, so it can fork safely at any time.
"""

import gc
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from setproctitle import setproctitle

from haartrack import system
from haartrack.processes.node.process import SINK_GRACE, ChildProcess
from haartrack.processes.topology import Topology
from haartrack.processes.wire import messages, sockets
from haartrack.processes.wire.messages import Message, decode, encode
from haartrack.processes.wire.shared_memory import SharedMemory
from haartrack.runtime.threads import one_thread

_GRACE = 0.5  # seconds for any process but a sink to exit, such as a source blocked on a stream
_FROZEN = 2.0  # seconds that a worker may stay suspended before it is restarted


@dataclass(frozen=True)
class Role:
    """One child process: its name and main function, whether to restart it, and whether it is a sink."""

    name: str
    work: Callable[[ChildProcess], None]
    replaceable: bool = False
    sink: bool = False


def start_supervisor(topology: Topology, roles: list[Role]) -> tuple[BaseProcess, Connection]:
    """Start a run's processes. Returns the supervisor, and the launcher's end of a pipe to it."""
    near, far = multiprocessing.Pipe()
    with one_thread(), _importable(topology), far:
        supervisor = _start(_supervise, topology, roles, far, os.getpid())
    return supervisor, near


def send_on_pipe(pipe: Connection, message: Message) -> None:
    with suppress(ConnectionError):  # the other process has exited
        pipe.send_bytes(encode(message))


@contextmanager
def _importable(topology: Topology) -> Iterator[None]:
    """Let a spawned process find stage classes that were imported from beside a graph file."""
    search = sys.path
    modules = [sys.modules.get(node.interface.cls.__module__) for node in topology.graph.nodes.values()]
    files = {module.__name__: module.__file__ for module in modules if module and hasattr(module, "__file__")}
    sys.path = search + [
        str(Path(file).parents[name.count(".") + file.endswith("__init__.py")])
        for name, file in files.items()
        if file and system.START_METHOD == "spawn" and not name.startswith("haartrack.")
    ]
    try:
        yield
    finally:
        sys.path = search


def _start(target: Callable[..., None], *args: Any) -> BaseProcess:
    context: Any = multiprocessing.get_context(system.START_METHOD)
    process: BaseProcess = context.Process(target=target, args=args)
    process.start()
    return process


def _supervise(topology: Topology, roles: list[Role], launcher: Connection, launcher_pid: int) -> None:
    _name_process(topology, "supervisor")
    # A terminal signals all of a run's processes. Only the launcher should react.
    for number in (signal.SIGINT, signal.SIGTERM, *system.hangup_signals()):
        signal.signal(number, signal.SIG_IGN)
    system.block_shutdown_signal()
    # A progress bar may have redirected these, and its thread may have held their locks at the fork.
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        file = descriptor if getattr(sys, f"__{name}__") else os.devnull
        stream = open(file, "w", 1, errors="backslashreplace", closefd=file != descriptor)  # noqa: SIM115
        setattr(sys, name, stream)
    gc.freeze()  # or each child's garbage collector would copy the pages shared since the fork
    supervisor = _Supervisor(topology, roles, launcher)
    grace = SINK_GRACE
    try:
        grace = supervisor.watch(launcher_pid)
    finally:
        supervisor.shut_down(grace, launcher_pid)
        topology.folder.remove()


def _run_child(role: Role, topology: Topology, shm: SharedMemory | None, restarted: bool) -> None:
    _name_process(topology, role.name)
    limit = one_thread if system.START_METHOD == "spawn" else nullcontext  # a fork inherits the limit
    with limit(), sockets.open_context() as context:
        ChildProcess(role.name, topology, shm, restarted, context).run(role.work)


def _name_process(topology: Topology, name: str) -> None:
    """Replace the command line that `ps` shows. The inherited one may hold a password."""
    setproctitle(f"haartrack {name.strip('()')} of {topology.folder.name}")


class _Supervisor:
    def __init__(self, topology: Topology, roles: list[Role], launcher: Connection) -> None:
        self._topology = topology
        self._roles = roles
        self._launcher = launcher
        self._children: dict[Role, BaseProcess] = {}
        self._stopped_for: dict[int, float] = {}
        self._shm: SharedMemory | None = None
        if topology.shares_memory:
            ports = len(topology.outputs) + len(topology.workers)
            with suppress(OSError):  # a limit on address space: arrays then travel in the messages
                self._shm = SharedMemory(ports, max(map(len, topology.readers.values())) + 1)

    def watch(self, launcher_pid: int) -> float:
        """Supervise until the launcher asks for shutdown or dies. Returns the sinks' time to close."""
        for role in self._roles:
            self._start(role, restarted=False)
        while os.getppid() == launcher_pid:
            wait([self._launcher, *(child.sentinel for child in self._children.values())], sockets.TICK)
            with suppress(EOFError, ConnectionError):  # the launcher is dying
                match decode(self._launcher.recv_bytes()) if self._launcher.poll() else None:
                    case messages.Shutdown(grace):
                        return grace
                    case messages.KillProcess(name):
                        for role, child in self._children.items():
                            if role.name == name:
                                child.kill()
            for role, child in list(self._children.items()):
                self._check_child(role, child)
        return SINK_GRACE

    def shut_down(self, sink_grace: float, launcher_pid: int) -> None:
        began = time.monotonic()
        for child in self._children.values():
            if child.pid and child.is_alive():
                system.send_shutdown_signal(child.pid)
        for role, child in sorted(self._children.items(), key=lambda item: item[0].sink):
            while child.is_alive() and time.monotonic() - began < (sink_grace if role.sink else _GRACE):
                child.join(sockets.TICK)
                if os.getppid() != launcher_pid:
                    sink_grace = SINK_GRACE
            child.kill()
            child.join()

    def _start(self, role: Role, restarted: bool) -> None:
        child = self._children[role] = _start(_run_child, role, self._topology, self._shm, restarted)
        send_on_pipe(self._launcher, messages.ProcessStarted(role.name, child.pid or 0))

    def _check_child(self, role: Role, child: BaseProcess) -> None:
        if child.exitcode is not None:
            send_on_pipe(self._launcher, messages.ProcessExited(role.name, child.exitcode))
            self._stopped_for.pop(child.pid or 0, None)
            self._children.pop(role).close()
            if role.replaceable:
                self._start(role, restarted=True)
        elif role.replaceable and child.pid and self._seconds_stopped(child.pid) > _FROZEN:
            child.kill()

    def _seconds_stopped(self, pid: int) -> float:
        """Counted in ticks of this process, so that suspending the whole run does not add to it."""
        stopped = system.is_suspended(pid)
        self._stopped_for[pid] = self._stopped_for.get(pid, 0.0) + sockets.TICK if stopped else 0.0
        return self._stopped_for[pid]
