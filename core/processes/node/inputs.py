"""Receive and decode the inputs of a stage."""

import sys
from time import monotonic
from typing import Any

import zmq
from msgspec import Raw

from haartrack.processes.node.process import ChildProcess
from haartrack.processes.topology import Link
from haartrack.processes.wire.codec import edge_decoder
from haartrack.processes.wire.shared_memory import Reader
from haartrack.processes.wire.step_messages import (
    END,
    EncodedValue,
    StepHeader,
    decode_step,
    decode_values,
    encode_step,
)

_NEVER = sys.maxsize  # the step of a link that has ended


class _Receiver:
    header: StepHeader

    def __init__(
        self, process: ChildProcess, link: Link, values: dict[str, Any], encoded: dict[str, EncodedValue]
    ) -> None:
        """The receiving end of one link. It updates that link's entries in `values` and `encoded`."""
        topology, graph, shm = process.topology, process.topology.graph, process.shm
        replaceable = topology.is_replaceable(graph.nodes[process.name])
        self.delay = link.delay
        self.step = link.delay - 1  # the receiving stage's step that the current values are for
        self._process, self._values, self._encoded = process, values, encoded
        self._keys = [edge.key for edge in link.arriving]
        self._decoders = {}
        for edge in link.arriving:
            port = graph.output(edge)
            encoded[edge.key] = None, Raw(encode_step(port.empty()))
            if reader := topology.reader_of(edge, process.name):
                shared = (shm.unleased if replaceable else Reader(shm, reader).lease) if shm else None
                self._decoders[edge.key] = edge_decoder(port.annotation, shared)
                values[edge.key] = port.empty()
        if replaceable:  # probe_router tells the sender of each new connection, so that it replays
            self._socket = process.connect(zmq.DEALER, link.socket, immediate=1, probe_router=1)
        else:
            self._socket = process.bind(zmq.PULL, link.socket)

    def advance(self) -> None:
        times, began = self._process.times, monotonic()
        data = self._process.receive(self._socket)
        arrived = monotonic()
        times.waiting += arrived - began
        if data == END:
            self.step = _NEVER
            return
        header, payload = decode_step(data)
        # A restarted sender repeats steps. Decoding one again would free slots that have since been reused.
        if (step := header.step + self.delay) > self.step:
            self.header, self.step = header, step
            self._encoded.update(zip(self._keys, payload, strict=True))
            decode_values(self._encoded, self._decoders, self._values)
        times.transport += monotonic() - arrived


class InputLinks:
    """A stage's inputs, step by step."""

    def __init__(self, process: ChildProcess) -> None:
        self.values: dict[str, Any] = {}  # the stage's own inputs, by key
        self.encoded: dict[str, EncodedValue] = {}  # everything received, for forwarding
        order = list(process.topology.graph.nodes)
        links = [link for link in process.topology.links if link.receiver == process.name]
        # Wait first on the link that delivers last, so that the process wakes only once for each step.
        links.sort(key=lambda link: (link.sender == order[0], link.delay, -order.index(link.sender)))
        self._receivers = [_Receiver(process, link, self.values, self.encoded) for link in links]
        self._current = next(receiver for receiver in self._receivers if not receiver.delay)
        self._step = -1

    def gather(self) -> StepHeader | None:
        """Wait for the next step that every link has. Returns None at the end.

        Steps are skipped only by a lossy sink, and by a process that replaces a dead one.
        """
        self._step += 1
        for receiver in self._receivers:
            while receiver.step < self._step:
                receiver.advance()
            if receiver.step == _NEVER:
                return None
            if receiver.step > self._step and receiver.step >= receiver.delay:  # the link skipped this step
                self._step = receiver.step - 1
                return self.gather()
        return self._current.header
