"""The sending ends of a stage's links."""

from collections import deque
from typing import Any

import zmq
from msgspec import Raw

from haartrack.graph import Edge
from haartrack.processes.node.process import Station
from haartrack.processes.topology import PUBLISHER_READER, Link
from haartrack.processes.wire import sockets
from haartrack.processes.wire.codec import edge_encoder
from haartrack.processes.wire.shared_memory import Writer
from haartrack.processes.wire.step_messages import END, Parcel, Stamp, seal
from haartrack.stage import Blank, private_bytes


class _Packer:
    """Makes the parcels of one output. Each is encoded once, however many stages read it."""

    def __init__(self, station: Station, edge: Edge) -> None:
        layout, self._name = station.layout, str(edge)
        self._readers = [(stage, number) for (stage, _), number in layout.readers[str(edge)].items()]
        # Slots that a dead process marked and never sent cannot be told from those still being read.
        arena = None if station.reborn else station.arena
        self._writer = Writer(arena, layout.outputs.index(edge)) if arena else None
        self._encode = edge_encoder(self._writer.place if self._writer else None)
        self.blank: Blank = self._writer.blank if self._writer else private_bytes

    def pack(self, value: Any, stamp: Stamp) -> Parcel:
        data = Raw(self._encode(value))
        if self._writer is None or self._writer.slot is None:
            return None, data
        readers = [number for stage, number in self._readers if stage not in stamp.skipped]
        if self._name in stamp.taps:
            readers.append(PUBLISHER_READER)
        return self._writer.lend(readers), data


class _Outlet:
    def __init__(self, station: Station, link: Link) -> None:
        self._socket = station.connect(zmq.PUSH, link.socket)

    def send(self, data: bytes, cargo: list[Parcel]) -> None:
        self._socket.send(data)


class _Replayer:
    """Keeps a link's last messages, and sends them again to each process that takes up its other end.

    That process holds no slot of the arena itself: they are freed from here, once it must be done with them.
    """

    def __init__(self, station: Station, link: Link) -> None:
        layout = station.layout
        self._history: deque[bytes] = deque()
        self._lent: deque[list[Parcel]] = deque()
        self._kept = self._lent_for = layout.replayed  # steps
        self._arena = station.arena
        self._readers = [layout.reader_of(edge, link.receiver) for edge in link.arriving]
        self._socket = station.bind(zmq.ROUTER, link.socket, router_mandatory=1)
        # A greeting may be read after that of the process that replaced its sender, so all are served.
        self._peers: list[bytes] = []
        station.chores.append(self._greet)

    def send(self, data: bytes, cargo: list[Parcel]) -> None:
        if not self._peers:
            self._greet()
        self._peers = [peer for peer in self._peers if self._reaches(peer, data)]
        self._history.append(data)
        if data == END:
            return
        if len(self._history) > self._kept:
            self._history.popleft()
        self._lent.append(cargo)
        if len(self._lent) > self._lent_for:
            for (slot, _), reader in zip(self._lent.popleft(), self._readers, strict=True):
                if self._arena and reader and slot is not None:
                    self._arena.free(slot, reader)

    def _reaches(self, peer: bytes, data: bytes) -> bool:
        try:
            self._socket.send(peer, sockets.MORE)
        except zmq.ZMQError:  # it has died
            return False
        self._socket.send(data)
        return True

    def _greet(self) -> None:
        for peer, _ in sockets.arrived(self._socket):
            if all(self._reaches(peer, data) for data in self._history):
                self._peers.append(peer)
            if self._history:  # new steps may be sent while it still reads the oldest
                self._lent_for = 2 * self._kept


class Outlets:
    """Sends a stage's outputs, and passes on what it carries for others."""

    def __init__(self, station: Station) -> None:
        layout, nodes = station.layout, station.layout.graph.nodes
        self._packers = {str(e): _Packer(station, e) for e in layout.outputs if e.stage == station.name}
        self._read = [edge for edge in self._packers if layout.readers[edge]]
        links = [link for link in layout.links if link.sender == station.name]
        # The stage that can start soonest is served first.
        links.sort(key=lambda link: (nodes[link.receiver].is_sink, link.delay))
        self._outlets: list[tuple[str, list[str], _Outlet | _Replayer]] = []
        for link in links:
            kind = _Replayer if layout.is_replaceable(nodes[link.receiver]) else _Outlet
            self._outlets.append((link.receiver, [edge.key for edge in link.cargo], kind(station, link)))
        self._publisher = station.connect(zmq.PUSH, sockets.TAPS)
        self._tally = station.tally
        self._last: Stamp | None = None

    def blank(self, edge: Edge) -> Blank:
        """Memory from which that output is sent without a copy."""
        return self._packers[str(edge)].blank

    def send(self, stamp: Stamp, outputs: dict[str, Any], parcels: dict[str, Parcel]) -> None:
        """`outputs` are by `stage.port`. Their parcels join those that came in."""
        self._last = stamp
        tapped = [edge for edge in stamp.taps if edge in outputs]
        for edge in {*self._read, *tapped} if tapped else self._read:
            parcels[edge] = self._packers[edge].pack(outputs[edge], stamp)
        for receiver, keys, outlet in self._outlets:
            if receiver not in stamp.skipped:
                cargo = [parcels[key] for key in keys]
                outlet.send(data := seal((stamp, cargo)), cargo)
                self._tally.sent_bytes += len(data)
        if tapped:
            self._publisher.send(data := seal((stamp, {edge: parcels[edge] for edge in tapped})))
            self._tally.sent_bytes += len(data)

    def end(self) -> None:
        for _, _, outlet in self._outlets:
            outlet.send(END, [])
        if self._last:  # so that subscribers learn of the steps that they missed at the end
            self._publisher.send(seal((self._last, {})))
