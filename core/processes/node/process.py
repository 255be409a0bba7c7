"""What every child process of a run has: sockets, timing reports, log forwarding and orderly shutdown."""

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
from haartrack.processes.wire import messages, sockets
from haartrack.processes.wire.messages import Message, encode
from haartrack.processes.wire.shared_memory import SharedMemory
from haartrack.processes.wire.sockets import Context
from haartrack.values import Request

REPORT_PERIOD = 0.25  # seconds
SINK_GRACE = 4.0  # seconds that a sink gets to close its file, when a run has failed or lost its launcher


class ShuttingDown(BaseException):
    """Raised in a waiting process when the run ends. Not an `Exception`, so it is not a stage failure."""


class ChildProcess:
    def __init__(
        self, name: str, topology: Topology, shm: SharedMemory | None, restarted: bool, context: Context
    ) -> None:
        self.name = name
        self.topology = topology
        self.shm = shm
        self.restarted = restarted  # it replaces a process that died
        self.context = context
        self.times = StageTimes()
        self.idle_callbacks: list[Callable[[], None]] = []  # called whenever the process is idle
        self.workers: Callable[[], tuple[WorkerStatus, ...]] = tuple
        self._address = topology.folder.address
        self._supervisor = os.getppid()
        self._shutting_down = False
        self._terminated = False
        self._next_report = 0.0
        self._sockets: list[sockets.Socket] = []  # a garbage-collected socket drops its unsent messages
        self._lock = threading.RLock()
        self._launcher = self.connect(zmq.PUSH, sockets.LAUNCHER, linger=500)

    def connect(self, kind: int, name: str, **options: int) -> sockets.Socket:
        self._sockets.append(sockets.connected(self.context, kind, self._address(name), **options))
        return self._sockets[-1]

    def bind(self, kind: int, name: str, **options: int) -> sockets.Socket:
        self._sockets.append(sockets.bound(self.context, kind, self._address(name), **options))
        return self._sockets[-1]

    @property
    def shutting_down(self) -> bool:
        return self._shutting_down or os.getppid() != self._supervisor

    def notify_launcher(self, message: Message) -> None:
        """Safe to call from any thread."""
        with self._lock:
            if not self._launcher.closed:
                self._launcher.send(encode(message))

    def ask(self, request: Request) -> None:
        self.notify_launcher(messages.Ask(request))

    def receive(self, socket: sockets.Socket) -> bytes:
        """Wait for a message. During shutdown, messages that have already arrived are still returned."""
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
        """Send the launcher this process's times, if due. A stage that sends none counts as stalled."""
        if closing or time.monotonic() > self._next_report:
            self._next_report = time.monotonic() + REPORT_PERIOD
            self.notify_launcher(messages.TimesReport(self.name, self.times, self.workers(), closing))
            if self._terminated:
                self._terminated = False
                self.notify_launcher(messages.SigtermReceived(self.name))

    @contextmanager
    def reporting_failure(self) -> Iterator[None]:
        try:
            with suppress(ShuttingDown), blame(self.name):
                yield
        except HaartrackError as error:
            self.notify_launcher(messages.Failure.of(error))

    def _on_shutdown(self, *_: Any) -> None:
        self._shutting_down = True

    def _on_terminate(self, *_: Any) -> None:
        # A service manager sends SIGTERM to every process at once. The launcher then ends the run in order.
        self._terminated = True

    def run(self, work: Callable[["ChildProcess"], None]) -> None:
        """Do the process's work, then wait for the shutdown, so that queued messages are delivered."""
        signal.signal(signal.SIGTERM, self._on_terminate)
        system.on_shutdown_signal(self._on_shutdown)
        client.enter_run(self.topology.folder.name)
        _forward_logs(self)
        with self.reporting_failure():
            work(self)
        with suppress(OSError):  # a sink has reported a closed pipe already
            sys.stdout.flush()
        self.notify_launcher(messages.WorkFinished(self.name))
        with self.reporting_failure():
            while True:
                self.idle()
                time.sleep(0.01)
        with self._lock:
            self._launcher.close()


def _forward_logs(process: ChildProcess) -> None:
    """Send this process's log records to the launcher, which can show them above its progress bar."""

    class Forwarder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            process.notify_launcher(messages.LogEntry(record.name, record.levelno, record.getMessage()))

    for logger in logging.root.manager.loggerDict.values():
        if isinstance(logger, logging.Logger) and logger.name.startswith("haartrack"):
            logger.handlers, logger.propagate = [], True
    logging.root.handlers = [Forwarder()]
