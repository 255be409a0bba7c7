"""The parent of a run's processes: starts them, replaces dead workers, and leaves none behind.

It is a process of its own so that it outlives a killed launcher. It opens no ZeroMQ socket and starts no
thread, so it can fork safely for as long as the run lasts.
"""

import gc
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import cv2
from setproctitle import setproctitle
from threadpoolctl import threadpool_limits

from haartrack.processes.node.process import Post, Station
from haartrack.processes.topology import Layout
from haartrack.processes.wire import sockets
from haartrack.processes.wire.messages import Died, Kill, Message, Release, Started, decode, encode
from haartrack.processes.wire.shared_memory import Arena
from haartrack.runtime.threads import one_thread

START_METHOD = "fork" if sys.platform == "linux" else "spawn"
SINK_GRACE = 4.0  # seconds that a sink gets to close its file, when a run has failed or lost its launcher
_GRACE = 0.5  # for any other process, such as a source that waits on a silent stream
_FROZEN = 2.0  # seconds that a worker may stay stopped before it is replaced


@dataclass(frozen=True)
class Role:
    name: str
    work: Callable[[Station], None]
    replaceable: bool = False
    sink: bool = False


def shares_memory() -> bool:
    return START_METHOD == "fork"


def start_keeper(layout: Layout, roles: list[Role]) -> tuple[BaseProcess, Connection]:
    """Start a run's processes. The connection brings `Started` and `Died`, and takes `Kill` and `Release`."""
    near, far = multiprocessing.Pipe()
    with one_thread(), _importable(layout), far:
        keeper = _start(_keep, layout, roles, far, os.getpid())
    return keeper, near


@contextmanager
def _importable(layout: Layout) -> Iterator[None]:
    """Let a spawned process find stage classes that were imported from beside a graph file."""
    search = sys.path
    modules = [sys.modules.get(node.interface.cls.__module__) for node in layout.graph.nodes.values()]
    files = {module.__name__: module.__file__ for module in modules if module and hasattr(module, "__file__")}
    sys.path = search + [
        str(Path(file).parents[name.count(".") + file.endswith("__init__.py")])
        for name, file in files.items()
        if file and START_METHOD == "spawn" and not name.startswith("haartrack.")
    ]
    try:
        yield
    finally:
        sys.path = search


def _start(target: Callable[..., None], *args: Any) -> BaseProcess:
    context: Any = multiprocessing.get_context(START_METHOD)
    process: BaseProcess = context.Process(target=target, args=args)
    process.start()
    return process


def _keep(layout: Layout, roles: list[Role], launcher: Connection, launcher_pid: int) -> None:
    _name_process(layout, "keeper")
    # A terminal signals all of a run's processes. The launcher alone acts on that, or dies of it.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})  # until a child has its handler
    # A progress bar may have redirected these, and its thread may have held their locks at the fork.
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        file = descriptor if getattr(sys, f"__{name}__") else os.devnull
        stream = open(file, "w", 1, errors="backslashreplace", closefd=file != descriptor)  # noqa: SIM115
        setattr(sys, name, stream)
    gc.freeze()  # or each child's collector would copy the pages that they share
    keeper = _Keeper(layout, roles, launcher)
    grace = SINK_GRACE
    try:
        grace = keeper.watch(launcher_pid)
    finally:
        keeper.release(grace, launcher_pid)
        layout.folder.remove()


def _live(post: Post, work: Callable[[Station], None]) -> None:
    _name_process(post.layout, post.name)
    if START_METHOD == "spawn":
        cv2.setNumThreads(1)
        threadpool_limits(1)
    with sockets.open_context() as context:
        Station(post, context).run(work)


def _name_process(layout: Layout, name: str) -> None:
    """What `ps` and `top` show. A fork keeps the launcher's command line, which may hold a password."""
    setproctitle(f"haartrack {name.strip('()')} of {layout.folder.name}")


class _Keeper:
    def __init__(self, layout: Layout, roles: list[Role], launcher: Connection) -> None:
        self._layout = layout
        self._roles = roles
        self._launcher = launcher
        self._children: dict[Role, BaseProcess] = {}
        self._stopped_for: dict[int, float] = {}
        self._arena: Arena | None = None
        if shares_memory():
            ports = len(layout.outputs) + len(layout.workers)
            with suppress(OSError):  # a limit on address space: arrays then travel in the messages
                self._arena = Arena(ports, max(map(len, layout.readers.values())) + 1)

    def watch(self, launcher_pid: int) -> float:
        """Keep the processes until the launcher releases them or dies. Returns the sinks' grace."""
        for role in self._roles:
            self._start(role, reborn=False)
        while os.getppid() == launcher_pid:
            wait([self._launcher, *(child.sentinel for child in self._children.values())], sockets.TICK)
            with suppress(EOFError, ConnectionError):  # the launcher is dying
                match decode(self._launcher.recv_bytes()) if self._launcher.poll() else None:
                    case Release(grace):
                        return grace
                    case Kill(name):
                        for role, child in self._children.items():
                            if role.name == name:
                                child.kill()
            for role, child in list(self._children.items()):
                self._look_after(role, child)
        return SINK_GRACE

    def release(self, sink_grace: float, launcher_pid: int) -> None:
        began = time.monotonic()
        for child in self._children.values():
            if child.pid and child.is_alive():
                os.kill(child.pid, signal.SIGUSR1)
        for role, child in sorted(self._children.items(), key=lambda item: item[0].sink):
            while child.is_alive() and time.monotonic() - began < (sink_grace if role.sink else _GRACE):
                child.join(sockets.TICK)
                if os.getppid() != launcher_pid:
                    sink_grace = SINK_GRACE
            child.kill()
            child.join()

    def _start(self, role: Role, reborn: bool) -> None:
        child = self._children[role] = _start(
            _live, Post(role.name, self._layout, self._arena, reborn), role.work
        )
        self._tell(Started(role.name, child.pid or 0))

    def _look_after(self, role: Role, child: BaseProcess) -> None:
        if child.exitcode is not None:
            self._tell(Died(role.name, child.exitcode))
            self._stopped_for.pop(child.pid or 0, None)
            self._children.pop(role).close()
            if role.replaceable:
                self._start(role, reborn=True)
        elif role.replaceable and child.pid and self._seconds_stopped(child.pid) > _FROZEN:
            child.kill()

    def _seconds_stopped(self, pid: int) -> float:
        """Counted in this process's own looks, so that suspending the whole run does not add to it."""
        try:
            stopped = os.waitid(os.P_PID, pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None
        except (ChildProcessError, AttributeError):  # it has just died; macOS has no waitid before 3.13
            stopped = False
        self._stopped_for[pid] = self._stopped_for.get(pid, 0.0) + sockets.TICK if stopped else 0.0
        return self._stopped_for[pid]

    def _tell(self, message: Message) -> None:
        with suppress(ConnectionError):
            self._launcher.send_bytes(encode(message))
