"""What every process of a run has: a line to the launcher, a meter, and a way to wait that can end."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import zmq

from haartrack import system
from haartrack.errors import HaartrackError, blame
from haartrack.processes import client
from haartrack.processes.reports import StageTimes, WorkerStatus
from haartrack.processes.topology import Topology
from haartrack.processes.wire import sockets
from haartrack.processes.wire.messages import (
    Ask,
    Failure,
    LogEntry,
    Message,
    SigtermReceived,
    TimesReport,
    WorkFinished,
    encode,
)
from haartrack.processes.wire.shared_memory import SharedMemory
from haartrack.values import Request

REPORT_PERIOD = 0.25  # seconds
SINK_GRACE = 4.0  # seconds that a sink gets to close its file, when a run has failed or lost its launcher


class ShuttingDown(BaseException):
    """The run is over, and nothing more will arrive. Not an `Exception`, so that no stage is blamed."""


class ChildProcess:
    def __init__(
        self,
        name: str,
        topology: Topology,
        context: sockets.Context,
        shm: SharedMemory | None = None,
        restarted: bool = False,
    ) -> None:
        self.name = name
        self.topology = topology
        self.shm = shm
        self.restarted = restarted  # it replaces a process that died
        self.context = context
        self.times = StageTimes()
        self.idle_callbacks: list[Callable[[], None]] = []  # done whenever the process is idle
        self.workers: Callable[[], tuple[WorkerStatus, ...]] = tuple
        self._supervisor = os.getppid()
        self._shutting_down = False
        self._terminated = False
        self._next_report = 0.0
        self._sockets: list[sockets.Socket] = []  # one that is collected drops what it has yet to send
        self._lock = threading.RLock()
        self._launcher = self.connect(zmq.PUSH, sockets.LAUNCHER, linger=500)

    def connect(self, kind: int, socket: str, **options: int) -> sockets.Socket:
        self._sockets.append(
            sockets.connected(self.context, kind, self.topology.folder.address(socket), **options)
        )
        return self._sockets[-1]

    def bind(self, kind: int, socket: str, **options: int) -> sockets.Socket:
        self._sockets.append(
            sockets.bound(self.context, kind, self.topology.folder.address(socket), **options)
        )
        return self._sockets[-1]

    @property
    def shutting_down(self) -> bool:
        return self._shutting_down or os.getppid() != self._supervisor

    def notify_launcher(self, message: Message) -> None:
        """Send to the launcher, from any thread."""
        with self._lock:
            if not self._launcher.closed:
                self._launcher.send(encode(message))

    def ask(self, request: Request) -> None:
        self.notify_launcher(Ask(request))

    def receive(self, socket: sockets.Socket) -> bytes:
        """Wait for a message. What has arrived is still given after the run's release."""
        while True:
            try:
                return socket.recv()
            except zmq.Again:
                self.idle()

    def idle(self) -> None:
        for callback in self.idle_callbacks:
            callback()
        self.report()
        if self.shutting_down:
            raise ShuttingDown

    def report(self, closing: bool = False) -> None:
        """Send the launcher a reading, if one is due. It takes a stage that sends none for stuck."""
        if closing or time.monotonic() > self._next_report:
            self._next_report = time.monotonic() + REPORT_PERIOD
            self.notify_launcher(TimesReport(self.name, self.times, self.workers(), closing))
            if self._terminated:
                self._terminated = False
                self.notify_launcher(SigtermReceived(self.name))

    @contextmanager
    def reporting_failure(self) -> Iterator[None]:
        try:
            with suppress(ShuttingDown), blame(self.name):
                yield
        except HaartrackError as error:
            self.notify_launcher(Failure.of(error))

    def _on_shutdown(self, *_: Any) -> None:
        self._shutting_down = True

    def _on_terminate(self, *_: Any) -> None:
        # A service manager signals every process at once. The launcher then winds the run down in order.
        self._terminated = True

    def run(self, work: Callable[["ChildProcess"], None]) -> None:
        """Do the process's work, then stay until the run's release, so that what it sent is delivered."""
        signal.signal(signal.SIGTERM, self._on_terminate)
        system.on_shutdown_signal(self._on_shutdown)
        client.enter_run(self.topology.folder.name)
        _forward_logs(self)
        with self.reporting_failure():
            work(self)
        with suppress(OSError):  # a sink has reported a closed pipe already
            sys.stdout.flush()
        self.notify_launcher(WorkFinished(self.name))
        with self.reporting_failure():
            while True:
                self.idle()
                time.sleep(0.01)
        with self._lock:
            self._launcher.close()


def _forward_logs(process: ChildProcess) -> None:
    """Let the launcher's handlers show this process's records, above a progress bar if there is one."""

    class Forwarder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            process.notify_launcher(LogEntry(record.name, record.levelno, record.getMessage()))

    for logger in logging.root.manager.loggerDict.values():
        if isinstance(logger, logging.Logger) and logger.name.startswith("haartrack"):
            logger.handlers, logger.propagate = [], True
    logging.root.handlers = [Forwarder()]
