"""Flow control. The source is read only while few steps are in flight, so no queue in a run can grow."""

import time
from collections import deque
from queue import SimpleQueue

import zmq

from haartrack.processes.node.process import ChildProcess
from haartrack.processes.topology import LAUNCHER, LIVE_WINDOW, PUBLISHER, WINDOW
from haartrack.processes.wire import sockets
from haartrack.processes.wire.messages import Ask, BeginReading, StepDone, SubscribedOutputs, decode
from haartrack.processes.wire.step_messages import StepHeader
from haartrack.values import Frame, Playback, Request

# Steps that the launcher or the publisher may lag. They do little work, so rarely get that far behind.
_OBSERVER_WINDOW = 64


class FlowControl(SimpleQueue[Request]):
    """Receives acknowledgements and requests for the source. It is also `FrameFeed`'s request queue."""

    def __init__(self, process: ChildProcess) -> None:
        topology = process.topology
        acknowledging = [name for name in topology.acknowledging_stages if name != process.name]
        lossy = [name for name in acknowledging if topology.graph.nodes[name].lossy]
        # For each process that acknowledges steps, those that it has been sent and has not finished.
        self._unacknowledged: dict[str, deque[int]] = {
            name: deque() for name in [*acknowledging, LAUNCHER, PUBLISHER]
        }
        self._lossy = lossy
        self._lossless = [self._unacknowledged[name] for name in acknowledging if name not in lossy]
        self._process = process
        self._socket = process.bind(zmq.PULL, sockets.FLOW_CONTROL)
        self._started = self._stopped = False
        self._subscribed: list[str] = []

    def wait_for_room(self, live: bool) -> None:
        self._handle_arrived()
        while not self._stopped and not self._has_room(LIVE_WINDOW if live else WINDOW):
            self._handle(self._process.receive(self._socket))

    def get(self, block: bool = True, timeout: float | None = None) -> Request:
        while self.empty():
            self._handle(self._process.receive(self._socket))
        return super().get()

    def poll(self) -> None:
        """Handle pending messages while the source has no frame."""
        self._handle_arrived()
        self._process.idle()

    def begin_step(self, frame: Frame) -> StepHeader:
        """Count the frame's step as in flight, and decide which lossy sinks and subscribers get it."""
        skipped = [name for name in self._lossy if len(self._unacknowledged[name]) > WINDOW]
        subscribed = self._subscribed if len(self._unacknowledged[PUBLISHER]) < _OBSERVER_WINDOW else []
        for name, steps in self._unacknowledged.items():
            if name not in skipped and (subscribed or name != PUBLISHER):
                steps.append(frame.step)
        now = time.monotonic()
        return StepHeader(
            frame.step, frame.index, frame.total, now, skipped, subscribed, frame.preview, frame.revised
        )

    def _has_room(self, window: int) -> bool:
        in_flight = max(map(len, self._lossless), default=0)
        return self._started and in_flight < window and len(self._unacknowledged[LAUNCHER]) < _OBSERVER_WINDOW

    def _handle_arrived(self) -> None:
        for (data,) in sockets.arrived(self._socket):
            self._handle(data)

    def _handle(self, data: bytes) -> None:
        match decode(data):
            case StepDone(name, step):
                steps = self._unacknowledged[name]
                while steps and steps[0] <= step:
                    steps.popleft()
            case Ask(request):
                self._stopped |= request is Playback.STOP
                self.put(request)
            case SubscribedOutputs(edges):
                self._subscribed = edges
            case BeginReading():
                self._started = True
