"""Run a graph by direct calls in one process."""

from collections import deque
from collections.abc import Generator
from contextlib import ExitStack, closing
from queue import SimpleQueue
from typing import Any

from haartrack.errors import blame
from haartrack.feed import Feed
from haartrack.graph import Graph
from haartrack.stage import Send
from haartrack.values import Frame, PerTarget, Request, Track


class Pipeline:
    """The stages after the source, and the values waiting on their delayed edges."""

    def __init__(self, graph: Graph, seed: int, send: Send | None = None) -> None:
        self._graph = graph
        self._stages: dict[str, Any] = {}
        try:
            for node in graph.nodes.values():
                if node is not graph.source:
                    self._stages[node.name] = node.build(seed, send)
        except BaseException:
            self.close()
            raise
        self._wiring = [
            (node.name, self._stages[node.name], node.interface, [*node.inputs.items()])
            for node in graph.nodes.values()
            if node is not graph.source
        ]
        delayed = [edge for node in graph.nodes.values() for edge in node.inputs.values() if edge.delay]
        self._delayed = {(edge.stage, edge.port): edge for edge in delayed}
        longest = max((edge.delay for edge in delayed), default=0)
        nothing = {key: graph.output(edge).empty() for key, edge in self._delayed.items()}
        self._past = deque([nothing] * longest, maxlen=longest)

    def step(self, frame: Frame) -> PerTarget[Track]:
        results = self._graph.results
        tracks: PerTarget[Track] = self.outputs(frame)[results.stage][results.port]
        return tracks

    def outputs(self, frame: Frame) -> dict[str, dict[str, Any]]:
        """Take one step, and return every value that it made, by stage and port."""
        frames, past = self._graph.frames, self._past
        made: dict[str, dict[str, Any]] = {frames.stage: {frames.port: frame}}
        with (blamed := blame(frames.stage)):
            for name, stage, interface, edges in self._wiring:
                blamed.stage, inputs = name, dict.fromkeys(interface.inputs)
                for port, edge in edges:
                    delay = edge.delay
                    inputs[port] = (
                        past[-delay][edge.stage, edge.port] if delay else made[edge.stage][edge.port]
                    )
                made[name] = interface.by_port(stage.step(**inputs))
        past.append({(name, port): made[name][port] for name, port in self._delayed})
        return made

    def close(self) -> None:
        """Close every stage, even if one of them fails to."""
        with ExitStack() as stack:
            for name, stage in self._stages.items():
                stack.callback(close_stage, name, stage)


def close_stage(name: str, stage: Any) -> None:
    if hasattr(stage, "close"):
        with blame(name):
            stage.close()


def run_direct(
    graph: Graph, seed: int = 0, requests: SimpleQueue[Request] | None = None
) -> Generator[tuple[Frame, PerTarget[Track]], None, None]:
    """Yield each step once every sink has had it. Put `Playback.STOP` in `requests` to end early."""
    requests = SimpleQueue() if requests is None else requests
    name = graph.source.name
    source = graph.source.build(seed, requests.put)
    try:
        with closing(Pipeline(graph, seed, requests.put)) as pipeline:
            feed = Feed(source.step, requests)
            while True:
                with blame(name):
                    frame = feed.next_step()
                if frame is None:
                    return
                yield frame, pipeline.step(frame)
    finally:
        close_stage(name, source)
