"""The task that a Dask worker runs for one video."""

import copy
import logging
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from pathlib import Path

from distributed import get_worker

from haartrack.direct import run_direct
from haartrack.errors import InputError, suggest
from haartrack.graph import Graph, Plan, check, set_source
from haartrack.stages.sinks.formats import FORMATS
from haartrack.stages.sinks.table import TableParams, TableSink
from haartrack.tools.batch.manifest import Video

_MAX_WARNINGS = 100
_collector: ContextVar[logging.Handler | None] = ContextVar("collector", default=None)


@dataclass(frozen=True)
class Method:
    """The graph, seed and output format that all the videos of a batch share."""

    plan: Plan
    seed: int = 0
    format: str = "csv"

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise InputError(f"there is no format {self.format!r}; {suggest(self.format, FORMATS)}")

    def graph(self, video: Video | None = None) -> Graph:
        """The graph for a video, without the file's sinks: every video would write to their fixed paths."""
        plan = copy.deepcopy(self.plan)
        if video is not None:
            # One thread decodes: the other cores have videos of their own.
            set_source(plan, {"path": video.source, "boxes": video.boxes, "threads": 1})
        return check(plan).without_sinks()


@dataclass(frozen=True)
class Tracked:
    table: bytes
    frames: int
    warnings: list[str]


def track_video(video: Video, method: Method) -> Tracked:
    """The table travels back to the client, so a worker that dies leaves nothing half written."""
    # Dask clears its own folder after a worker that was killed.
    with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as scratch, _warnings() as records:
        path, frames = Path(scratch, "tracks"), 0
        with (
            closing(TableSink(TableParams(path, method.format))) as sink,
            closing(run_direct(method.graph(video), method.seed)) as steps,
        ):
            for frame, tracks in steps:
                sink.step(frame, tracks)
                frames += 1
        warnings = list(dict.fromkeys(record.getMessage() for record in records))
        return Tracked(path.read_bytes(), frames, warnings)


@contextmanager
def _warnings() -> Iterator[list[logging.LogRecord]]:
    """Collect the warnings about one video, such as that it is cut short, to return them to the client.

    A worker may track several videos at once, so a context variable tells their records apart.
    """
    handler = BufferingHandler(_MAX_WARNINGS + 1)
    handler.setLevel(logging.WARNING)
    handler.addFilter(lambda _: _collector.get() is handler and len(handler.buffer) < _MAX_WARNINGS)
    _collector.set(handler)
    logger = logging.getLogger("haartrack")
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)
