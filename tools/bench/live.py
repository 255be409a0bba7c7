"""The lag of a run on a live stream, which this process serves on the loopback interface."""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from haartrack.graph import shipped
from haartrack.tools.bench.broadcast import Broadcast
from haartrack.tools.bench.results import Measurements, figure
from haartrack.tools.bench.runs import RUNNERS
from haartrack.tools.bench.setup import Setup
from haartrack.tools.bench.timing import time_command
from haartrack.values import Frame, PerTarget, Track

_SINK_DELAYS = 0, 0.1  # seconds a frame
_MIN_FRAMES = 30
_WARM_UP = 0.25  # the share of a run that is left out, while it catches up after connecting
_GRAPH = """
extends = {pipeline}
[stages.source.params]
live = true
[stages.stopwatch]
class = "haartrack.tools.bench.live.Stopwatch"
inputs = {{ frame = "source.frame", tracks = "results" }}
params = {{ log = "times.npy", delay = {delay} }}
"""


@dataclass(frozen=True)
class StopwatchParams:
    log: Path
    delay: float  # seconds to spend on each frame, as a slow sink would


class Stopwatch:
    """A sink that saves each frame's index, and the `time.monotonic` at which it finished with that frame."""

    def __init__(self, params: StopwatchParams) -> None:
        self._params = params
        self._rows: list[tuple[int, float]] = []

    def step(self, frame: Frame, tracks: PerTarget[Track]) -> None:
        time.sleep(self._params.delay)
        self._rows.append((frame.index, time.monotonic()))

    def close(self) -> None:
        np.save(self._params.log, self._rows)


def live(setup: Setup) -> Measurements:
    """The large input as a live stream at 30 fps: ms from sending a frame until a sink is done with it."""
    base = setup.pipeline if setup.pipeline in shipped() else str(Path(setup.pipeline).absolute())
    graph = setup.scratch / "live.toml"
    for (runner, options), delay in product(RUNNERS.items(), _SINK_DELAYS):
        graph.write_text(_GRAPH.format(pipeline=json.dumps(base, ensure_ascii=False), delay=delay), "utf-8")
        # FLV marks the end of each frame, so the demuxer adds no wait of its own.
        camera = Broadcast(setup.large.path)
        with socket.create_server(("127.0.0.1", 0)) as server:
            threading.Thread(target=_serve_flv, args=(server, camera), daemon=True).start()
            url = f"http://127.0.0.1:{server.getsockname()[1]}/"
            video = setup.large._replace(frames=max(setup.frames_in_view, _MIN_FRAMES))
            time_command(setup.run_command(video, *options, pipeline=str(graph), url=url))
        rows = np.load(setup.scratch / "times.npy")
        indices, finished = rows[int(_WARM_UP * len(rows)) :].T
        lags = 1e3 * (finished - np.take(camera.sent, indices.astype(int)))
        yield {
            "runner": runner,
            "sink's ms a frame": f"{1e3 * delay:.0f}",
            "median": figure(float(np.median(lags))),
            "worst": figure(lags.max()),
            "frames dropped": f"{1 - len(indices) / (np.ptp(indices) + 1):.0%}",
        }


def _serve_flv(server: socket.socket, camera: Broadcast) -> None:
    """Answer one HTTP request. The stream starts only then, so the run's frame n is the nth that was sent."""
    with suppress(OSError), server.accept()[0] as connection, connection.makefile("wb", 0) as response:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        response.write(b"HTTP/1.0 200 OK\r\n\r\n")
        camera.send(response, "flv")
