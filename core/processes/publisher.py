"""The process that sends results to subscribers. A slow subscriber misses steps and never delays the run.

A subscriber is sent an update only while it has credit. Stages send their outputs here only while some
subscriber with credit wants them.
"""

import time
from dataclasses import dataclass
from typing import Any

import zmq
from msgspec import structs

from haartrack.errors import HaartrackError, InputError, suggest
from haartrack.processes.node.process import ChildProcess
from haartrack.processes.topology import PUBLISHER_READER
from haartrack.processes.wire import messages, sockets
from haartrack.processes.wire.codec import MAX_REQUEST_BYTES, edge_decoder
from haartrack.processes.wire.messages import MAX_CREDIT, Message, decode, encode
from haartrack.processes.wire.registry import type_name
from haartrack.processes.wire.shared_memory import Reader
from haartrack.processes.wire.step_messages import decode_subscribed, decode_values

MAX_SUBSCRIBERS = 64
MAX_QUEUED_BYTES = 1 << 26  # for one subscriber; a single update may be larger
_PROBE_PERIOD = 1.0  # seconds
_OUTCOME_MS = 200  # to wait for the launcher to say how the run ended; a killed one never does


@dataclass
class _Subscriber:
    edges: list[str]
    credit: int
    sizes: list[int]  # the bytes of each update that it has not acknowledged
    last_step: int | None = None

    @property
    def has_room(self) -> bool:
        return len(self.sizes) < self.credit and sum(self.sizes) < MAX_QUEUED_BYTES

    def missed_before(self, step: int) -> int:
        return 0 if self.last_step is None else step - self.last_step - 1


def serve_subscribers(process: ChildProcess) -> None:
    publisher = _Publisher(process)
    process.notify_launcher(messages.SetupComplete(process.name))
    publisher.serve()


class _Publisher:
    def __init__(self, process: ChildProcess) -> None:
        graph = process.topology.graph
        self._process = process
        self._frames, self._results = str(graph.frames), str(graph.results)
        self._ports = {str(edge): graph.output(edge) for edge in [graph.results, *process.topology.outputs]}
        shared = Reader(process.shm, PUBLISHER_READER).lease if process.shm else None
        self._decoders = {edge: edge_decoder(port.annotation, shared) for edge, port in self._ports.items()}
        self._inbox = process.bind(zmq.PULL, sockets.SUBSCRIBED_OUTPUTS)
        self._outcome = process.bind(zmq.PULL, sockets.OUTCOME)
        self._flow_control = process.connect(zmq.PUSH, sockets.FLOW_CONTROL)
        self._outside = process.bind(
            zmq.ROUTER,
            sockets.RESULTS,
            router_mandatory=1,
            sndhwm=2 * MAX_CREDIT + 16,  # ZeroMQ frees queue space only in halves of this limit
            maxmsgsize=MAX_REQUEST_BYTES,
            linger=200,
        )
        self._subscribers: dict[bytes, _Subscriber] = {}
        self._subscribed: list[str] = []
        self._steps: dict[int, dict[str, Any]] = {}  # the values received so far for each incomplete step
        self._published = self._newest = -1
        self._ending = False

    def serve(self) -> None:
        poller = sockets.poller(self._inbox, self._outside)
        next_probe = 0.0
        while (ready := dict(poller.poll(self._poll_ms))) or not self._process.shutting_down:
            if self._outside in ready:
                identity, *_, data = self._outside.recv_multipart()
                self._handle(identity, data)
            if self._inbox in ready:
                self._take(self._inbox.recv())
            if time.monotonic() > next_probe:
                next_probe = time.monotonic() + _PROBE_PERIOD
                for identity in list(self._subscribers):  # a disconnect is noticed only when sending
                    self._send(identity, messages.Beat())
            self._update_subscribed()
            self._process.report()
        if self._subscribers:
            told = self._outcome.poll(_OUTCOME_MS)
            end = decode(self._outcome.recv()) if told else messages.End(failure=messages.VANISHED)
            for identity, subscriber in list(self._subscribers.items()):
                self._send(identity, structs.replace(end, missed=subscriber.missed_before(self._newest + 1)))

    @property
    def _poll_ms(self) -> int:
        """How long to poll. It is short near the end, because the run cannot exit until this process does."""
        return 20 if self._subscribers else 5 if self._ending else 100

    def _handle(self, identity: bytes, data: bytes) -> None:
        try:
            match decode(data):
                case messages.Query():
                    types = {edge: type_name(port) for edge, port in self._ports.items()}
                    self._send(identity, messages.Offer(types))
                case messages.Subscribe(edges, credit):
                    self._subscribe(identity, edges, credit)
                case messages.Credit() if identity in self._subscribers:
                    del self._subscribers[identity].sizes[:1]
        except HaartrackError as error:
            self._send(identity, messages.Failure.of(error))

    def _subscribe(self, identity: bytes, edges: list[str], credit: int) -> None:
        for edge in edges:
            if edge not in self._ports:
                raise InputError(f"the run has no output {edge!r}; {suggest(edge, self._ports)}")
        if len(self._subscribers) == MAX_SUBSCRIBERS:
            raise InputError(f"the run has {MAX_SUBSCRIBERS} subscribers, which is the limit")
        self._subscribers.setdefault(identity, _Subscriber(edges, credit, []))
        self._update_subscribed()
        self._send(identity, messages.Beat())

    def _update_subscribed(self) -> None:
        wanted = [[self._frames, self._results, *s.edges] for s in self._subscribers.values() if s.has_room]
        if (subscribed := sorted({edge for edges in wanted for edge in edges})) != self._subscribed:
            self._subscribed = subscribed
            self._flow_control.send(encode(messages.SubscribedOutputs(subscribed)))

    def _take(self, data: bytes) -> None:
        header, encoded = decode_subscribed(data)
        values: dict[str, Any] = {}
        decode_values(encoded, {edge: self._decoders[edge] for edge in encoded}, values)
        self._newest = max(self._newest, header.step)
        self._ending |= not values
        if not values or header.step <= self._published:  # the end, or a step repeated after a restart
            return
        values = self._steps[header.step] = self._steps.get(header.step, {}) | values
        if len(values) == len(header.subscribed):
            self._published = header.step
            self._steps = {step: partial for step, partial in self._steps.items() if step > header.step}
            self._publish(values)
            self._flow_control.send(encode(messages.StepDone(self._process.name, header.step)))

    def _publish(self, values: dict[str, Any]) -> None:
        frame, tracks = values[self._frames], values[self._results]
        for identity, subscriber in list(self._subscribers.items()):
            if subscriber.has_room and all(edge in values for edge in subscriber.edges):
                missed = subscriber.missed_before(frame.step)
                extra = {edge: values[edge] for edge in subscriber.edges}
                update = messages.Update(
                    frame.step, frame.index, frame.time, missed, frame.labels, tracks, extra, time.monotonic()
                )
                subscriber.sizes.append(self._send(identity, update))
                subscriber.last_step = frame.step

    def _send(self, identity: bytes, message: Message) -> int:
        data = encode(message)
        try:
            self._outside.send_multipart([identity, data], zmq.NOBLOCK, copy=False)
        except zmq.Again:  # credit limits the updates, so only a heartbeat can be dropped here
            pass
        except zmq.ZMQError:
            self._subscribers.pop(identity, None)
        return len(data)
