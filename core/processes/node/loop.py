"""The loop of a stage's process."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import zmq

from haartrack.processes.node.flow_control import Entrance
from haartrack.processes.node.inputs import Inlets
from haartrack.processes.node.outputs import Outlets
from haartrack.processes.node.process import Station
from haartrack.processes.node.progress import Bulletin
from haartrack.processes.node.work import LocalWork, Work
from haartrack.processes.pool.dispatcher import PooledWork
from haartrack.processes.remote.hosted import HostedWork
from haartrack.processes.wire import sockets
from haartrack.processes.wire.messages import Built, Done, Targets, encode
from haartrack.processes.wire.step_messages import Stamp
from haartrack.runtime.chain import StageCall
from haartrack.runtime.feed import FrameFeed
from haartrack.stage import Blank, private_bytes
from haartrack.values import Frame


def serve_stage(station: Station) -> None:
    layout = station.layout
    node, results = layout.graph.nodes[station.name], str(layout.graph.results)
    inlets, outlets = Inlets(station), Outlets(station)
    entrance = station.connect(zmq.PUSH, sockets.ENTRANCE) if node.name in layout.awaited else None
    with _working(station, outlets) as work, closing(Bulletin(station)) as bulletin:
        while stamp := inlets.gather():
            began = time.monotonic()
            outputs = work.step(inlets.values)
            worked = time.monotonic()
            outlets.send(stamp, outputs, inlets.parcels)
            if results in outputs:
                bulletin.add(stamp, outputs[results])
            if entrance:
                entrance.send(encode(Done(node.name, stamp.step)))
            _count(station, stamp, began, worked)
            if node.lossy and station.released:  # it would rather close its file than catch up
                return


def serve_source(station: Station) -> None:
    if sys.__stdin__:
        sys.stdin = open(0, closefd=False)  # noqa: SIM115 (multiprocessing points it at the null device)
    frames = str(station.layout.graph.frames)
    entrance, outlets = Entrance(station), Outlets(station)
    reading = 0.0  # seconds; the feed may then hold the frame through a pause

    def read() -> Frame | None:
        nonlocal reading
        began = time.monotonic()
        if not (outputs := work.step({})):
            entrance.look_around()
            raise BlockingIOError
        reading = time.monotonic() - began
        frame: Frame | None = outputs[frames]
        return frame

    with _working(station, outlets, outlets.blank(station.layout.graph.frames)) as work:
        feed = FrameFeed(read, entrance)
        while True:
            waited = time.monotonic()
            entrance.wait_for_room(feed.live)
            if (frame := feed.next_step()) is None:
                return
            stamp = entrance.admit(frame)
            if frame.commands or frame.step == 0:
                station.tell(Targets(frame.labels, (frame.image.shape[1], frame.image.shape[0])))
            outlets.send(stamp, {frames: frame}, {})
            began = stamp.born - reading
            station.tally.waiting += max(began - waited, 0)
            _count(station, stamp, began, stamp.born)


@contextmanager
def _working(station: Station, outlets: Outlets, blank: Blank = private_bytes) -> Iterator[Work]:
    """Build the stage. However it ends, those that read it finish the steps that they have."""
    node = station.layout.graph.nodes[station.name]
    work: Work
    if node.host is not None:
        work = HostedWork(station)
    elif station.layout.is_pooled(node):
        work = PooledWork(station)
    else:
        work = LocalWork([StageCall.of(node)], station.layout.seed, station.ask, blank)
    station.tell(Built(node.name))
    with station.reporting_failure():
        yield work
    outlets.end()
    station.report(closing=True)
    work.close()


def _count(station: Station, stamp: Stamp, began: float, worked: float) -> None:
    tally, now = station.tally, time.monotonic()
    tally.steps += 1
    tally.work += worked - began
    tally.transport += now - worked
    tally.latency += now - stamp.born
    station.report()
