"""What `--web` adds to a command: a title and a graph for the page, and serving it on after the run."""

import signal
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from haartrack.errors import HaartrackError
from haartrack.graph import Graph, Plan
from haartrack.processes import StageStatus
from haartrack.stages.sinks.table import TableParams
from haartrack.stages.source import SourceParams, redact
from haartrack.stages.web import WebParams
from haartrack.stages.web.session import Session
from haartrack.stages.web.steering import Steering
from haartrack.tools.cli.exits import explain
from haartrack.tools.cli.profile import timed
from haartrack.tools.cli.progress import say

_PATIENCE = 5.0  # seconds without a page, which is long enough for a reload
_LAST_DOWNLOADS = 60.0  # seconds


@contextmanager
def with_page(graph: Graph, direct: bool) -> Iterator[Graph]:
    """The graph with its web viewer, if it has one, told about the run."""
    node = next((it for it in graph.nodes.values() if isinstance(it.params, WebParams) and not it.host), None)
    if node is None:
        yield graph
        return
    params, source = node.params, graph.source.params
    if isinstance(source, SourceParams):
        title = source.path.name if source.path else redact(str(source.stream))
        wait = params.wait or not (source.boxes or source.keyframes)
        params = replace(params, title=params.title or title, wait=wait)
    if direct:
        graph, work = timed(graph)
        params = replace(params, meter=_Meter(graph, work))
    with serving_on(kept=any(isinstance(it.params, TableParams) for it in graph.nodes.values())) as folder:
        node = replace(graph.nodes[node.name], params=replace(params, folder=folder))
        yield replace(graph, nodes={**graph.nodes, node.name: node})


@contextmanager
def with_attached_page(plan: Plan, run: str) -> Iterator[None]:
    """The same for sinks that attach to a run, whose pace they leave as it is."""
    if "web" not in plan.stages:
        yield
        return
    with serving_on(kept="out" in plan.stages) as folder:
        params = plan.stages["web"].params
        params |= {"title": run, "pace": False, **params, "attached": True, "folder": folder}
        yield


@contextmanager
def serving_on(kept: bool) -> Iterator[str]:
    """Yield a viewer's `folder`. If a page was opened, serve the results from it once the run is over.

    That lasts while a page is open or, unless another sink has `kept` the results, until one has fetched
    them. A run that a signal ended is not served on.
    """
    with tempfile.TemporaryDirectory(prefix="haartrack-") as folder:
        try:
            yield folder
        except HaartrackError as error:
            _serve(Path(folder), kept, failure=explain(error))
            raise
        _serve(Path(folder), kept)


def _serve(folder: Path, kept: bool, failure: str = "") -> None:
    session = Session.load(folder)
    if session is None:
        return
    kept = kept or not session.journal.steps
    if kept and not session.watched:
        return
    from haartrack.stages.web.server import Server  # aiohttp is an extra

    session.end(failure)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with session.address.bind() as listener, suppress(KeyboardInterrupt):
        server = Server(session, Steering(session, lambda request: None), listener, _LAST_DOWNLOADS)
        with suppress(KeyboardInterrupt):  # a second one does not wait for downloads
            outcome = f"The run failed: {failure}\n" if failure else ""
            say(f"{outcome}The results are still at {session.address.url}\nClose the page, or press Ctrl+C.")
            while not server.dismissed.wait(0.2):
                if (kept or server.downloads) and server.seconds_unwatched > _PATIENCE:
                    break
        server.stop()


class _Meter:
    """Under direct calls: each stage's time for a step, since the last reading."""

    def __init__(self, graph: Graph, work: Mapping[str, float]) -> None:
        self._graph, self._work = graph, work
        self._last = 0, dict(work)

    def __call__(self, steps: int) -> list[StageStatus]:
        (earlier, before), self._last = self._last, (steps, dict(self._work))
        scale = 1000 / (steps - earlier) if steps > earlier else 0.0
        return [
            StageStatus(
                name=name,
                inputs=tuple({(edge.stage, edge.delay) for edge in node.inputs.values()}),
                pid=None,
                steps=steps,
                rate=0.0,
                work_ms=scale * (self._work[name] - before[name]),
                latency_ms=0.0,
                workers=(),
            )
            for name, node in self._graph.nodes.items()
        ]
