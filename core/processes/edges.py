"""A graph's edges between processes: one message for each link and step, or an empty one at the end."""

import sys
from collections import deque
from collections.abc import Callable, Mapping
from time import monotonic
from typing import Any, NamedTuple

import msgspec
import zmq
from msgspec import Raw

from haartrack.errors import StageError
from haartrack.graph import Edge
from haartrack.processes import sockets
from haartrack.processes.arena import Reader, Writer
from haartrack.processes.codec import edge_decoder, edge_encoder
from haartrack.processes.layout import WINDOW, Link, key_of
from haartrack.processes.station import Station

END = b""
PUBLISHER_READER = 0
_NEVER = sys.maxsize  # the step of a link that has ended


class Stamp(NamedTuple):
    """What the source decided about a step. It travels with every message of that step."""

    step: int
    frame: int  # its index in the source
    total: int | None
    born: float  # on the host's monotonic clock
    skipped: list[str]  # lossy sinks that have no room for it
    taps: list[str]  # outputs that the publisher wants of it
    preview: bool


_encode = edge_encoder()
_decode_envelope = msgspec.msgpack.Decoder(tuple[Stamp, dict[str, Raw]]).decode


class Opener:
    """Reads messages that carry some of `edges`."""

    def __init__(self, station: Station, edges: Mapping[Edge, str], reader: int) -> None:
        """Each value is given under its key in `edges`."""
        shared = Reader(station.arena, reader).lease if station.arena else None
        self._decoders = {
            str(edge): (key, edge_decoder(station.layout.graph.output(edge).annotation, shared))
            for edge, key in edges.items()
        }

    def open(self, data: bytes) -> tuple[Stamp, dict[str, Any]]:
        stamp, parcels = _decode_envelope(data)
        values = {}
        for edge, parcel in parcels.items():
            key, decode = self._decoders[edge]
            try:
                values[key] = decode(parcel)
            except msgspec.ValidationError as error:
                raise StageError(f"output {edge} does not have its declared type: {error}") from None
        return stamp, values


class _Inlet:
    stamp: Stamp

    def __init__(self, station: Station, link: Link, replaceable: bool) -> None:
        self.delay = link.delay
        self.step = link.delay - 1  # the consumer's step that `values` are for
        self.values = {key_of(edge): station.layout.graph.output(edge).empty() for edge in link.edges}
        self._station = station
        self._opener = Opener(station, {edge: key_of(edge) for edge in link.edges}, link.reader)
        if replaceable:  # it announces itself on each new connection
            self._socket = station.connect(zmq.DEALER, link.socket, immediate=1, probe_router=1)
        else:
            self._socket = station.bind(zmq.PULL, link.socket)

    def advance(self) -> None:
        tally, began = self._station.tally, monotonic()
        data = self._station.receive(self._socket)
        arrived = monotonic()
        tally.waiting += arrived - began
        if data == END:
            self.step = _NEVER
            return
        self.stamp, self.values = self._opener.open(data)
        self.step = self.stamp.step + self.delay
        tally.transport += monotonic() - arrived


class Inlets:
    """A stage's inputs, step by step."""

    def __init__(self, station: Station) -> None:
        layout, order = station.layout, list(station.layout.graph.nodes)
        replaceable = layout.is_replaceable(layout.graph.nodes[station.name])
        links = [link for link in layout.links if link.consumer == station.name]
        # The link that speaks last is waited on first, so that the process wakes once a step.
        links.sort(key=lambda link: (link.producer == order[0], link.delay, -order.index(link.producer)))
        self._inlets = [_Inlet(station, link, replaceable) for link in links]
        self._current = next(inlet for inlet in self._inlets if not inlet.delay)
        self._step = -1

    def gather(self) -> tuple[Stamp, dict[str, Any]] | None:
        """The next step that every link has, or None at the end.

        That is the very next one, except for a lossy sink and for a process that has replaced another.
        Steps that a replaced producer sends again are passed over.
        """
        self._step += 1
        values: dict[str, Any] = {}
        for inlet in self._inlets:
            while inlet.step < self._step:
                inlet.advance()
            if inlet.step == _NEVER:
                return None
            if inlet.step > self._step and inlet.step >= inlet.delay:  # not just empty as yet
                self._step = inlet.step - 1
                return self.gather()
            values |= inlet.values
        return self._current.stamp, values


class _Replayer:
    """Keeps a link's steps in flight, and sends them again to each process that takes up its other end."""

    def __init__(self, station: Station, link: Link, writers: list[Writer]) -> None:
        onward = max((later.delay for later in station.layout.links_from(link.consumer)), default=0)
        kept = WINDOW + link.delay + onward + 1
        self._history: deque[tuple[Stamp, dict[str, Any]] | None] = deque(maxlen=kept)
        self._reader = link.reader
        self._writers = writers
        self._socket = station.bind(zmq.ROUTER, link.socket)
        self._peer: bytes | None = None
        station.chores.append(self._greet)

    def remember(self, step: tuple[Stamp, dict[str, Any]] | None) -> None:
        """Call before sending a step, or with None before the end."""
        if self._peer is None:
            self._greet()
        self._history.append(step)

    def send(self, data: bytes) -> None:
        if self._peer is not None:
            self._socket.send(self._peer, sockets.MORE)
            self._socket.send(data)

    def _greet(self) -> None:
        for peer, _ in sockets.arrived(self._socket):
            self._peer = peer
            for writer in self._writers:
                writer.forget(self._reader)
            for step in self._history:
                self.send(_encode(step) if step else END)


class _Outlet(NamedTuple):
    consumer: str
    reader: int
    edges: list[str]
    send: Callable[[bytes], Any]
    replayer: _Replayer | None = None


class Outlets:
    """A stage's outputs. Each is encoded once, however many stages read it."""

    def __init__(self, station: Station) -> None:
        layout = station.layout
        ports = {str(edge): port for port, edge in enumerate(layout.outputs) if edge.stage == station.name}
        # Slots that a dead process marked and never sent cannot be told from those still being read.
        arena = None if station.reborn else station.arena
        self._writers = {edge: Writer(arena, port) for edge, port in ports.items()} if arena else {}
        self._encoders = {edge: edge_encoder(writer.place) for edge, writer in self._writers.items()}
        # The stage that can start soonest is served first.
        links = layout.links_from(station.name)
        links.sort(key=lambda link: (layout.graph.nodes[link.consumer].is_sink, link.delay))
        self._outlets = [self._open(station, link) for link in links]
        self._publisher = station.connect(zmq.PUSH, sockets.TAPS)
        self._tally = station.tally
        self._last: Stamp | None = None

    def send(self, stamp: Stamp, values: dict[str, Any]) -> None:
        """Send a step's outputs, given by `stage.port`."""
        self._last, outlets = stamp, self._outlets
        if stamp.taps and (tapped := [edge for edge in stamp.taps if edge in values]):
            outlets = [*outlets, _Outlet("", PUBLISHER_READER, tapped, self._publisher.send)]
        encoded: dict[str, Raw] = {}
        for consumer, reader, edges, send, replayer in outlets:
            if consumer in stamp.skipped:
                continue
            if replayer:
                replayer.remember((stamp, {edge: values[edge] for edge in edges}))
            parcels = {}
            for edge in edges:
                writer = self._writers.get(edge)
                if edge not in encoded:
                    if writer:
                        writer.begin()
                    encoded[edge] = Raw(self._encoders.get(edge, _encode)(values[edge]))
                if writer:
                    writer.lend(reader)
                parcels[edge] = encoded[edge]
            send(data := _encode((stamp, parcels)))
            self._tally.sent_bytes += len(data)

    def end(self) -> None:
        for outlet in self._outlets:
            if outlet.replayer:
                outlet.replayer.remember(None)
            outlet.send(END)
        if self._last:  # so that subscribers learn of the steps that they missed at the end
            self._publisher.send(_encode((self._last, {})))

    def _open(self, station: Station, link: Link) -> _Outlet:
        edges = [str(edge) for edge in link.edges]
        if not station.layout.is_replaceable(station.layout.graph.nodes[link.consumer]):
            return _Outlet(link.consumer, link.reader, edges, station.connect(zmq.PUSH, link.socket).send)
        replayer = _Replayer(station, link, [self._writers[edge] for edge in edges if edge in self._writers])
        return _Outlet(link.consumer, link.reader, edges, replayer.send, replayer)
