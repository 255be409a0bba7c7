"""Submit a manifest's videos to a cluster, and store the results."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from distributed import Client, Future, KilledWorker, as_completed

from haartrack.errors import HaartrackError
from haartrack.tools.batch.jobs import Method, Tracked, track_video
from haartrack.tools.batch.manifest import Video
from haartrack.tools.batch.outputs import Output, batch_inputs, check_folder


class Status(StrEnum):
    TRACKED = "tracked"
    SKIPPED = "skipped"  # an earlier batch did it
    FAILED = "failed"


@dataclass(frozen=True)
class Outcome:
    video: Video
    status: Status
    frames: int = 0
    messages: Sequence[str] = ()  # the cause of a failure, or warnings, which a skipped video repeats


def run_batch(
    videos: Sequence[Video],
    method: Method,
    folder: Path,
    cluster: Callable[[int], AbstractContextManager[Client]],
) -> Generator[Outcome, None, None]:
    """Yield each video's outcome as it is known. `cluster` is told how many videos wait, if any do."""
    graph, waiting = method.graph(), {}
    inputs = batch_inputs(videos, graph)
    for video in videos:
        try:
            output = Output(folder, video, method, graph)
            output.check_spares(inputs)
            warnings = output.earlier_warnings()
        except (HaartrackError, OSError) as error:
            yield _failure(video, error)
            continue
        if warnings is not None:
            yield Outcome(video, Status.SKIPPED, messages=warnings)
        else:
            waiting[video] = output
    if not waiting:
        return
    check_folder(folder)
    with cluster(len(waiting)) as client:
        # When a worker dies, Dask blames every task that it held. Running each alone finds the one at fault.
        suspects = []
        for video, future in _completed(client, waiting, method):
            if future.status == "error" and isinstance(future.exception(), KilledWorker):
                suspects.append(video)
            else:
                yield _collect(video, future, waiting[video])
        for suspect in suspects:
            for video, future in _completed(client, {suspect: waiting[suspect]}, method):
                yield _collect(video, future, waiting[video])


def _completed(
    client: Client, outputs: Mapping[Video, Output], method: Method
) -> Iterator[tuple[Video, Future[Tracked]]]:
    """The largest go first, so that no worker is left with a long video at the end."""
    largest_first = sorted(outputs, key=lambda video: -outputs[video].source_bytes)
    videos = {
        client.submit(track_video, video, method, pure=False, priority=-rank): video
        for rank, video in enumerate(largest_first)
    }
    for future in as_completed(list(videos), loop=client.loop):
        yield videos.pop(future), future
        future.release()


def _collect(video: Video, future: Future[Tracked], output: Output) -> Outcome:
    try:
        tracked = future.result()
        output.write(tracked.table, tracked.warnings)
    except Exception as error:  # whatever went wrong on a worker is this video's failure alone
        return _failure(video, error)
    return Outcome(video, Status.TRACKED, tracked.frames, tracked.warnings)


def _failure(video: Video, error: Exception) -> Outcome:
    match error:
        case KilledWorker():
            cause = "its worker died each time, by a crash or for lack of memory"
        case CancelledError():
            cause = "the connection to the scheduler was lost"
        case HaartrackError():
            cause = str(error)
        case _:
            cause = f"{type(error).__name__}: {error}"
    return Outcome(video, Status.FAILED, messages=[cause])
