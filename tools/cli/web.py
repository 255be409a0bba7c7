"""What `--web` adds to a command: it configures the viewer, and keeps serving the page after the run."""

import logging
import signal
import tempfile
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import typer

from haartrack.errors import HaartrackError
from haartrack.graph import Graph, Node, Plan
from haartrack.graph.parameters import build_params
from haartrack.processes import StageStatus
from haartrack.stages.sinks.table import TableParams
from haartrack.stages.source import SourceParams, redact
from haartrack.stages.web import WebParams
from haartrack.stages.web.backup import is_full_copy, new_backup_path
from haartrack.stages.web.session import Phase, Session
from haartrack.stages.web.steering import Steering
from haartrack.tools.cli.exits import explain
from haartrack.tools.cli.profile import timed
from haartrack.tools.cli.progress import say

_UNWATCHED_TIMEOUT = 5.0  # seconds without a page, which is long enough for a reload
_RECONNECT_TIMEOUT = 2.0  # seconds that pages get to reconnect and learn why the command is quitting
_DOWNLOAD_TIMEOUT = 60.0  # seconds
_WARNINGS_KEPT = 10


@contextmanager
def with_page(graph: Graph, direct: bool) -> Iterator[Graph]:
    """Yield the graph with its web viewer, if it has one, configured for this run."""
    node = next((it for it in graph.nodes.values() if isinstance(it.params, WebParams) and not it.host), None)
    if node is None:
        yield graph
        return
    params, source = node.params, graph.source.params
    if isinstance(source, SourceParams):
        title = source.path.name if source.path else redact(str(source.stream))
        wait = params.wait or not (source.boxes or source.keyframes)
        params = replace(params, title=params.title or title, wait=wait)
    if not params.keep or any(_keeps_all_of(node, sink) for sink in graph.nodes.values()):
        params = replace(params, keep=False, backup=None)
    else:  # named here, so that the run's summary lists it
        params = replace(params, backup=new_backup_path())
    with _RecentWarnings() as warnings, _serving_afterwards(warnings, Phase.INTERRUPTED) as folder:
        if direct:
            graph, work = timed(graph)
            params = replace(params, stage_times=_StageTimer(graph, work), warnings=warnings.texts)
        params = replace(params, session_folder=folder)
        yield graph.with_nodes(replace(graph.nodes[node.name], params=params))


@contextmanager
def with_attached_page(plan: Plan, run: str) -> Iterator[None]:
    """Like `with_page`, for sinks that attach to a run. The page does not change the run's pace."""
    if "web" not in plan.stages:
        yield
        return
    out = plan.stages.get("out")
    kept = out is not None and is_full_copy(build_params(TableParams, "out", out.params, {}))
    with _RecentWarnings() as warnings, _serving_afterwards(warnings, Phase.DETACHED) as folder:
        params = plan.stages["web"].params
        defaults = {"title": run, "pace": False, "keep": not kept}
        params |= defaults | params | {"attached": True, "session_folder": folder}
        yield


def _keeps_all_of(viewer: Node, sink: Node) -> bool:
    same_tracks = sink.inputs.get("tracks") == viewer.inputs.get("tracks")
    return same_tracks and not sink.lossy and is_full_copy(sink.params)


class _RecentWarnings(logging.Handler):
    """Collects what any stage warns of, in either runner."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._texts: deque[str] = deque(maxlen=_WARNINGS_KEPT)

    def __enter__(self) -> Self:
        logging.getLogger("haartrack").addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("haartrack").removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self._texts.append(record.getMessage())
        if logging.lastResort:  # it prints the command's warnings, but only while there is no other handler
            logging.lastResort.handle(record)

    def texts(self) -> list[str]:
        return list(self._texts)


@contextmanager
def _serving_afterwards(warnings: _RecentWarnings, if_quit: Phase) -> Iterator[str]:
    """Yield a viewer's `session_folder`. If a page is open when the run is over, tell it how the run ended.

    If the command quits early, with `typer.Exit`, the server stops once the open pages have reconnected and
    been told. Otherwise it keeps serving for as long as a page stays open.
    """
    with tempfile.TemporaryDirectory(prefix="haartrack-") as folder:
        try:
            yield folder
        except HaartrackError as error:
            _serve(Path(folder), Phase.FAILED, warnings.texts(), explain(error))
            raise
        except typer.Exit:
            _serve(Path(folder), if_quit, warnings.texts())
            raise
        _serve(Path(folder), Phase.ENDED, warnings.texts())


def _serve(folder: Path, outcome: Phase, warnings: list[str], failure: str = "") -> None:
    session = Session.load(folder)
    if session is None:
        return
    from haartrack.stages.web.server import Server  # aiohttp is an extra

    session.warnings = warnings
    session.end(outcome, failure)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with session.address.bind() as listener, suppress(KeyboardInterrupt):
        server = Server(session, Steering(session, lambda request: None), listener, _DOWNLOAD_TIMEOUT)
        with suppress(KeyboardInterrupt):  # a second one does not wait for downloads
            if outcome in (Phase.ENDED, Phase.FAILED):
                cause = f"Failed: {failure}\n" if failure else ""
                say(f"{cause}The results are still at {session.address.url}")
                say("Close the page, or press Ctrl+C.")
                while server.seconds_unwatched < _UNWATCHED_TIMEOUT and not server.dismissed.wait(0.2):
                    pass
            else:
                deadline = time.monotonic() + _RECONNECT_TIMEOUT
                while server.pages < session.pages and time.monotonic() < deadline:
                    time.sleep(0.05)
        server.stop()


class _StageTimer:
    """For the in-process runner: each stage's mean time for a step, since the last call."""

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
