"""The main loop of a stage's process: receive the inputs, run the stage, send the outputs."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TypeAlias

import zmq

from haartrack.processes.node.flow_control import FlowControl
from haartrack.processes.node.inputs import InputLinks
from haartrack.processes.node.outputs import OutputLinks
from haartrack.processes.node.process import ChildProcess
from haartrack.processes.node.work import LocalWork, Work
from haartrack.processes.reports import Progress
from haartrack.processes.wire import sockets
from haartrack.processes.wire.messages import SetupComplete, StepDone, StepsTracked, TargetsChanged, encode
from haartrack.processes.wire.step_messages import StepHeader
from haartrack.runtime.chain import StageCall
from haartrack.runtime.feed import FrameFeed
from haartrack.stage import Allocator, allocate_unshared
from haartrack.values import Frame, PerTarget, State, Track

Delegate: TypeAlias = Callable[[ChildProcess], Work] | None
"""Makes the `Work` that hands a stage's steps to other processes. None runs the stage in this one."""

_PERIOD = 0.02  # seconds
_MAX_BATCH = 16  # steps; flow control stops the source if the launcher lags much more


class _ProgressReporter:
    """Tells the launcher which steps have been tracked, in batches when they come fast."""

    def __init__(self, process: ChildProcess) -> None:
        self._process = process
        self._steps: list[Progress] = []
        self._due = 0.0
        process.idle_callbacks.append(self.send)

    def add(self, header: StepHeader, tracks: PerTarget[Track]) -> None:
        lost = [track.state for track in tracks.values()].count(State.LOST)
        flags = header.preview, header.revised
        self._steps.append(Progress(header.step, header.frame, header.total, len(tracks), lost, *flags))
        if len(self._steps) == _MAX_BATCH or time.monotonic() > self._due:
            self.send()

    def send(self) -> None:
        if self._steps:
            self._process.notify_launcher(StepsTracked(self._steps))
            self._steps, self._due = [], time.monotonic() + _PERIOD

    close = send


def serve_stage(process: ChildProcess, delegate: Delegate) -> None:
    topology = process.topology
    node, results = topology.graph.nodes[process.name], str(topology.graph.results)
    inputs, links = InputLinks(process), OutputLinks(process)
    flow_control = (
        process.connect(zmq.PUSH, sockets.FLOW_CONTROL)
        if node.name in topology.acknowledging_stages
        else None
    )
    with _built_stage(process, delegate, links) as work, closing(_ProgressReporter(process)) as progress:
        while header := inputs.gather():
            began = time.monotonic()
            outputs = work.step(inputs.values)
            worked = time.monotonic()
            links.send(header, outputs, inputs.encoded)
            if results in outputs:
                progress.add(header, outputs[results])
            if flow_control:
                flow_control.send(encode(StepDone(node.name, header.step)))
            _count(process, header, began, worked)
            if node.lossy and process.shutting_down:  # close its file now, and skip the steps still queued
                return


def serve_source(process: ChildProcess, delegate: Delegate) -> None:
    if sys.__stdin__:
        sys.stdin = open(0, closefd=False)  # noqa: SIM115 (multiprocessing points it at the null device)
    frames = str(process.topology.graph.frames)
    flow_control, links = FlowControl(process), OutputLinks(process)
    reading = 0.0  # seconds that the last read took, not counting any pause after it

    def read() -> Frame | None:
        nonlocal reading
        began = time.monotonic()
        if not (outputs := work.step({})):
            flow_control.poll()
            raise BlockingIOError
        reading = time.monotonic() - began
        frame: Frame | None = outputs[frames]
        return frame

    with _built_stage(process, delegate, links, links.allocator(process.topology.graph.frames)) as work:
        feed = FrameFeed(read, flow_control)
        while True:
            waited = time.monotonic()
            flow_control.wait_for_room(feed.live)
            if (frame := feed.next_step()) is None:
                return
            header = flow_control.begin_step(frame)
            if frame.commands or frame.step == 0:
                process.notify_launcher(TargetsChanged(frame.labels, frame.size))
            links.send(header, {frames: frame}, {})
            began = header.sent_at - reading
            process.times.waiting += max(began - waited, 0)
            _count(process, header, began, header.sent_at)


@contextmanager
def _built_stage(
    process: ChildProcess, delegate: Delegate, links: OutputLinks, allocate: Allocator = allocate_unshared
) -> Iterator[Work]:
    """Build the stage, and close it afterwards. Even if it fails, later stages finish the steps they have."""
    node = process.topology.graph.nodes[process.name]
    seed = process.topology.seed
    work = delegate(process) if delegate else LocalWork([StageCall.of(node)], seed, process.ask, allocate)
    process.notify_launcher(SetupComplete(node.name))
    with process.reporting_failure():
        yield work
    links.end()
    process.report(closing=True)
    work.close()


def _count(process: ChildProcess, header: StepHeader, began: float, worked: float) -> None:
    times, now = process.times, time.monotonic()
    times.steps += 1
    times.work += worked - began
    times.transport += now - worked
    times.latency += now - header.sent_at
    process.report()
