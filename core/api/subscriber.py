"""Read the results of a run in progress, from any other program of the same user."""

import math
import time
import weakref
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack

import zmq

from haartrack.processes.client import exchange
from haartrack.processes.run_folder import find
from haartrack.processes.wire import messages, sockets
from haartrack.processes.wire.codec import convert
from haartrack.processes.wire.messages import Update, decode, encode
from haartrack.stage import Port

_BACKLOG = 256  # updates that may be queued for a subscriber before it misses any
_MAX_LAG = 2.0  # seconds that an update may be queued
_WAIT_MS = 200  # between checks that the run is still alive


def subscribe(name: str) -> "Subscription":
    """Follow the run that was started with `--name`, from its next frame to its end.

        for update in haartrack.subscribe("door"):
            print(update.index, update.tracks, update.missed)

    The run never waits for a subscriber. One that is two seconds behind misses steps, and is told how many.
    """
    subscription = Subscription(name)
    subscription.start(max_lag=_MAX_LAG)
    return subscription


class Subscription(AbstractContextManager["Subscription"]):
    """An iterator of `Update`."""

    def __init__(self, name: str) -> None:
        self.missed = 0  # all the steps missed so far
        self.ended = False  # the run is over; a cancelled subscription may never learn that
        self.failure = ""  # why it failed, if it did
        self.warnings: list[str] = []  # the run's last warnings, set when it ends
        self._waiting: deque[Update] = deque()
        self._max_lag = math.inf
        self._folder = find(name)
        self._outputs: Mapping[str, Port] = {}
        self._closed = False
        with ExitStack() as stack:
            context = stack.enter_context(sockets.open_context())
            self._socket = sockets.connected(context, zmq.DEALER, self._folder.address(sockets.RESULTS))
            offer = exchange(self._socket, self._folder, messages.Query())
            self._free = weakref.finalize(self, stack.pop_all().close)
        assert isinstance(offer, messages.Offer)
        self.offered = offer.types  # the name of the type on each `stage.port`, results first

    def start(
        self, outputs: Mapping[str, Port] | None = None, backlog: int = _BACKLOG, max_lag: float = math.inf
    ) -> None:
        """Ask for updates. Their `values` will also hold `outputs`, each as the type that it maps to.

        At most `backlog` updates wait to be read, and each for `max_lag` seconds while newer ones come.
        """
        self._outputs, self._max_lag = outputs or {}, max_lag
        exchange(self._socket, self._folder, messages.Subscribe(list(self._outputs), backlog))

    def cancel(self) -> None:
        """End the iteration. A signal handler or another thread may call this."""
        self._closed = True

    def __iter__(self) -> Iterator[Update]:
        while not self._closed and (self._waiting or not self.ended):
            self._receive(wait=not self._waiting)
            if self._waiting:
                update = self._take_recent()
                for edge, port in self._outputs.items():
                    if update.values[edge] is not None:
                        update.values[edge] = convert(update.values[edge], port.annotation)
                self.missed += update.missed
                yield update

    def _take_recent(self) -> Update:
        """Skip updates older than `max_lag`, as long as the run goes on and newer ones arrive."""
        update = self._take()
        while not self.ended and time.monotonic() - update.sent > self._max_lag:
            self._receive(wait=not self._waiting)
            if not self._waiting:
                break
            skipped, update = update.missed + 1, self._take()
            update.missed += skipped
        return update

    def _take(self) -> Update:
        self._socket.send(encode(messages.Credit()))
        return self._waiting.popleft()

    def _receive(self, wait: bool) -> None:
        """Receive every message that has arrived."""
        if wait and not self._socket.poll(_WAIT_MS) and not self._folder.is_live():
            self.ended, self.failure = True, messages.VANISHED  # an `End` below may still correct this
        for (data,) in sockets.arrived(self._socket):
            match decode(data):
                case Update() as update:
                    self._waiting.append(update)
                case messages.End(missed, failure, warnings):
                    self.missed += missed
                    self.ended, self.failure, self.warnings = True, failure, list(warnings)

    def close(self) -> None:
        self.cancel()
        self._free()

    def __exit__(self, *_: object) -> None:
        self.close()
