"""Start a run, follow it, and end it in good order whatever happens."""

import logging
import math
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import SimpleQueue

import zmq

from haartrack.errors import HaartrackError, StageError
from haartrack.graph import Graph
from haartrack.graph.outputs import guard_outputs
from haartrack.processes.node.loop import serve_source, serve_stage
from haartrack.processes.pool.worker import serve_locally
from haartrack.processes.publisher import serve_subscribers
from haartrack.processes.remote.gateway import check_listener, serve_gateway
from haartrack.processes.reports import Progress, RunOptions, RunReport
from haartrack.processes.run_folder import claim
from haartrack.processes.supervisor.affinity import Placement
from haartrack.processes.supervisor.statistics import Ledger
from haartrack.processes.supervisor.supervisor import SINK_GRACE, Role, shares_memory, start_keeper
from haartrack.processes.topology import GATEWAY, LAUNCHER, PUBLISHER, Layout
from haartrack.processes.wire import messages, sockets
from haartrack.processes.wire.codec import MAX_REQUEST_BYTES, WireError
from haartrack.processes.wire.messages import Message, decode, encode
from haartrack.runtime.stalls import StallDetector, stall_error
from haartrack.values import Playback, Request

log = logging.getLogger(__name__)

_POLL_MS = 20  # how soon a request in the caller's queue is seen
_PATIENCE = 1.5  # seconds without a step, after a stop or a failure, before the steps in flight are given up
_CLOSING_GRACE = 60.0  # seconds that a sink gets to close its file after a stop
_DEATHS_IN_A_ROW = 5  # of one worker with no step done between them: then the work itself is the killer


def run_processes(
    graph: Graph,
    seed: int = 0,
    requests: SimpleQueue[Request] | None = None,
    options: RunOptions | None = None,
    on_step: Callable[[Progress], None] | None = None,
) -> RunReport:
    """Run a graph to its end, with the same results as `run_direct`.

    Put `Playback.STOP` in `requests` to end early; a signal handler may do that. `on_step` is called in this
    thread for each step, in order. A stage's failure is raised here once every sink has closed.
    """
    from haartrack.jit import load_kernels  # numba takes too long to import for `ps`

    options = options or RunOptions()
    guard_outputs(graph)
    check_listener(options)
    with claim(options.name) as folder:
        layout = Layout(graph, seed, options, folder, shares_memory())
        load_kernels()  # once, here: forked processes share them, and spawned ones find them in the cache
        roles = _roles(layout)
        keeper, line = start_keeper(layout, roles)
        with line, sockets.open_context() as context:
            try:
                launcher = _Launcher(layout, roles, keeper, line, context, on_step)
                return launcher.run(SimpleQueue() if requests is None else requests)
            finally:
                _tell(line, messages.Release(SINK_GRACE))
                keeper.join()


def _roles(layout: Layout) -> list[Role]:
    roles = [Role(PUBLISHER, serve_subscribers)]
    if layout.options.listen is not None:
        roles.append(Role(GATEWAY, serve_gateway))
    for node in layout.graph.nodes.values():
        serve = serve_source if node is layout.graph.source else serve_stage
        roles.append(Role(node.name, serve, layout.is_replaceable(node), node.is_sink))
        roles += [Role(name, serve_locally, replaceable=True) for name in layout.workers_of(node)]
    return roles


def _tell(line: Connection, message: Message) -> None:
    with suppress(ConnectionError):  # the keeper has gone
        line.send_bytes(encode(message))


class _Launcher:
    def __init__(
        self,
        layout: Layout,
        roles: list[Role],
        keeper: BaseProcess,
        line: Connection,
        context: sockets.Context,
        on_step: Callable[[Progress], None] | None,
    ) -> None:
        address = layout.folder.address
        self._nodes = layout.graph.nodes
        self._sinks = [node.name for node in self._nodes.values() if node.is_sink and not node.lossy]
        self._keeper = keeper
        self._line = line
        self._on_step = on_step
        self._ledger = Ledger(layout)
        self._placement = Placement(layout.graph)
        self._inbox = sockets.bound(context, zmq.PULL, address(sockets.LAUNCHER))
        self._control = sockets.bound(
            context, zmq.ROUTER, address(sockets.CONTROL), sndhwm=16, maxmsgsize=MAX_REQUEST_BYTES
        )
        self._entrance = sockets.connected(context, zmq.PUSH, address(sockets.ENTRANCE))
        self._publisher = sockets.connected(context, zmq.PUSH, address(sockets.OUTCOME))
        self._stalls = StallDetector()
        self._looked = time.monotonic()
        self._poller = zmq.Poller()
        for source in (self._inbox, self._control, line.fileno()):
            self._poller.register(source, zmq.POLLIN)
        self._unbuilt = {role.name for role in roles}
        self._unfinished = set(self._nodes)
        self._replaceable = {role.name for role in roles if role.replaceable}
        self._deaths: dict[str, int] = {}  # since the last step
        self._paused = False
        self._stop_asked = False
        self._last_news = math.inf  # when the run last moved, once it has been told to stop
        self._broken = False  # a process is gone, so the steps in flight cannot finish
        self._error: HaartrackError | None = None
        self._terminated: str | None = None

    def run(self, requests: SimpleQueue[Request]) -> RunReport:
        outcome = "the run was cut off"  # unless the loop ends by itself
        try:
            while not self._is_over():
                while not requests.empty():
                    self._ask(requests.get())
                self._listen()
                self._look_for_stalls()
            outcome = str(self._failure() or "")
        finally:
            self._publisher.send(encode(messages.End(0, outcome, tuple(self._ledger.warnings))))
        ended = time.monotonic()
        hurried = self._error or self._unbuilt or self._is_done()
        _tell(self._line, messages.Release(SINK_GRACE if hurried else _CLOSING_GRACE))
        self._hear_out()
        if failure := self._failure():
            raise failure
        if not self._unbuilt and (cut := [name for name in self._sinks if name in self._unfinished]):
            raise StageError(f"stage {cut[0]!r} did not close within {_CLOSING_GRACE:.0f} s")
        return self._ledger.report(ended)

    def _failure(self) -> HaartrackError | None:
        if self._terminated and not self._stop_asked and not self._error:
            return StageError(f"stage {self._terminated!r} was ended by SIGTERM")
        return self._error

    def _look_for_stalls(self) -> None:
        """A run that is stopping does not wait for a sink that is stuck."""
        now = time.monotonic()
        if now - self._looked < sockets.TICK or self._unbuilt:
            return
        self._stalls.look(self._ledger.last_readings, now - self._looked)
        self._looked = now
        for name in self._stalls.stalled:
            if self._stopping and name in self._sinks:
                self._fail(stall_error(name))
                _tell(self._line, messages.Kill(name))

    @property
    def _stopping(self) -> bool:
        return self._last_news < math.inf

    def _is_done(self) -> bool:
        return all(self._nodes[name].lossy for name in self._unfinished)

    def _is_over(self) -> bool:
        if self._broken or not self._unfinished or (self._stopping and self._unbuilt):
            return True
        if self._is_done():
            self._stop()
        if time.monotonic() - self._last_news < _PATIENCE:
            return False
        # The source is silent, or no worker has come. A stop still waits for sinks with steps to write.
        return bool(self._error) or all(
            self._ledger.times(s).steps >= self._ledger.steps for s in self._sinks
        )

    def _hear_out(self) -> None:
        """Take the last words of the released processes: a sink may yet fail to close its file."""
        self._poller.unregister(self._line.fileno())
        while self._keeper.is_alive():
            self._listen(5)
        deadline = time.monotonic() + (SINK_GRACE if self._keeper.exitcode else 0)
        while self._inbox.poll(0) or (self._unfinished and time.monotonic() < deadline):
            self._listen(5)

    def _listen(self, milliseconds: int = _POLL_MS) -> None:
        ready = dict(self._poller.poll(milliseconds))
        if self._inbox in ready:
            self._hear(decode(self._inbox.recv()))
        if self._control in ready:
            peer, *_, data = self._control.recv_multipart()
            self._control.send_multipart([peer, encode(self._answer(data))])
        if self._line.fileno() in ready:
            with suppress(EOFError, ConnectionError):
                self._hear(decode(self._line.recv_bytes()))
        if self._keeper.exitcode:
            self._broken = True
            self._fail(StageError(f"the process that keeps the stages {_fate(self._keeper.exitcode)}"))

    def _hear(self, message: Message) -> None:
        match message:
            case messages.Tracked(steps):
                self._count(steps)
            case messages.Meter():
                self._ledger.read(message)
            case messages.Targets():
                self._ledger.targets = message
            case messages.Ask(request):
                self._ask(request)
            case messages.Log(logger, level, text):
                logging.getLogger(logger).log(level, "%s", text)
                if level >= logging.WARNING:
                    self._ledger.warnings.append(text)
            case messages.Started(name, pid):
                self._ledger.pids[name] = pid
            case messages.Built(name) if name in self._unbuilt:
                self._unbuilt.remove(name)
                if name in self._nodes:
                    self._ledger.last_readings[name] = time.monotonic()
                if not self._unbuilt and not self._stopping:
                    self._ledger.began = time.monotonic()
                    self._entrance.send(encode(messages.Start()))
            case messages.Finished(name):
                self._unfinished.discard(name)
            case messages.Failure():
                self._fail(message.error())
            case messages.Terminated(name) if name not in self._replaceable:
                self._terminated = self._terminated or name
                self._stop()
            case messages.Terminated(name) | messages.Kill(name) if not self._stopping:
                _tell(self._line, messages.Kill(name))
            case messages.Died(name, code):
                self._mourn(name, code)

    def _answer(self, data: bytes) -> Message:
        try:
            message = decode(data)
        except WireError as error:
            return messages.Failure.of(error)
        if isinstance(message, messages.Ask):
            self._ask(message.request)
        states = {
            "stopping": self._stopping,
            "starting": self._unbuilt,
            "paused": self._paused,
            "running": True,
        }
        state = next(state for state, holds in states.items() if holds)
        return messages.Status(self._ledger.status(state, next(iter(self._stalls.stalled), None)))

    def _count(self, steps: list[Progress]) -> None:
        for progress in steps:
            if progress.step >= self._ledger.steps:  # a replaced worker repeats some
                self._ledger.count(progress)
                self._deaths.clear()
                if self._stopping:
                    self._last_news = time.monotonic()
                if self._on_step:
                    self._on_step(progress)
        self._entrance.send(encode(messages.Done(LAUNCHER, steps[-1].step)))
        self._placement.observe(time.monotonic(), self._ledger.steps, self._ledger.pids)

    def _ask(self, request: Request) -> None:
        if request is Playback.STOP:
            self._stop_asked = True
            self._stop()
            return
        if isinstance(request, Playback):
            self._paused = request.leaves_paused(self._paused)
        self._entrance.send(encode(messages.Ask(request)))

    def _stop(self) -> None:
        if not self._stopping:
            self._last_news = time.monotonic()
            self._entrance.send(encode(messages.Ask(Playback.STOP)))

    def _fail(self, error: HaartrackError) -> None:
        self._error = self._error or error
        self._stop()

    def _mourn(self, name: str, code: int) -> None:
        self._deaths[name] = 1 if self._paused else self._deaths.get(name, 0) + 1
        if name in self._replaceable and self._deaths[name] < _DEATHS_IN_A_ROW:
            self._ledger.restarts += 1
            log.warning("worker %r %s; a new one takes its place", name, _fate(code))
        elif name in self._unfinished or name not in self._nodes:
            self._broken = True
            self._unfinished.discard(name)
            again = f", {self._deaths[name]} times on one frame" if name in self._replaceable else ""
            self._fail(StageError(f"stage {name!r} {_fate(code)}{again}"))


def _fate(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"
