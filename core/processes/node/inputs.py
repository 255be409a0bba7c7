"""The receiving ends of a stage's links."""

import sys
from time import monotonic
from typing import Any

import zmq
from msgspec import Raw

from haartrack.processes.node.process import Station
from haartrack.processes.topology import Link
from haartrack.processes.wire.codec import edge_decoder
from haartrack.processes.wire.shared_memory import Reader
from haartrack.processes.wire.step_messages import END, Parcel, Stamp, open_parcels, seal, unseal

_NEVER = sys.maxsize  # the step of a link that has ended


class _Inlet:
    stamp: Stamp

    def __init__(
        self, station: Station, link: Link, values: dict[str, Any], parcels: dict[str, Parcel]
    ) -> None:
        """It keeps its own entries of `values` and `parcels` up to date."""
        layout, graph, arena = station.layout, station.layout.graph, station.arena
        replaceable = layout.is_replaceable(graph.nodes[station.name])
        self.delay = link.delay
        self.step = link.delay - 1  # the receiver's step that its entries are for
        self._station, self._values, self._parcels = station, values, parcels
        self._keys = [edge.key for edge in link.arriving]
        self._decoders = {}
        for edge in link.arriving:
            port = graph.output(edge)
            parcels[edge.key] = None, Raw(seal(port.empty()))
            if reader := layout.reader_of(edge, station.name):
                shared = (arena.unleased if replaceable else Reader(arena, reader).lease) if arena else None
                self._decoders[edge.key] = edge_decoder(port.annotation, shared)
                values[edge.key] = port.empty()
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
        stamp, cargo = unseal(data)
        # A replaced sender repeats steps. To open one again would free slots that have since been reused.
        if (step := stamp.step + self.delay) > self.step:
            self.stamp, self.step = stamp, step
            self._parcels.update(zip(self._keys, cargo, strict=True))
            open_parcels(self._parcels, self._decoders, self._values)
        tally.transport += monotonic() - arrived


class Inlets:
    """A stage's inputs, step by step."""

    def __init__(self, station: Station) -> None:
        self.values: dict[str, Any] = {}  # the stage's own inputs, by key
        self.parcels: dict[str, Parcel] = {}  # all that came, to pass on
        order = list(station.layout.graph.nodes)
        links = [link for link in station.layout.links if link.receiver == station.name]
        # The link that speaks last is waited on first, so that the process wakes once a step.
        links.sort(key=lambda link: (link.sender == order[0], link.delay, -order.index(link.sender)))
        self._inlets = [_Inlet(station, link, self.values, self.parcels) for link in links]
        self._current = next(inlet for inlet in self._inlets if not inlet.delay)
        self._step = -1

    def gather(self) -> Stamp | None:
        """Move on to the next step that every link has. Returns None at the end.

        That is the very next one, except for a lossy sink and for a process that has replaced another.
        """
        self._step += 1
        for inlet in self._inlets:
            while inlet.step < self._step:
                inlet.advance()
            if inlet.step == _NEVER:
                return None
            if inlet.step > self._step and inlet.step >= inlet.delay:  # not just empty as yet
                self._step = inlet.step - 1
                return self.gather()
        return self._current.stamp
