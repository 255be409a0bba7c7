"""Time the sources and sinks against decoding, and the lag of live streams.

    python -m haartrack.tools.dev.bench_sources [--size 1920x1080] [--frames 300] [--only costs|rate|lag]

It prints Markdown tables. RTSP needs mediamtx on PATH, and the window needs a display.
"""

import argparse
import os
import shutil
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from haartrack.direct import run_direct
from haartrack.errors import HaartrackError
from haartrack.graph import Graph, StagePlan, check, load_graph, read_plan
from haartrack.processes import run_processes
from haartrack.stages.sinks.formats import FORMATS
from haartrack.stages.source import read_frames
from haartrack.tools.bench.bare_decoding import decode_alone
from haartrack.tools.dev import loopback
from haartrack.tools.evaluation.markdown import markdown_table
from haartrack.tools.scene import Scene
from haartrack.values import Bytes, Frame, PerTarget, State, Track

RATE = 30
BITS_PER_PIXEL = 0.13  # 8 Mbit/s at 1080p, as cameras and phones give; decoding costs grow with it
SLOW_SINK = 0.1  # seconds a frame
SETTLING = 0.25  # the share of a live run that is left out: it works off the backlog from connecting


@dataclass(frozen=True)
class StopwatchParams:
    path: Path
    delay: float = 0.0


class Stopwatch:
    """A sink that notes when it is done with each frame."""

    def __init__(self, params: StopwatchParams) -> None:
        self._params = params
        self._rows: list[tuple[int, int, float]] = []

    def step(self, frame: Frame, tracks: PerTarget[Track]) -> None:
        time.sleep(self._params.delay)
        self._rows.append((frame.index, 0 if self._rows else _fingerprint(frame.image), time.monotonic()))

    def close(self) -> None:
        np.save(self._params.path, self._rows)


class Bench:
    def __init__(self, scene: Scene, folder: Path, pipeline: str) -> None:
        self.scene, self.folder, self.pipeline = scene, folder, pipeline
        self.clip = self._encode("clip.mp4", {})
        self._boxes = {"source.boxes": [tuple(scene.box(0))]}

    def costs(self) -> Iterator[tuple[str, ...]]:
        """Processor time for a frame, on one thread."""
        yield "Part", "ms a frame", "Against decoding"
        decoding = self._cost(partial(_decode, self.clip, 1))
        yield "Decoding H.264 alone", f"{decoding:.2f}", "1.00"
        for name, measure in self._parts():
            try:
                cost = measure()
                yield name, f"{cost:.2f}", f"{cost / decoding:.2f}"
            except HaartrackError as error:
                yield name, "not measured", str(error)

    def rate(self) -> Iterator[tuple[str, ...]]:
        """Whole runs with a table of results, on every core, from the first frame to the last."""
        yield "Run", "Frames a second", "Against decoding"
        began = time.monotonic()
        _decode(self.clip, 0)
        decoding = len(self.scene) / (time.monotonic() - began)
        yield "Decoding H.264 alone", f"{decoding:.0f}", "1.00"
        for runner, run in _RUNNERS.items():
            times = self._timed(run, {"source.path": self.clip})[:, 2]
            rate = (len(times) - 1) / (times[-1] - times[0])
            yield runner, f"{rate:.0f}", f"{rate / decoding:.2f}"

    def lag(self) -> Iterator[tuple[str, ...]]:
        """From a frame's being sent to a sink's being done with it."""
        yield "Stream", "Runner", "Sink", "Median ms", "95% ms", "Worst ms", "Dropped"
        clip = self._encode("live.mp4", {"tune": "zerolatency"})
        numbers = {_fingerprint(frame.image): frame.index for frame in read_frames(clip)}
        for kind in ["flv", "mpegts", *["rtsp"] * bool(shutil.which("mediamtx"))]:
            for runner, run in _RUNNERS.items():
                for delay in (0, SLOW_SINK):
                    camera = loopback.Broadcast(clip)
                    with self._serving(camera, kind) as url:
                        rows = self._timed(
                            run,
                            {"source.stream": url, "source.live": True, "source.end": len(self.scene)},
                            delay,
                        )
                    laps = range(numbers[int(rows[0, 1])], len(camera.sent), len(self.scene))
                    joined = max(tick for tick in laps if camera.sent[tick] < rows[0, 2])
                    indices, _, done = rows[int(SETTLING * len(rows)) :].T
                    lags = 1000 * (done - np.take(camera.sent, joined + indices.astype(int)))
                    yield (
                        "RTSP" if kind == "rtsp" else f"HTTP, {kind}",
                        runner,
                        f"{1000 * delay:.0f} ms" if delay else "quick",
                        *(f"{lag:.0f}" for lag in np.percentile(lags, (50, 95, 100))),
                        f"{1 - len(indices) / (np.ptp(indices) + 1):.0%}",
                    )

    def _parts(self) -> Iterator[tuple[str, Callable[[], float]]]:
        yield "Video file, beyond decoding", self._video_overhead
        for suffix in ("jpg", "png"):
            yield f"Folder of {suffix}, beyond decoding", partial(self._folder_overhead, suffix)
        for name in FORMATS:
            yield f"Table, {name}", partial(self._sink, {"out.path": self.folder / "out", "out.format": name})
        yield "Window", partial(self._sink, {"view.pace": False})
        yield "Recorder", partial(self._sink, {"record.path": self.folder / "out.mp4"})

    def _video_overhead(self) -> float:
        whole = self._cost(lambda: sum(1 for _ in read_frames(self.clip)))
        return whole - self._cost(partial(_decode, self.clip, 1))

    def _folder_overhead(self, suffix: str) -> float:
        (folder := self.folder / suffix).mkdir()
        paths = [str(folder / f"{index}.{suffix}") for index in range(len(self.scene))]
        cv2.imwrite(paths[0], self.scene.frame(0))
        for path in paths[1:]:
            os.link(paths[0], path)
        whole = self._cost(lambda: sum(1 for _ in read_frames(folder)))
        return whole - self._cost(lambda: sum(cv2.imread(path) is not None for path in paths))

    def _sink(self, settings: dict[str, Any]) -> float:
        graph = load_graph(self.pipeline, settings)
        frames = list(read_frames(self.clip, end=RATE))
        sink = graph.nodes[next(iter(settings)).partition(".")[0]].build(seed=0)

        def feed() -> None:
            with closing(sink):
                for n in range(len(self.scene)):
                    frame = replace(frames[n % len(frames)], index=n, step=n, time=n / RATE, labels={0: ""})
                    sink.step(frame, {0: Track(self.scene.box(n), 0.9, State.TRACKED)})

        return self._cost(feed)

    def _cost(self, work: Callable[[], object]) -> float:
        began = time.process_time()
        work()
        return 1000 * (time.process_time() - began) / len(self.scene)

    def _timed(self, run: Callable[[Graph], object], settings: dict[str, Any], delay: float = 0) -> Any:
        plan, path = read_plan(self.pipeline), self.folder / "times.npy"
        plan.stages["stopwatch"] = StagePlan(
            "haartrack.tools.dev.bench_sources.Stopwatch",
            {"path": path, "delay": delay},
            {"frame": "source.frame", "tracks": "results"},
        )
        for key, value in {**self._boxes, "out.path": self.folder / "tracks.csv", **settings}.items():
            plan.set(key, value)
        run(check(plan))
        return np.load(path)

    def _encode(self, name: str, options: dict[str, str]) -> Path:
        with av.open(path := self.folder / name, "w") as container:
            stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "g": str(RATE), **options})
            codec = stream.codec_context
            codec.width, codec.height = self.scene.size
            codec.bit_rate = round(BITS_PER_PIXEL * codec.width * codec.height * RATE)
            for image in self.scene:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
            container.mux(stream.encode())
        return path

    @contextmanager
    def _serving(self, camera: loopback.Broadcast, kind: str) -> Iterator[str]:
        def answer(request: BaseHTTPRequestHandler) -> None:
            request.send_response(200)
            request.end_headers()
            camera.send(request.wfile, kind)

        with ExitStack() as stack:
            if kind == "rtsp":
                url = f"rtsp://{stack.enter_context(loopback.rtsp_server(self.folder))}/camera"
                stack.enter_context(loopback.publishing(camera, url, self.folder))
            else:
                url = f"http://{stack.enter_context(loopback.http_server(answer))}/"
                stack.callback(camera.stopped.set)
            yield url


_RUNNERS: dict[str, Callable[[Graph], object]] = {
    "In one process": lambda graph: sum(1 for _ in run_direct(graph)),
    "In processes": run_processes,
}


def _decode(clip: Path, threads: int) -> int:
    return sum(1 for _ in decode_alone(clip, threads))


def _fingerprint(image: Bytes) -> int:
    return zlib.crc32(image.tobytes())


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--size", default="1920x1080")
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--pipeline", default="default")
    parser.add_argument("--only", choices=(tables := ["costs", "rate", "lag"]))
    options = parser.parse_args(arguments)
    width, height = map(int, options.size.split("x"))
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Scene((width, height), options.frames), Path(folder), options.pipeline)
        for table in [options.only] if options.only else tables:
            print(markdown_table(getattr(bench, table)()), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
