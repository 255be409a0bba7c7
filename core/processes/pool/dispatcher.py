"""The process of a pooled stage: it sends each worker a share of the step, and resends late or lost jobs."""

import logging
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

import zmq

from haartrack.errors import HaartrackError, StageError
from haartrack.processes.node.process import ChildProcess
from haartrack.processes.pool import shares
from haartrack.processes.pool.load_balancer import LoadBalancer, WorkerState
from haartrack.processes.pool.worker import POOL_READER
from haartrack.processes.reports import WorkerStatus
from haartrack.processes.wire import messages, sockets
from haartrack.processes.wire.codec import WireError, convert
from haartrack.processes.wire.messages import Failure, Message, Result, decode, encode
from haartrack.processes.wire.shared_memory import Reader
from haartrack.values import PerTarget

log = logging.getLogger(__name__)

_STUCK = 10.0  # seconds overdue, after which a local worker is restarted

Route: TypeAlias = tuple[bytes, ...]
"""A local worker's identity, or the gateway's and then a remote worker's."""


@dataclass(eq=False)
class _Task:
    """Some rows of one step."""

    share: PerTarget[range]
    trial: bool = False
    due: float = 0.0  # when to give it to another worker too
    outputs: dict[str, Any] | None = None
    seconds: float = 0.0
    over: bool = False  # the step has ended, so its inputs may have been overwritten

    @property
    def rows(self) -> int:
        return sum(map(len, self.share.values()))


@dataclass(eq=False)
class _Worker(WorkerState):
    route: Route = ()
    task: _Task | None = None
    job: int = -1
    sent: float = 0.0
    jobs: int = 0
    sent_bytes: int = 0


class PooledWork:
    def __init__(self, process: ChildProcess) -> None:
        topology, graph = process.topology, process.topology.graph
        node = graph.nodes[process.name]
        self._process = process
        self._divided = node.inputs[node.interface.divides or ""].key
        # Whether each value of a job has one entry for each target, for local and for remote workers.
        self._carried = {
            remote: {edge.key: graph.output(edge).per_target for edge in edges}
            for remote, edges in ((False, list(node.inputs.values())), (True, topology.remote_inputs(node)))
        }
        self._outputs = {
            f"{node.name}.{name}": port.annotation for name, port in node.interface.outputs.items()
        }
        self._socket = process.bind(zmq.ROUTER, topology.jobs_socket(node.name))
        self._shared = Reader(process.shm, POOL_READER).lease if process.shm else None
        self._balancer: LoadBalancer[_Worker] = LoadBalancer()
        self._numbers = count(time.monotonic_ns())  # job numbers must differ from those before a restart
        process.idle_callbacks.append(self._collect)
        process.workers = self._statuses
        while sum(not worker.remote for worker in self._balancer.workers) < node.workers:
            self._wait(sockets.TICK)

    def step(self, values: Mapping[str, Any]) -> dict[str, Any]:
        counts = shares.row_counts(values[self._divided])
        rows, free = sum(counts.values()), self._wait_for_workers()
        began = time.monotonic()
        tasks = []
        for worker, start, stop in self._balancer.divide(rows, free):
            tasks.append(_Task(shares.share_of(counts, start, stop)))
            self._assign(worker, tasks[-1], values)
        trials = {}
        for worker, stop in self._balancer.trials(rows, began) if rows else ():
            trials[worker] = _Task(shares.share_of(counts, 0, stop), trial=True)
            self._assign(worker, trials[worker], values)

        while pending := [task for task in tasks if task.outputs is None]:
            for task in pending:
                self._reassign_if_late(task, values)
            now = time.monotonic()
            self._wait(min([sockets.TICK, *(task.due - now for task in pending if task.due > now)]))
        self._balancer.step_seconds = time.monotonic() - began

        results = [task.outputs for task in tasks if task.outputs is not None]
        outputs = {edge: shares.join((result[edge] for result in results), counts) for edge in self._outputs}
        for task in [*tasks, *trials.values()]:
            task.over = True
        for worker, trial in trials.items():
            self._check_trial(worker, trial, outputs)
        return outputs

    def close(self) -> None:
        pass

    def _wait_for_workers(self) -> list[_Worker]:
        self._collect()
        if not self._balancer.workers:
            log.warning("stage %r is waiting for a worker", self._process.name)
        while not (free := self._balancer.free(time.monotonic())):
            self._wait(sockets.TICK)
        return free

    def _assign(self, worker: _Worker, task: _Task, values: Mapping[str, Any]) -> None:
        carried = {
            key: {target: value for target, value in values[key].items() if target in task.share}
            if per_target and values[key] is not None
            else values[key]
            for key, per_target in self._carried[worker.remote].items()
        }
        carried[self._divided] = shares.take(values[self._divided], task.share)
        shm = None if worker.remote else self._process.shm
        worker.task, worker.job, worker.sent = task, next(self._numbers), time.monotonic()
        task.due = worker.begin(task.rows, worker.sent)
        data = encode(messages.Job(worker.job, carried), shm.locate if shm else None)
        worker.sent_bytes += len(data)
        self._socket.send_multipart([*worker.route, data], copy=False)

    def _reassign_if_late(self, task: _Task, values: Mapping[str, Any]) -> None:
        now = time.monotonic()
        if now >= task.due and (free := self._balancer.free(now)):
            for worker in self._balancer.workers:
                worker.standby |= worker.remote and worker.task is task
            self._assign(free[0], task, values)

    def _check_trial(self, worker: _Worker, trial: _Task, outputs: dict[str, Any]) -> None:
        if trial.outputs is None:
            return
        if all(shares.identical(trial.outputs[e], shares.take(outputs[e], trial.share)) for e in outputs):
            self._balancer.pass_trial(worker, trial.rows, trial.seconds, time.monotonic())
        else:
            self._exclude(worker, StageError("its results differ from those of the other workers"))

    def _wait(self, seconds: float) -> None:
        if self._socket.poll(math.ceil(seconds * 1000)) and not self._process.shutting_down:
            self._collect()
            self._process.report()
        else:
            self._process.idle()

    def _collect(self) -> None:
        for *frames, data in sockets.arrived(self._socket):
            route = tuple(frames)
            worker = next((worker for worker in self._balancer.workers if worker.route == route), None)
            try:
                self._handle(route, worker, decode(data, self._shared if len(route) == 1 else None))
            except HaartrackError as error:
                if worker:
                    self._exclude(worker, error)
        for worker in self._balancer.workers:
            task, due = worker.task, worker.due
            if not worker.remote and task and task.over and due and time.monotonic() > due + _STUCK:
                self._process.notify_launcher(messages.KillProcess(worker.name))
                worker.due = math.inf
                worker.standby = True

    def _handle(self, route: Route, worker: _Worker | None, message: Message) -> None:
        match message:
            case messages.Ready(name) if worker is None:
                remote = len(route) > 1
                for old in [w for w in self._balancer.workers if w.name == name and not (remote or w.remote)]:
                    self._drop(old)
                self._balancer.workers.append(_Worker(name, remote, standby=remote, route=route))
            case messages.Left() if worker:
                self._drop(worker)
            case Result() | Failure() if worker and worker.task and message.job == worker.job:
                self._finish(worker, worker.task, message)

    def _finish(self, worker: _Worker, task: _Task, message: Result | Failure) -> None:
        seconds = time.monotonic() - worker.sent
        if task.over:  # the reply may have waited unread, so its time is not a measurement
            worker.speed *= 0.9
        elif isinstance(message, Failure):
            raise message.error()
        else:
            worker.measure(task.rows, seconds)
            if task.outputs is None:
                task.outputs, task.seconds = self._checked(message, task), seconds
                worker.jobs += not task.trial
        worker.task = worker.due = None

    def _checked(self, result: Result, task: _Task) -> dict[str, Any]:
        outputs = {edge: convert(result.outputs.get(edge), kind) for edge, kind in self._outputs.items()}
        for output in outputs.values():
            shares.check(output, task.share)
        return outputs

    def _exclude(self, worker: _Worker, error: HaartrackError) -> None:
        """Stop using a faulty remote worker, if there is another. Any other worker's fault fails the run."""
        if not worker.remote or all(
            other.excluded for other in self._balancer.workers if other is not worker
        ):
            if isinstance(error, WireError):
                raise StageError(f"stage {self._process.name!r}, worker {worker.name!r}: {error}")
            raise error
        log.warning("worker %r gets no more work: %s", worker.name, error)
        worker.excluded = worker.standby = True
        self._free_task(worker)

    def _drop(self, worker: _Worker) -> None:
        self._balancer.workers.remove(worker)
        self._free_task(worker)

    def _free_task(self, worker: _Worker) -> None:
        if worker.task:
            worker.task.due = 0.0
        worker.task = worker.due = None

    def _statuses(self) -> tuple[WorkerStatus, ...]:
        workers = sorted(self._balancer.workers, key=lambda worker: (worker.remote, worker.name))
        return tuple(WorkerStatus(w.name, w.remote, w.share, w.jobs, w.sent_bytes) for w in workers)
