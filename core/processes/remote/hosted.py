"""The local proxy of a stage that runs on another host. It sends each step to that host as a job."""

import logging
from collections.abc import Mapping
from typing import Any

import zmq

from haartrack.errors import StageError
from haartrack.processes.node.process import ChildProcess
from haartrack.processes.reports import WorkerStatus
from haartrack.processes.wire import messages, sockets
from haartrack.processes.wire.codec import convert
from haartrack.processes.wire.messages import Message, decode, encode

log = logging.getLogger(__name__)


class HostedWork:
    """The stage has state, so the run fails if the connection to its host is lost."""

    def __init__(self, process: ChildProcess) -> None:
        self._process = process
        self._node = process.topology.graph.nodes[process.name]
        self._socket = process.bind(zmq.ROUTER, process.topology.jobs_socket(process.name))
        self._route: list[bytes] = []
        self._answer: Message | None = None
        self._gone = False
        self._jobs = self._sent_bytes = 0
        process.idle_callbacks.append(self._collect)
        log.warning("stage %r is waiting for `haartrack worker --host %s`", process.name, self._node.host)
        ready = self._await(messages.Ready)
        process.workers = lambda: (WorkerStatus(ready.name, True, 1.0, self._jobs, self._sent_bytes),)

    def step(self, values: Mapping[str, Any]) -> dict[str, Any]:
        self._send(messages.Job(self._jobs, dict(values)))
        plain = self._await(messages.Result).outputs
        self._jobs += 1
        outputs: dict[str, Any] = {}
        if not plain and not values:  # a live source with no frame yet
            return outputs
        for name, port in self._node.interface.outputs.items():
            value = plain.get(edge := f"{self._node.name}.{name}")
            outputs[edge] = None if value is None and port.optional else convert(value, port.annotation)
        return outputs

    def close(self) -> None:
        self._process.idle_callbacks.remove(self._collect)
        if not self._gone:
            self._send(messages.End())
            self._await(messages.End)

    def _send(self, message: Message) -> None:
        data = encode(message)
        self._sent_bytes += len(data)
        self._socket.send_multipart([*self._route, data], copy=False)

    def _await(self, kind: type[Message]) -> Any:
        while not isinstance(self._answer, kind):
            if not self._socket.poll(sockets.TICK_MS):
                self._process.idle()
            self._collect()
        answer, self._answer = self._answer, None
        return answer

    def _collect(self) -> None:
        for *route, data in sockets.arrived(self._socket):
            match message := decode(data):
                case messages.Ask(request):
                    self._process.ask(request)
                case messages.Failure():
                    raise message.error()
                case messages.Left() if route == self._route and not self._gone:
                    self._gone = True
                    raise StageError(f"stage {self._node.name!r} lost its host {self._node.host!r}")
                case messages.Ready() if not self._route:
                    self._route, self._answer = route, message
                case messages.Result() | messages.End():
                    self._gone = isinstance(message, messages.End)
                    self._answer = message
