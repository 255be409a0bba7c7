"""A graph's edges between processes: one message for each link and step, or an empty one at the end."""

import sys
import time
from collections import deque
from typing import Any, NamedTuple, TypeAlias

import msgpack
import zmq

from haartrack.errors import StageError
from haartrack.graph import Edge
from haartrack.processes import sockets
from haartrack.processes.arena import Filling
from haartrack.processes.codec import WireError, convert, pack, unpack
from haartrack.processes.layout import WINDOW, Link, key_of
from haartrack.processes.station import Station

END = b""
PUBLISHER_READER = 0
_NEVER = sys.maxsize  # the step of a link that has ended

Parcel: TypeAlias = tuple[int | None, bytes]
"""One port's value: the arena slot that holds its big arrays, if any, and the rest of it."""


class Stamp(NamedTuple):
    """What the source decided about a step. It travels with every message of that step."""

    step: int
    frame: int  # its index in the source
    total: int | None
    born: float  # on the host's monotonic clock
    skipped: list[str]  # lossy sinks that have no room for it
    taps: list[str]  # outputs that the publisher wants of it


def read_message(data: bytes) -> tuple[Stamp, dict[str, Parcel]]:
    stamp, parcels = msgpack.unpackb(data)
    return Stamp(*stamp), parcels


def open_parcel(station: Station, parcel: Parcel, reader: int, edge: str, annotation: Any) -> Any:
    slot, data = parcel
    shared = station.arena.lease(slot, reader) if station.arena and slot is not None else None
    try:
        plain = unpack(data, shared)
        return None if plain is None else convert(plain, annotation)
    except WireError as error:
        raise StageError(f"output {edge}: {error}") from None


class _Inlet:
    def __init__(self, station: Station, link: Link, replaceable: bool) -> None:
        ports = {edge: station.layout.graph.output(edge) for edge in link.edges}
        self.delay = link.delay
        self.step = link.delay - 1  # the consumer's step that `values` are for
        self.stamp: Stamp | None = None
        self.values = {key_of(edge): port.empty() for edge, port in ports.items()}
        self._station = station
        self._reader = link.reader
        self._wanted = [(str(edge), key_of(edge), port.annotation) for edge, port in ports.items()]
        if replaceable:  # it announces itself on each new connection
            self._socket = station.connect(zmq.DEALER, link.socket, immediate=1, probe_router=1)
        else:
            self._socket = station.bind(zmq.PULL, link.socket)

    def advance(self) -> None:
        station, began = self._station, time.monotonic()
        data = station.receive(self._socket)
        arrived = time.monotonic()
        station.tally.waiting += arrived - began
        if data == END:
            self.step = _NEVER
            return
        self.stamp, parcels = read_message(data)
        self.step = self.stamp.step + self.delay
        self.values = {
            key: open_parcel(station, parcels[edge], self._reader, edge, annotation)
            for edge, key, annotation in self._wanted
        }
        station.tally.transport += time.monotonic() - arrived


class Inlets:
    """A stage's inputs, step by step."""

    def __init__(self, station: Station) -> None:
        layout, order = station.layout, list(station.layout.graph.nodes)
        replaceable = layout.is_replaceable(layout.graph.nodes[station.name])
        links = [link for link in layout.links if link.consumer == station.name]
        # The link that speaks last is waited on first, so that the process wakes once a step.
        links.sort(key=lambda link: (order.index(link.producer) == 0, link.delay, -order.index(link.producer)))
        self._inlets = [_Inlet(station, link, replaceable) for link in links]
        self._current = next(inlet for inlet in self._inlets if not inlet.delay)
        self._step = -1

    def gather(self) -> tuple[Stamp, dict[str, Any]] | None:
        """The next step that every link has, or None at the end.

        That is the very next one, except for a lossy sink and for a process that has replaced another.
        Steps that a replaced producer sends again are passed over.
        """
        step = self._step + 1
        while behind := [inlet for inlet in self._inlets if inlet.step < step]:
            for inlet in behind:
                inlet.advance()
                step = max(step, inlet.step)
                if step == _NEVER:
                    return None
        self._step = step
        stamp = self._current.stamp
        assert stamp is not None
        return stamp, {key: value for inlet in self._inlets for key, value in inlet.values.items()}


class _Outlet:
    def __init__(self, station: Station, link: Link) -> None:
        self._socket = station.connect(zmq.PUSH, link.socket)

    def send(self, data: bytes, stamp: Stamp | None, values: dict[str, Any]) -> None:
        self._socket.send(data)


class _ReplayingOutlet:
    """Keeps the steps in flight, and sends them again to each process that takes up the other end."""

    def __init__(self, station: Station, link: Link) -> None:
        layout = station.layout
        onward = max((later.delay for later in layout.links_from(link.consumer)), default=0)
        self._history: deque[tuple[Stamp | None, dict[str, Any]]] = deque(
            maxlen=WINDOW + link.delay + onward + 1
        )
        self._station = station
        self._link = link
        self._socket = station.bind(zmq.ROUTER, link.socket)
        self._peer: bytes | None = None
        station.chores.append(self._greet)

    def send(self, data: bytes, stamp: Stamp | None, values: dict[str, Any]) -> None:
        self._history.append((stamp, values))
        if self._peer is None:
            self._greet()
        else:
            self._deliver(self._peer, data)

    def _deliver(self, peer: bytes, data: bytes) -> None:
        self._socket.send(peer, zmq.SNDMORE)
        self._socket.send(data)

    def _greet(self) -> None:
        arena, outputs = self._station.arena, self._station.layout.outputs
        for peer, _ in sockets.arrived(self._socket):
            self._peer = peer
            for edge in self._link.edges:
                if arena and not self._station.reborn:
                    arena.forget(outputs.index(Edge(edge.stage, edge.port)), self._link.reader)
            for stamp, values in self._history:
                parcels = {edge: (None, pack(value)) for edge, value in values.items()}
                self._deliver(peer, END if stamp is None else msgpack.packb((stamp, parcels)))


class Outlets:
    """A stage's outputs. Each is encoded once, however many stages read it."""

    def __init__(self, station: Station) -> None:
        layout, nodes = station.layout, station.layout.graph.nodes
        # The stage that can start soonest is served first.
        links = sorted(layout.links_from(station.name), key=lambda link: nodes[link.consumer].is_sink)
        self._outlets = [
            (
                link,
                [str(edge) for edge in link.edges],
                (_ReplayingOutlet if layout.is_replaceable(nodes[link.consumer]) else _Outlet)(station, link),
            )
            for link in links
        ]
        self._station = station
        self._last: Stamp | None = None
        self._ports = {
            str(edge): port for port, edge in enumerate(layout.outputs) if edge.stage == station.name
        }
        self._publisher = station.connect(zmq.PUSH, sockets.TAPS)
        # Slots that a dead process marked and never sent cannot be told from those still being read.
        self._arena = None if station.reborn else station.arena

    def send(self, stamp: Stamp, values: dict[str, Any]) -> None:
        """Send a step's outputs, given by `stage.port`."""
        self._last = stamp
        parcels: dict[str, Parcel] = {}
        for link, edges, outlet in self._outlets:
            if link.consumer not in stamp.skipped:
                wanted = {edge: values[edge] for edge in edges}
                outlet.send(self._message(stamp, wanted, link.reader, parcels), stamp, wanted)
        if tapped := {edge: values[edge] for edge in stamp.taps if edge in values}:
            self._publisher.send(self._message(stamp, tapped, PUBLISHER_READER, parcels))

    def end(self) -> None:
        for _, _, outlet in self._outlets:
            outlet.send(END, None, {})
        if self._last:  # so that subscribers learn of the steps that they missed at the end
            self._publisher.send(msgpack.packb((self._last, {})))

    def _message(
        self, stamp: Stamp, values: dict[str, Any], reader: int, parcels: dict[str, Parcel]
    ) -> bytes:
        for edge, value in values.items():
            if edge not in parcels:
                parcels[edge] = self._parcel(edge, value)
            if self._arena and (slot := parcels[edge][0]) is not None:
                self._arena.mark(slot, reader, True)
        data: bytes = msgpack.packb((stamp, {edge: parcels[edge] for edge in values}))
        self._station.tally.sent_bytes += len(data)
        return data

    def _parcel(self, edge: str, value: Any) -> Parcel:
        if self._arena is None:
            return None, pack(value)
        filling = Filling(self._arena, self._ports[edge])
        data = pack(value, filling.place)
        return filling.slot, data
