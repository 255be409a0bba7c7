"""Flow control. The source is read only when there is room, so no queue in a run can grow."""

import time
from collections import deque
from queue import SimpleQueue

import zmq

from haartrack.processes.node.process import Station
from haartrack.processes.topology import LAUNCHER, LIVE_WINDOW, PUBLISHER, WINDOW
from haartrack.processes.wire import sockets
from haartrack.processes.wire.messages import Ask, Done, Start, Taps, decode
from haartrack.processes.wire.step_messages import Stamp
from haartrack.values import Frame, Playback, Request

# The launcher and the publisher only pass news on, so they fall this far behind only if starved or stopped.
_ONLOOKER_WINDOW = 64


class Entrance(SimpleQueue[Request]):
    """The source's mailbox. `FrameFeed` takes it for its queue of requests, and waits on it while paused."""

    def __init__(self, station: Station) -> None:
        layout = station.layout
        last = [name for name in layout.awaited if name != station.name]
        lossy = [name for name in last if layout.graph.nodes[name].lossy]
        # The steps that each has been given and has not finished.
        self._awaited: dict[str, deque[int]] = {name: deque() for name in [*last, LAUNCHER, PUBLISHER]}
        self._lossy = lossy
        self._lossless = [self._awaited[name] for name in last if name not in lossy]
        self._station = station
        self._socket = station.bind(zmq.PULL, sockets.ENTRANCE)
        self._started = self._stopped = False
        self._taps: list[str] = []

    def wait_for_room(self, live: bool) -> None:
        self._catch_up()
        while not self._stopped and not self._has_room(LIVE_WINDOW if live else WINDOW):
            self._take(self._station.receive(self._socket))

    def get(self, block: bool = True, timeout: float | None = None) -> Request:
        while self.empty():
            self._take(self._station.receive(self._socket))
        return super().get()

    def look_around(self) -> None:
        """Take in requests while the source has no frame."""
        self._catch_up()
        self._station.idle()

    def admit(self, frame: Frame) -> Stamp:
        """Decide who gets the frame's step."""
        skipped = [name for name in self._lossy if len(self._awaited[name]) > WINDOW]
        taps = self._taps if len(self._awaited[PUBLISHER]) < _ONLOOKER_WINDOW else []
        for name, steps in self._awaited.items():
            if name not in skipped and (taps or name != PUBLISHER):
                steps.append(frame.step)
        now = time.monotonic()
        return Stamp(frame.step, frame.index, frame.total, now, skipped, taps, frame.preview, frame.revised)

    def _has_room(self, window: int) -> bool:
        in_flight = max(map(len, self._lossless), default=0)
        return self._started and in_flight < window and len(self._awaited[LAUNCHER]) < _ONLOOKER_WINDOW

    def _catch_up(self) -> None:
        for (data,) in sockets.arrived(self._socket):
            self._take(data)

    def _take(self, data: bytes) -> None:
        match decode(data):
            case Done(name, step):
                steps = self._awaited[name]
                while steps and steps[0] <= step:
                    steps.popleft()
            case Ask(request):
                self._stopped |= request is Playback.STOP
                self.put(request)
            case Taps(edges):
                self._taps = edges
            case Start():
                self._started = True
