"""URLs, cameras and standard input."""

import logging
import os
import ssl
import sys
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing

import av

from haartrack.errors import InputError
from haartrack.stage import Blank
from haartrack.stages.source.addresses import STDIN, camera_number, redact
from haartrack.stages.source.converting import Converter
from haartrack.stages.source.decoding import Video
from haartrack.stages.source.params import SourceParams
from haartrack.stages.source.span import Shot, Span
from haartrack.values import Frame

log = logging.getLogger(__name__)

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 5.0  # seconds between attempts to reconnect

_OPTIONS = {
    "analyzeduration": "200000",  # microseconds; FFmpeg would study the stream for up to five seconds
    "fpsprobesize": "0",
    "rtsp_flags": "prefer_tcp",  # UDP loses packets, and with them the picture until the next keyframe
    "allowed_media_types": "video",
    "reconnect": "1",  # resume the download of a recording
    "tls_verify": "1",
}


class Stream:
    """One address, through as many connections as it takes. Frame numbers and time run on across them."""

    def __init__(self, address: str, params: SourceParams, closed: threading.Event, blank: Blank) -> None:
        self.name = "standard input" if address == STDIN else redact(address)
        self.live = bool(params.live)
        self._address = address
        self._params = params
        self._closed = closed
        self._blank = blank
        self._span = Span.parse(params.start, params.end)
        self._total: int | None = None

    def frames(self) -> Generator[Frame, None, None]:
        convert = Converter(self.name, self._params.threads, self._blank)
        with closing(self._shots()) as shots:
            for index, seconds, picture in self._span.select(shots, self.name):
                yield Frame(convert(picture), index, seconds, total=self._total, live=self.live)

    def _shots(self) -> Generator[Shot[av.VideoFrame], None, None]:
        timeline = _Timeline()
        with self._connect() as video:  # a wrong address fails at once
            self.live = not _is_recording(video) if self._params.live is None else self._params.live
            if not self.live:
                self._total = self._span.count(video.length, video.rate) if video.length else None
                yield from video.shots()
                video.report_damage()
                return
            try:
                yield from timeline.follow(video)
            except InputError:
                if not timeline.count:
                    raise
        while timeline.count and self._address != STDIN and not self._closed.is_set():
            yield from self._reconnect(timeline)

    def _reconnect(self, timeline: "_Timeline") -> Iterator[Shot[av.VideoFrame]]:
        """Try ever less often until a connection gives frames, and follow it until it ends too."""
        known, pause, cause = timeline.count, FIRST_PAUSE, f"{self.name} stopped"
        deadline = time.monotonic() + self._params.reconnect
        if self._params.reconnect:
            log.warning("%s after frame %d; reconnecting", cause, known - 1)
        while timeline.count == known:
            if (left := deadline - time.monotonic()) <= 0:
                raise InputError(f"{cause}; gave up reconnecting after {self._params.reconnect:g}s")
            if self._closed.wait(min(pause, left)):
                return
            pause = min(2 * pause, LONGEST_PAUSE)
            try:
                with self._connect() as video:
                    yield from timeline.follow(video)
            except InputError as error:
                cause = str(error)

    def _connect(self) -> Video:
        address, kind, options = self._address, None, dict(_OPTIONS)
        timeout: float | None = self._params.timeout
        if address == STDIN:
            if os.isatty(0):
                raise InputError("standard input is a terminal; pipe a video into it")
            address, timeout = "fd:", None  # unlike `pipe:`, this can seek in a redirected file
        elif (number := camera_number(address)) is not None:
            address, kind, options = camera(number)
        elif authorities := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = authorities
        options |= {key: str(value) for key, value in self._params.options.items()}
        # Given as `container_options`, those that this protocol lacks would be printed, secrets and all.
        return Video(address, self.name, self._params.threads, format=kind, options=options, timeout=timeout)


class _Timeline:
    """Numbers and times the frames of successive live connections as one sequence."""

    def __init__(self) -> None:
        self.count = 0
        self._time = 0.0
        self._arrival: float | None = None

    def follow(self, video: Video) -> Iterator[Shot[av.VideoFrame]]:
        video.stream.codec_context.thread_type = "SLICE"  # each frame thread would hold a frame back
        previous = None
        for shot in video.shots():
            now = time.perf_counter()
            if previous is not None and video.has_clock:
                self._time += shot.time - previous
            elif self._arrival is not None:
                self._time += now - self._arrival
            previous, self._arrival = shot.time, now
            self.count += 1
            yield Shot(self.count - 1, self._time, shot.picture)


def camera(number: int) -> tuple[str, str, dict[str, str]]:
    """FFmpeg's address, device and options for a camera on this system."""
    if sys.platform == "darwin":
        return f"{number}:none", "avfoundation", {"framerate": "30"}
    if sys.platform == "win32":
        cameras = [it for it in av.enumerate_input_devices("dshow") if "video" in it.media_types]
        if number >= len(cameras):
            raise InputError(f"there is no camera {number}")
        return f"video={cameras[number].name}", "dshow", {}
    if not os.path.exists(device := f"/dev/video{number}"):  # noqa: PTH110
        raise InputError(f"there is no camera {number}: {device} does not exist")
    return device, "v4l2", {}


def _is_recording(video: Video) -> bool:
    """Whether the stream states its length."""
    if video.formats & {"hls", "dash"}:  # the size is that of the playlist
        return bool(video.duration)
    if "mp4" in video.formats:  # the duration of a live one is that of its first fragment
        return bool(video.stream.frames or video.container.size)
    return bool(video.duration or video.container.size)
