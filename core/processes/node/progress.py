"""Tell the launcher which steps have been tracked, several at a time while they come fast."""

from time import monotonic

from haartrack.processes.node.process import Station
from haartrack.processes.reports import Progress
from haartrack.processes.wire.messages import Tracked
from haartrack.processes.wire.step_messages import Stamp
from haartrack.values import PerTarget, State, Track

_PERIOD = 0.02  # seconds
_MOST = 16  # steps; the source waits if the launcher is much further behind


class Bulletin:
    def __init__(self, station: Station) -> None:
        self._station = station
        self._steps: list[Progress] = []
        self._due = 0.0
        station.chores.append(self.send)

    def add(self, stamp: Stamp, tracks: PerTarget[Track]) -> None:
        lost = [track.state for track in tracks.values()].count(State.LOST)
        self._steps.append(
            Progress(stamp.step, stamp.frame, stamp.total, len(tracks), lost, stamp.preview, stamp.revised)
        )
        if len(self._steps) == _MOST or monotonic() > self._due:
            self.send()

    def send(self) -> None:
        if self._steps:
            self._station.tell(Tracked(self._steps))
            self._steps, self._due = [], monotonic() + _PERIOD

    close = send
