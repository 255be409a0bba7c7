"""A worker on another host. The main thread keeps the connection, and each assigned stage has a thread."""

import errno
import logging
import os
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from enum import Enum, auto
from importlib.metadata import version
from pathlib import Path
from queue import Empty, SimpleQueue

import zmq
from zmq.utils.monitor import parse_monitor_message

from haartrack.errors import HaartrackError, InputError
from haartrack.graph.parameters import build_params
from haartrack.processes.node.process import SINK_GRACE
from haartrack.processes.node.work import LocalWork
from haartrack.processes.pool.worker import do_job
from haartrack.processes.remote import keys
from haartrack.processes.remote.gateway import BEAT_PERIOD, LINK, SILENCE, split_address
from haartrack.processes.wire import messages, sockets
from haartrack.processes.wire.codec import MAX_MESSAGE_BYTES, WireError
from haartrack.processes.wire.messages import Assignment, Message, decode, encode
from haartrack.processes.wire.registry import ClassRegistry
from haartrack.runtime.chain import StageCall
from haartrack.runtime.threads import one_thread

log = logging.getLogger(__name__)

_MAX_REJECTIONS = 4  # failed handshakes in a row: the only sign that the run has another key
_RETRY_PAUSE = 0.2  # seconds


class _Outcome(Enum):
    ENDED = auto()
    LOST = auto()
    REJECTED = auto()


def serve_remotely(
    address: str, key_folder: Path, host: str | None = None, pipelines: Iterable[str] = (), stay: bool = False
) -> None:
    """Work for the run at `address` until it ends or, if `stay`, for one run after another.

    With `host`, run the stages that the graph places there; without, share in the divisible ones.
    A link that breaks is made again.
    """
    options = {
        "ipv6": split_address(address)[0].startswith("["),
        "maxmsgsize": MAX_MESSAGE_BYTES,
        "connect_timeout": round(SILENCE * 1000),
        "handshake_ivl": round(SILENCE * 1000),
        "reconnect_ivl": 100,
        "reconnect_ivl_max": 250,
        **keys.worker_options(key_folder),
    }
    registry = ClassRegistry(pipelines)
    hello = messages.Hello(f"{socket.gethostname()}:{os.getpid()}", version("haartrack"), host)
    rejections = 0
    log.info("waiting for a run at %s", address)
    while True:
        with one_thread(), sockets.open_context() as context:
            outcome = _Session(context, address, options, hello, registry).run()
        if outcome is _Outcome.ENDED and not stay:
            return
        rejections = rejections + 1 if outcome is _Outcome.REJECTED else 0
        if rejections == _MAX_REJECTIONS:
            raise InputError(f"{address} is not a run with the key in {key_folder / 'run.key'}")
        time.sleep(_RETRY_PAUSE)


class _Session:
    """One connection. Nothing is carried over to the next, so neither side acts on a stale message."""

    def __init__(
        self,
        context: sockets.Context,
        address: str,
        options: dict[str, int | bytes],
        hello: messages.Hello,
        registry: ClassRegistry,
    ) -> None:
        self._address = address
        self._hello = hello
        self._registry = registry
        self._socket = sockets.new_socket(context, zmq.DEALER, options)
        self._events = self._socket.get_monitor_socket()
        self._outgoing = sockets.bound(context, zmq.PULL, "inproc://outgoing")
        self._outgoing_writer = sockets.connected(context, zmq.PUSH, "inproc://outgoing")
        self._lock = threading.Lock()
        self._jobs: dict[bytes, SimpleQueue[Message]] = {}
        self._threads: list[threading.Thread] = []
        self._error: HaartrackError | None = None
        self._heard: float | None = None  # None until the handshake

    def run(self) -> _Outcome:
        last_message: Message = messages.End()
        try:
            self._socket.connect(self._address)
            return self._loop()
        except zmq.ZMQError as error:
            raise InputError(f"cannot connect to {self._address}: {error.strerror}") from None
        except HaartrackError as error:
            last_message = messages.Failure.of(error)
            raise
        finally:
            self._disconnect(last_message)

    def _loop(self) -> _Outcome:
        poller = sockets.poller(self._socket, self._events, self._outgoing)
        next_beat = 0.0
        while True:
            ready = dict(poller.poll(sockets.TICK_MS))
            failed = self._error
            for frames in sockets.arrived(self._outgoing):
                self._socket.send_multipart(frames, copy=False)
            if failed:
                raise failed
            outcome = None
            if self._socket in ready:
                outcome = self._handle(self._socket.recv_multipart())
            elif self._events in ready and not self._socket.poll(0):  # read messages before a disconnect
                outcome = self._handle_event(self._events.recv_multipart())
            elif self._heard and time.monotonic() > self._heard + SILENCE:
                outcome = self._lose()
            if outcome:
                return outcome
            if self._heard and time.monotonic() > next_beat:
                next_beat = time.monotonic() + BEAT_PERIOD
                self._socket.send_multipart([LINK, encode(messages.Beat())])

    def _handle_event(self, frames: list[bytes]) -> _Outcome | None:
        event = parse_monitor_message(frames)
        match event["event"]:
            case zmq.Event.HANDSHAKE_SUCCEEDED:
                self._heard = time.monotonic()
                self._socket.send_multipart([LINK, encode(self._hello)])
            case zmq.Event.HANDSHAKE_FAILED_AUTH:
                raise InputError(f"the run at {self._address} refused this worker: its key is not allowed")
            case zmq.Event.HANDSHAKE_FAILED_NO_DETAIL | zmq.Event.HANDSHAKE_FAILED_PROTOCOL:
                return _Outcome.LOST if event["value"] == errno.ETIMEDOUT else _Outcome.REJECTED
            case zmq.Event.DISCONNECTED:
                return self._lose()
        return None

    def _lose(self) -> _Outcome:
        if self._jobs:
            log.warning("lost the run at %s; trying to reach it again", self._address)
        return _Outcome.LOST

    def _handle(self, frames: list[bytes]) -> _Outcome | None:
        self._heard = time.monotonic()
        match message := decode(frames[-1]):
            case _ if frames[0] in self._jobs:
                self._jobs[frames[0]].put(message)
            case messages.Welcome(run, seed, assignments) if not self._jobs:
                for assignment in assignments:
                    self._begin(assignment, seed)
                log.info("joined the run %r as %s", run, b", ".join(self._jobs).decode())
            case messages.Failure(text=text):
                raise InputError(f"the run at {self._address} refused this worker: {text}")
            case messages.Left():
                return self._lose()
            case messages.End():
                log.info("the run has ended")
                return _Outcome.ENDED
        return None

    def _begin(self, assignment: Assignment, seed: int) -> None:
        calls = []
        for spec in assignment.recipes:
            interface = self._registry.stage(spec.cls)
            params = build_params(interface.params, spec.name, spec.params, {})
            calls.append(StageCall(spec.name, interface, params, spec.inputs))
        # Sources and sinks open files and devices, so a worker runs them only if its user said --host.
        if self._hello.host is None and not all(c.interface.inputs and c.interface.outputs for c in calls):
            raise WireError("the run asked for a source or a sink, which needs --host")
        types = {key: self._registry.port(name).annotation for key, name in assignment.types.items()}
        jobs = self._jobs[calls[-1].name.encode()] = SimpleQueue()
        self._threads.append(
            threading.Thread(target=self._work, args=(calls, seed, types, jobs), daemon=True)
        )
        self._threads[-1].start()

    def _work(
        self, calls: list[StageCall], seed: int, types: dict[str, type], jobs: SimpleQueue[Message]
    ) -> None:
        stage = calls[-1].name

        def send(data: bytes) -> None:
            with self._lock:
                if not self._outgoing_writer.closed:
                    self._outgoing_writer.send_multipart([stage.encode(), data], copy=False)

        try:
            with closing(LocalWork(calls, seed, lambda request: send(encode(messages.Ask(request))))) as work:
                job: Message | None = None
                while not isinstance(job, messages.End):
                    if isinstance(job, messages.Job):
                        send(do_job(stage, work, types, job))
                    else:  # repeated while idle, in case the dispatcher has been restarted
                        send(encode(messages.Ready(self._hello.name)))
                    job = None
                    with suppress(Empty):
                        job = jobs.get(timeout=BEAT_PERIOD)
            send(encode(messages.End()))
        except HaartrackError as error:
            send(encode(messages.Failure.of(error)))
            self._error = error

    def _disconnect(self, last_message: Message) -> None:
        with suppress(zmq.Again):  # a refused handshake leaves it without a peer
            self._socket.send_multipart([LINK, encode(last_message)], zmq.NOBLOCK)
        self._socket.disable_monitor()
        self._socket.close(linger=200 if self._heard else 0)
        for jobs in self._jobs.values():
            jobs.put(messages.End())
        for thread in self._threads:
            thread.join(SINK_GRACE)
        with self._lock:
            self._outgoing_writer.close()
