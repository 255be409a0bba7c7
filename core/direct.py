"""The in-process runner: it runs a graph by calling its stages in order."""

from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from queue import SimpleQueue
from typing import Any

from haartrack.errors import blame
from haartrack.graph import Graph
from haartrack.graph.outputs import guard_outputs
from haartrack.jit import load_kernels
from haartrack.runtime.chain import StageCall, StageChain, close_stage
from haartrack.runtime.feed import FrameFeed
from haartrack.runtime.stalls import watching
from haartrack.stage import Send
from haartrack.values import Frame, PerTarget, Request, Track


class Pipeline:
    """The stages after the source, and a queue of past values for each delayed edge."""

    def __init__(self, graph: Graph, seed: int, send: Send | None = None) -> None:
        nodes = [node for node in graph.nodes.values() if node is not graph.source]
        self._chain = StageChain((StageCall.of(node), node.build(seed, send)) for node in nodes)
        self.stages = self._chain.stages  # by name
        self._frames, self._results = str(graph.frames), str(graph.results)
        delayed = {edge.key: edge for node in nodes for edge in node.inputs.values() if edge.delay}
        self._lines = [
            (key, str(edge), deque([graph.output(edge).empty()] * edge.delay))
            for key, edge in delayed.items()
        ]

    def step(self, frame: Frame) -> PerTarget[Track]:
        tracks: PerTarget[Track] = self.outputs(frame)[self._results]
        return tracks

    def outputs(self, frame: Frame) -> dict[str, Any]:
        """Take one step, and return all of its values, by key."""
        values = {self._frames: frame}
        for key, _, line in self._lines:
            values[key] = line[0]
        self._chain.step(values)
        for _, output, line in self._lines:
            line.append(values[output])
            line.popleft()
        return values

    def progress(self) -> dict[str, int]:
        """For the stall detector's thread: the stage that is running, if any, and its step number."""
        busy = self._chain.busy
        return {busy: self._chain.steps} if busy else {}

    def close(self) -> None:
        self._chain.close()


def run_direct(
    graph: Graph,
    seed: int = 0,
    requests: SimpleQueue[Request] | None = None,
    on_stall: Callable[[str], None] = lambda stage: None,
) -> Generator[tuple[Frame, PerTarget[Track]], None, None]:
    """Yield each step once every sink has had it. Put `Playback.STOP` in `requests` to end early.

    `on_stall` is called on another thread, with a stage's name, for as long as that stage is stuck.
    """
    guard_outputs(graph)  # outside the generator, so that errors are raised before iteration begins
    return _steps(graph, seed, SimpleQueue() if requests is None else requests, on_stall)


def _steps(
    graph: Graph, seed: int, requests: SimpleQueue[Request], on_stall: Callable[[str], None]
) -> Generator[tuple[Frame, PerTarget[Track]], None, None]:
    load_kernels()  # before a live source opens, so that it drops no frames while they compile
    name = graph.source.name
    source = graph.source.build(seed, requests.put)
    try:
        with closing(Pipeline(graph, seed, requests.put)) as pipeline, watching(pipeline.progress, on_stall):
            feed = FrameFeed(source.step, requests)
            while True:
                with blame(name):
                    frame = feed.next_step()
                if frame is None:
                    return
                yield frame, pipeline.step(frame)
    finally:
        close_stage(name, source)
