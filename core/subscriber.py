"""Read the results of a run in progress, from any other program of the same user."""

import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Self

import zmq

from haartrack.processes import sockets
from haartrack.processes.codec import convert
from haartrack.processes.control import exchange
from haartrack.processes.folder import find
from haartrack.processes.messages import Credit, End, Offer, Query, Subscribe, Update, decode, encode
from haartrack.stage import Port

__all__ = ["Subscription", "Update", "subscribe"]

_BACKLOG = 256  # updates that may wait for a subscriber before it misses any


def subscribe(name: str) -> "Subscription":
    """Follow the run that was started with `--name`, from its next frame to its end.

        for update in haartrack.subscribe("door"):
            print(update.index, update.tracks, update.missed)

    The run never waits for a subscriber. One that falls far behind misses steps, and is told how many.
    """
    subscription = Subscription(name)
    subscription.start()
    return subscription


class Subscription:
    """An iterator of `Update`. `missed` counts all the steps missed so far."""

    def __init__(self, name: str) -> None:
        self.missed = 0
        self._folder = find(name)
        self._outputs: Mapping[str, Port] = {}
        self._closed = False
        with ExitStack() as stack:
            context = stack.enter_context(sockets.open_context())
            self._socket = sockets.connected(context, zmq.DEALER, self._folder.address(sockets.RESULTS))
            offer = exchange(self._socket, self._folder, Query())
            self._free = weakref.finalize(self, stack.pop_all().close)
        assert isinstance(offer, Offer)
        self.offered = offer.types  # the name of the type on each `stage.port`, results first

    def start(self, outputs: Mapping[str, Port] | None = None, backlog: int = _BACKLOG) -> None:
        """Ask for updates. Their `values` will also hold `outputs`, each as the type that it maps to."""
        self._outputs = outputs or {}
        exchange(self._socket, self._folder, Subscribe(list(self._outputs), backlog))

    def cancel(self) -> None:
        """End the iteration. A signal handler or another thread may call this."""
        self._closed = True

    def __iter__(self) -> Iterator[Update]:
        while not self._closed:
            try:
                message = decode(self._socket.recv())
            except zmq.Again:
                self._closed |= not self._folder.is_live() and not self._socket.poll(0)
                continue
            if isinstance(message, End):
                self.missed += message.missed
                self._closed = True
            elif isinstance(message, Update):
                self.missed += message.missed
                self._socket.send(encode(Credit()))
                for edge, port in self._outputs.items():
                    if message.values[edge] is not None:
                        message.values[edge] = convert(message.values[edge], port.annotation)
                yield message

    def close(self) -> None:
        self.cancel()
        self._free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
