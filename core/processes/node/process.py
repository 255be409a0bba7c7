"""What every process of a run has: a line to the launcher, a meter, and a way to wait that can end."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import zmq

from haartrack.errors import HaartrackError, blame
from haartrack.processes import client as control
from haartrack.processes.reports import StageTimes, WorkerStatus
from haartrack.processes.topology import Layout
from haartrack.processes.wire import sockets
from haartrack.processes.wire.messages import Ask, Failure, Finished, Log, Message, Meter, Terminated, encode
from haartrack.processes.wire.shared_memory import Arena
from haartrack.values import Request

METER_PERIOD = 0.25  # seconds


class Released(BaseException):
    """The run is over, and nothing more will arrive. Not an `Exception`, so that no stage is blamed."""


@dataclass(frozen=True)
class Post:
    """What a process is given at birth."""

    name: str
    layout: Layout
    arena: Arena | None
    reborn: bool = False  # it replaces one that died


@dataclass(slots=True)
class Tally:
    """`StageTimes` while they are being added up."""

    steps: int = 0
    work: float = 0.0
    waiting: float = 0.0
    transport: float = 0.0
    latency: float = 0.0
    sent_bytes: int = 0


class Station:
    def __init__(self, post: Post, context: sockets.Context) -> None:
        self.name = post.name
        self.layout = post.layout
        self.arena = post.arena
        self.reborn = post.reborn
        self.context = context
        self.tally = Tally()
        self.chores: list[Callable[[], None]] = []  # done whenever the process is idle
        self.workers: Callable[[], tuple[WorkerStatus, ...]] = tuple
        self._keeper = os.getppid()
        self._released = False
        self._terminated = False
        self._next_meter = 0.0
        self._sockets: list[sockets.Socket] = []  # one that is collected drops what it has yet to send
        self._lock = threading.RLock()
        self._uplink = self.connect(zmq.PUSH, sockets.LAUNCHER, linger=500)

    def connect(self, kind: int, socket: str, **options: int) -> sockets.Socket:
        self._sockets.append(
            sockets.connected(self.context, kind, self.layout.folder.address(socket), **options)
        )
        return self._sockets[-1]

    def bind(self, kind: int, socket: str, **options: int) -> sockets.Socket:
        self._sockets.append(sockets.bound(self.context, kind, self.layout.folder.address(socket), **options))
        return self._sockets[-1]

    @property
    def released(self) -> bool:
        return self._released or os.getppid() != self._keeper

    def tell(self, message: Message) -> None:
        """Send to the launcher, from any thread."""
        with self._lock:
            if not self._uplink.closed:
                self._uplink.send(encode(message))

    def ask(self, request: Request) -> None:
        self.tell(Ask(request))

    def receive(self, socket: sockets.Socket) -> bytes:
        """Wait for a message. What has arrived is still given after the run's release."""
        while True:
            try:
                return socket.recv()
            except zmq.Again:
                self.idle()

    def idle(self) -> None:
        for chore in self.chores:
            chore()
        self.report()
        if self.released:
            raise Released

    def report(self, closing: bool = False) -> None:
        """Send the launcher a reading, if one is due. It takes a stage that sends none for stuck."""
        if closing or time.monotonic() > self._next_meter:
            self._next_meter = time.monotonic() + METER_PERIOD
            times = StageTimes(**{name: getattr(self.tally, name) for name in StageTimes.__match_args__})
            self.tell(Meter(self.name, times, self.workers(), closing))
            if self._terminated:
                self._terminated = False
                self.tell(Terminated(self.name))

    @contextmanager
    def reporting_failure(self) -> Iterator[None]:
        try:
            with suppress(Released), blame(self.name):
                yield
        except HaartrackError as error:
            self.tell(Failure.of(error))

    def _on_release(self, *_: Any) -> None:
        self._released = True

    def _on_terminate(self, *_: Any) -> None:
        # A service manager signals every process at once. The launcher then winds the run down in order.
        self._terminated = True

    def run(self, work: Callable[["Station"], None]) -> None:
        """Do the process's work, then stay until the run's release, so that what it sent is delivered."""
        signal.signal(signal.SIGUSR1, self._on_release)
        signal.signal(signal.SIGTERM, self._on_terminate)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGUSR1})
        control.enter_run(self.layout.folder.name)
        _forward_logs(self)
        with self.reporting_failure():
            work(self)
        with suppress(OSError):  # a sink has reported a closed pipe already
            sys.stdout.flush()
        self.tell(Finished(self.name))
        with self.reporting_failure():
            while True:
                self.idle()
                time.sleep(0.01)
        with self._lock:
            self._uplink.close()


def _forward_logs(station: Station) -> None:
    """Let the launcher's handlers show this process's records, above a progress bar if there is one."""

    class Forwarder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            station.tell(Log(record.name, record.levelno, record.getMessage()))

    for logger in logging.root.manager.loggerDict.values():
        if isinstance(logger, logging.Logger) and logger.name.startswith("haartrack"):
            logger.handlers, logger.propagate = [], True
    logging.root.handlers = [Forwarder()]
