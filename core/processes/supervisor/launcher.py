"""The launcher, which runs in the caller's process: it starts a run, follows its progress and ends it."""

import logging
import math
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import SimpleQueue

import zmq

from haartrack import system
from haartrack.errors import HaartrackError, StageError
from haartrack.graph import Graph
from haartrack.graph.outputs import guard_outputs
from haartrack.processes.node.loop import serve_source, serve_stage
from haartrack.processes.node.process import SINK_GRACE
from haartrack.processes.pool.dispatcher import PooledWork
from haartrack.processes.pool.worker import serve_locally
from haartrack.processes.publisher import serve_subscribers
from haartrack.processes.remote.gateway import check_listener, serve_gateway
from haartrack.processes.remote.hosted import HostedWork
from haartrack.processes.reports import Progress, RunOptions, RunReport
from haartrack.processes.run_folder import claim
from haartrack.processes.supervisor.affinity import CpuAffinity
from haartrack.processes.supervisor.statistics import RunStatistics
from haartrack.processes.supervisor.supervisor import Role, send_on_pipe, start_supervisor
from haartrack.processes.topology import GATEWAY, LAUNCHER, PUBLISHER, Topology
from haartrack.processes.wire import messages, sockets
from haartrack.processes.wire.codec import MAX_REQUEST_BYTES, WireError
from haartrack.processes.wire.messages import Message, decode, encode
from haartrack.runtime.stalls import StallDetector, stall_error
from haartrack.values import Playback, Request

log = logging.getLogger(__name__)

_POLL_MS = 20  # how soon a request in the caller's queue is seen
_STOP_TIMEOUT = 1.5  # seconds to wait for a step in flight, after a stop or a failure
_CLOSING_GRACE = 60.0  # seconds that a sink gets to close its file after a stop
_DEATHS_IN_A_ROW = 5  # of one worker on one step; after that the step itself is taken to crash it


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
        topology = Topology(graph, seed, options, folder, shared=system.START_METHOD == "fork")
        load_kernels()  # once, here: forked processes share them, and spawned ones find them in the cache
        roles = _roles(topology)
        supervisor, pipe = start_supervisor(topology, roles)
        with pipe, sockets.open_context() as context:
            try:
                launcher = _Launcher(topology, roles, supervisor, pipe, context, on_step)
                return launcher.run(SimpleQueue() if requests is None else requests)
            finally:
                send_on_pipe(pipe, messages.Shutdown(SINK_GRACE))
                supervisor.join()


def _roles(topology: Topology) -> list[Role]:
    roles = [Role(PUBLISHER, serve_subscribers)]
    if topology.options.listen is not None:
        roles.append(Role(GATEWAY, serve_gateway))
    for node in topology.graph.nodes.values():
        serve = serve_source if node is topology.graph.source else serve_stage
        delegate = HostedWork if node.host is not None else PooledWork if topology.is_pooled(node) else None
        roles.append(
            Role(node.name, partial(serve, delegate=delegate), topology.is_replaceable(node), node.is_sink)
        )
        roles += [Role(name, serve_locally, replaceable=True) for name in topology.workers_of(node)]
    return roles


class _Launcher:
    def __init__(
        self,
        topology: Topology,
        roles: list[Role],
        supervisor: BaseProcess,
        pipe: Connection,
        context: sockets.Context,
        on_step: Callable[[Progress], None] | None,
    ) -> None:
        address = topology.folder.address
        self._nodes = topology.graph.nodes
        self._sinks = [node.name for node in self._nodes.values() if node.is_sink and not node.lossy]
        self._supervisor = supervisor
        self._pipe = pipe
        self._on_step = on_step
        self._stats = RunStatistics(topology)
        self._affinity = CpuAffinity(topology.graph)
        self._inbox = sockets.bound(context, zmq.PULL, address(sockets.LAUNCHER))
        self._control = sockets.bound(
            context, zmq.ROUTER, address(sockets.CONTROL), sndhwm=16, maxmsgsize=MAX_REQUEST_BYTES
        )
        self._flow_control = sockets.connected(context, zmq.PUSH, address(sockets.FLOW_CONTROL))
        self._publisher = sockets.connected(context, zmq.PUSH, address(sockets.OUTCOME))
        self._stalls = StallDetector()
        self._stalls_checked_at = time.monotonic()
        self._poller = sockets.poller(self._inbox, self._control, pipe.fileno())
        self._setting_up = {role.name for role in roles}
        self._unfinished = set(self._nodes)
        self._replaceable = {role.name for role in roles if role.replaceable}
        self._deaths: dict[str, int] = {}  # since the last step
        self._paused = False
        self._stop_asked = False
        self._last_progress = math.inf  # when a step last finished; finite only once the run is stopping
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
                self._check_for_stalls()
            outcome = str(self._failure() or "")
        finally:
            self._publisher.send(encode(messages.End(0, outcome, tuple(self._stats.warnings))))
        ended = time.monotonic()
        hurried = self._error or self._setting_up or self._is_done()
        send_on_pipe(self._pipe, messages.Shutdown(SINK_GRACE if hurried else _CLOSING_GRACE))
        self._drain()
        if failure := self._failure():
            raise failure
        if not self._setting_up and (cut := [name for name in self._sinks if name in self._unfinished]):
            raise StageError(f"stage {cut[0]!r} did not close within {_CLOSING_GRACE:.0f} s")
        return self._stats.report(ended)

    def _failure(self) -> HaartrackError | None:
        if self._terminated and not self._stop_asked and not self._error:
            return StageError(f"stage {self._terminated!r} was ended by SIGTERM")
        return self._error

    def _check_for_stalls(self) -> None:
        """A run that is stopping does not wait for a sink that is stuck."""
        now = time.monotonic()
        if now - self._stalls_checked_at < sockets.TICK or self._setting_up:
            return
        self._stalls.check(self._stats.last_readings, now - self._stalls_checked_at)
        self._stalls_checked_at = now
        for name in self._stalls.stalled:
            if self._stopping and name in self._sinks:
                self._fail(stall_error(name))
                send_on_pipe(self._pipe, messages.KillProcess(name))

    @property
    def _stopping(self) -> bool:
        return self._last_progress < math.inf

    def _is_done(self) -> bool:
        return all(self._nodes[name].lossy for name in self._unfinished)

    def _is_over(self) -> bool:
        if self._broken or not self._unfinished or (self._stopping and self._setting_up):
            return True
        if self._is_done():
            self._stop()
        if time.monotonic() - self._last_progress < _STOP_TIMEOUT:
            return False
        # No step has finished lately. After a stop, still wait for sinks that have steps to write.
        return bool(self._error) or all(self._stats.times(s).steps >= self._stats.steps for s in self._sinks)

    def _drain(self) -> None:
        """Handle messages until every process has exited, since a sink may still fail to close its file."""
        self._poller.unregister(self._pipe.fileno())
        while self._supervisor.is_alive():
            self._listen(5)
        deadline = time.monotonic() + (SINK_GRACE if self._supervisor.exitcode else 0)
        while self._inbox.poll(0) or (self._unfinished and time.monotonic() < deadline):
            self._listen(5)

    def _listen(self, milliseconds: int = _POLL_MS) -> None:
        ready = dict(self._poller.poll(milliseconds))
        if self._inbox in ready:
            self._handle(decode(self._inbox.recv()))
        if self._control in ready:
            peer, *_, data = self._control.recv_multipart()
            self._control.send_multipart([peer, encode(self._answer(data))])
        if self._pipe.fileno() in ready:
            with suppress(EOFError, ConnectionError):
                self._handle(decode(self._pipe.recv_bytes()))
        if self._supervisor.exitcode:
            self._broken = True
            self._fail(StageError(f"the supervisor process {_describe_exit(self._supervisor.exitcode)}"))

    def _handle(self, message: Message) -> None:
        match message:
            case messages.StepsTracked(steps):
                self._count(steps)
            case messages.TimesReport():
                self._stats.read(message)
            case messages.TargetsChanged():
                self._stats.targets = message
            case messages.Ask(request):
                self._ask(request)
            case messages.LogEntry(logger, level, text):
                logging.getLogger(logger).log(level, "%s", text)
                if level >= logging.WARNING:
                    self._stats.warnings.append(text)
            case messages.ProcessStarted(name, pid):
                self._stats.pids[name] = pid
            case messages.SetupComplete(name) if name in self._setting_up:
                self._setting_up.remove(name)
                if name in self._nodes:
                    self._stats.last_readings[name] = time.monotonic()
                if not self._setting_up and not self._stopping:
                    self._stats.began = time.monotonic()
                    self._flow_control.send(encode(messages.BeginReading()))
            case messages.WorkFinished(name):
                self._unfinished.discard(name)
            case messages.Failure():
                self._fail(message.error())
            case messages.SigtermReceived(name) if name not in self._replaceable:
                self._terminated = self._terminated or name
                self._stop()
            case messages.SigtermReceived(name) | messages.KillProcess(name) if not self._stopping:
                send_on_pipe(self._pipe, messages.KillProcess(name))
            case messages.ProcessExited(name, code):
                self._handle_exit(name, code)

    def _answer(self, data: bytes) -> Message:
        try:
            message = decode(data)
        except WireError as error:
            return messages.Failure.of(error)
        if isinstance(message, messages.Ask):
            self._ask(message.request)
        state = "paused" if self._paused else "running"
        state = "stopping" if self._stopping else "starting" if self._setting_up else state
        return messages.Status(self._stats.status(state, next(iter(self._stalls.stalled), None)))

    def _count(self, steps: list[Progress]) -> None:
        for progress in steps:
            if progress.step >= self._stats.steps:  # a replaced worker repeats some
                self._stats.count(progress)
                self._deaths.clear()
                if self._stopping:
                    self._last_progress = time.monotonic()
                if self._on_step:
                    self._on_step(progress)
        self._flow_control.send(encode(messages.StepDone(LAUNCHER, steps[-1].step)))
        self._affinity.observe(time.monotonic(), self._stats.steps, self._stats.pids)

    def _ask(self, request: Request) -> None:
        if request is Playback.STOP:
            self._stop_asked = True
            self._stop()
            return
        if isinstance(request, Playback):
            self._paused = request.leaves_paused(self._paused)
        self._flow_control.send(encode(messages.Ask(request)))

    def _stop(self) -> None:
        if not self._stopping:
            self._last_progress = time.monotonic()
            self._flow_control.send(encode(messages.Ask(Playback.STOP)))

    def _fail(self, error: HaartrackError) -> None:
        self._error = self._error or error
        self._stop()

    def _handle_exit(self, name: str, code: int) -> None:
        self._deaths[name] = 1 if self._paused else self._deaths.get(name, 0) + 1
        if name in self._replaceable and self._deaths[name] < _DEATHS_IN_A_ROW:
            self._stats.restarts += 1
            log.warning("worker %r %s; a new one takes its place", name, _describe_exit(code))
        elif name in self._unfinished or name not in self._nodes:
            self._broken = True
            self._unfinished.discard(name)
            again = f", {self._deaths[name]} times on one frame" if name in self._replaceable else ""
            self._fail(StageError(f"stage {name!r} {_describe_exit(code)}{again}"))


def _describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with status {code}"
    return f"was killed by signal {-code} ({signal.strsignal(-code)})"
