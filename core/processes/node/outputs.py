"""Encode and send the outputs of a stage."""

from collections import deque
from typing import Any

import zmq
from msgspec import Raw

from haartrack.graph import Edge
from haartrack.processes.node.process import ChildProcess
from haartrack.processes.topology import PUBLISHER_READER, Link
from haartrack.processes.wire import sockets
from haartrack.processes.wire.codec import edge_encoder
from haartrack.processes.wire.shared_memory import Writer
from haartrack.processes.wire.step_messages import END, EncodedValue, StepHeader, encode_step
from haartrack.stage import Allocator, allocate_unshared


class _Packer:
    """Encodes the values of one output port, once each, however many stages read them."""

    def __init__(self, process: ChildProcess, edge: Edge) -> None:
        topology, self._name = process.topology, str(edge)
        self._readers = [(stage, number) for (stage, _), number in topology.readers[str(edge)].items()]
        # After a restart, slots that the dead process marked but never sent look held, so use none.
        shm = None if process.restarted else process.shm
        self._writer = Writer(shm, topology.outputs.index(edge)) if shm else None
        self._encode = edge_encoder(self._writer.place if self._writer else None)
        self.allocate: Allocator = self._writer.allocate if self._writer else allocate_unshared

    def pack(self, value: Any, header: StepHeader) -> EncodedValue:
        data = Raw(self._encode(value))
        if self._writer is None or self._writer.slot is None:
            return None, data
        readers = [number for stage, number in self._readers if stage not in header.skipped]
        if self._name in header.subscribed:
            readers.append(PUBLISHER_READER)
        return self._writer.mark_sent(readers), data


class _Sender:
    def __init__(self, process: ChildProcess, link: Link) -> None:
        self._socket = process.connect(zmq.PUSH, link.socket)

    def send(self, data: bytes, payload: list[EncodedValue]) -> None:
        self._socket.send(data)


class _ReplayingSender:
    """Sends to a stage that may be restarted, and replays the last few messages to each new process.

    Such a receiver holds no lease on shared memory. This class frees its slots, once flow control guarantees
    that the receiver has finished with them.
    """

    def __init__(self, process: ChildProcess, link: Link) -> None:
        topology = process.topology
        self._history: deque[bytes] = deque()
        self._unfreed: deque[list[EncodedValue]] = deque()
        self._kept = self._free_after = topology.replayed  # steps
        self._shm = process.shm
        self._readers = [topology.reader_of(edge, link.receiver) for edge in link.arriving]
        self._socket = process.bind(zmq.ROUTER, link.socket, router_mandatory=1)
        # A dead process's connection may be seen after its replacement's, so every peer is sent to.
        self._peers: list[bytes] = []
        process.idle_callbacks.append(self._accept_peers)

    def send(self, data: bytes, payload: list[EncodedValue]) -> None:
        if not self._peers:
            self._accept_peers()
        self._peers = [peer for peer in self._peers if self._try_send(peer, data)]
        self._history.append(data)
        if data == END:
            return
        if len(self._history) > self._kept:
            self._history.popleft()
        self._unfreed.append(payload)
        if len(self._unfreed) > self._free_after:
            for (slot, _), reader in zip(self._unfreed.popleft(), self._readers, strict=True):
                if self._shm and reader and slot is not None:
                    self._shm.free(slot, reader)

    def _try_send(self, peer: bytes, data: bytes) -> bool:
        try:
            self._socket.send(peer, sockets.MORE)
        except zmq.ZMQError:  # it has died
            return False
        self._socket.send(data)
        return True

    def _accept_peers(self) -> None:
        for peer, _ in sockets.arrived(self._socket):
            if all(self._try_send(peer, data) for data in self._history):
                self._peers.append(peer)
            if self._history:  # it may still be reading the replay, so hold slots longer
                self._free_after = 2 * self._kept


class OutputLinks:
    """Sends a stage's outputs, and forwards the values that later stages need."""

    def __init__(self, process: ChildProcess) -> None:
        topology, nodes = process.topology, process.topology.graph.nodes
        self._packers = {str(e): _Packer(process, e) for e in topology.outputs if e.stage == process.name}
        self._read = [edge for edge in self._packers if topology.readers[edge]]
        links = [link for link in topology.links if link.sender == process.name]
        # Send first to the stage that can start soonest.
        links.sort(key=lambda link: (nodes[link.receiver].is_sink, link.delay))
        self._senders: list[tuple[str, list[str], _Sender | _ReplayingSender]] = []
        for link in links:
            kind = _ReplayingSender if topology.is_replaceable(nodes[link.receiver]) else _Sender
            self._senders.append((link.receiver, [edge.key for edge in link.payload], kind(process, link)))
        self._publisher = process.connect(zmq.PUSH, sockets.SUBSCRIBED_OUTPUTS)
        self._times = process.times
        self._last: StepHeader | None = None

    def allocator(self, edge: Edge) -> Allocator:
        """Allocates arrays that this output can send without a copy."""
        return self._packers[str(edge)].allocate

    def send(self, header: StepHeader, outputs: dict[str, Any], encoded: dict[str, EncodedValue]) -> None:
        """Encode `outputs`, keyed by `stage.port`, into `encoded`, and send each link its part of that."""
        self._last = header
        subscribed = [edge for edge in header.subscribed if edge in outputs]
        for edge in {*self._read, *subscribed} if subscribed else self._read:
            encoded[edge] = self._packers[edge].pack(outputs[edge], header)
        for receiver, keys, sender in self._senders:
            if receiver not in header.skipped:
                payload = [encoded[key] for key in keys]
                sender.send(data := encode_step((header, payload)), payload)
                self._times.sent_bytes += len(data)
        if subscribed:
            self._publisher.send(data := encode_step((header, {edge: encoded[edge] for edge in subscribed})))
            self._times.sent_bytes += len(data)

    def end(self) -> None:
        for _, _, sender in self._senders:
            sender.send(END, [])
        if self._last:  # so that subscribers learn of the steps that they missed at the end
            self._publisher.send(encode_step((self._last, {})))
