"""URLs, cameras and pipes."""

import logging
import os
import ssl
import sys
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import av

from haartrack.errors import InputError
from haartrack.stage import Allocator
from haartrack.stages.source.addresses import STDIN, camera_number, is_http, redact
from haartrack.stages.source.converting import Converter
from haartrack.stages.source.decoding import NoConnectionError, NotVideoError, Video
from haartrack.stages.source.network.arrivals import Arrivals
from haartrack.stages.source.network.certificates import check_certificate
from haartrack.stages.source.network.playlists import Fetcher
from haartrack.stages.source.params import SourceParams
from haartrack.stages.source.span import RawFrame, Span
from haartrack.values import Frame

log = logging.getLogger(__name__)

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 5.0  # seconds between attempts to reconnect

_LEAST_INTERVAL = 1e-6  # seconds; time must rise, also for frames that arrive together
_OPTIONS = {
    "analyzeduration": "200000",  # microseconds; FFmpeg would study the stream for up to five seconds
    "fpsprobesize": "0",
    "rtsp_flags": "prefer_tcp",  # UDP loses packets, and with them the picture until the next keyframe
    "allowed_media_types": "video",
    "reconnect": "1",  # resume the download of a recording
    "tls_verify": "1",
}


class Stream:
    """One address, reconnected as needed. Frame numbers and times continue across connections."""

    def __init__(
        self, address: str | Path, params: SourceParams, closed: threading.Event, allocate: Allocator
    ) -> None:
        """A `Path` is a named pipe."""
        self.name = "standard input" if address == STDIN else redact(address)
        self.live = bool(params.live)
        self._address = address
        self._is_pipe = address == STDIN or isinstance(address, Path)
        self._params = params
        self._closed = closed
        self._allocate = allocate
        self._span = Span.parse(params.start, params.end).at_rate(params.rate)
        self._total: int | None = None
        self._timeline = _Timeline()
        self._measured: Arrivals | None = None  # the first connection, if its speed had to be measured

    def frames(self) -> Generator[Frame, None, None]:
        convert = Converter(self.name, self._params.threads, self._allocate)
        with closing(self._raw_frames()) as raw_frames:
            for index, seconds, picture in self._span.select(raw_frames, self.name):
                yield Frame(convert(picture), index, seconds, total=self._total, live=self.live)

    def _raw_frames(self) -> Generator[RawFrame[av.VideoFrame], None, None]:
        with self._connect() as video, Arrivals(video) as arrivals:  # a wrong address fails at once
            if self._params.live is None and not self._is_pipe and not _states_length(video):
                self._measured = arrivals if video.is_http_body else None
                self.live = not (video.is_http_body and arrivals.outruns_its_clock())
            if not self.live and video.length:
                self._total = self._span.count(video.length, video.rate)
            try:
                yield from self._timeline.follow(video, arrivals, self.live)
            except InputError:
                if not (self.live and self._timeline.count):
                    raise
            if not self.live:
                video.report_damage()
        if not self._timeline.count or self._is_pipe:
            return
        if not self.live and arrivals.is_whole and not self._closed.is_set():
            # This was a short clip, or else a camera's backlog just before it dropped. Ask once more.
            with suppress(InputError):
                yield from self._follow_again()
        while self.live and not self._closed.is_set():
            yield from self._reconnect()

    def _reconnect(self) -> Iterator[RawFrame[av.VideoFrame]]:
        """Reconnect with exponential backoff, and yield that connection's frames until it ends too."""
        known, pause, cause = self._timeline.count, FIRST_PAUSE, f"{self.name} stopped"
        stopped = time.monotonic()
        if self._params.reconnect:
            log.warning("%s after frame %d; reconnecting", cause, known - 1)
        while self.live and self._timeline.count == known:
            if (left := stopped + self._params.reconnect - time.monotonic()) <= 0:
                raise InputError(f"{cause}; gave up reconnecting after {self._params.reconnect:g}s")
            if self._closed.wait(min(pause, left)):
                return
            pause = min(2 * pause, LONGEST_PAUSE)
            try:
                for raw in self._follow_again():
                    if raw.number == known:  # a warning, so that it shows wherever the outage did
                        outage = time.monotonic() - stopped
                        log.warning("%s is back at frame %d, after %.1fs", self.name, known, outage)
                    yield raw
            except InputError as error:
                cause = str(error)

    def _follow_again(self) -> Iterator[RawFrame[av.VideoFrame]]:
        """Connect again. If that shows the stream to be a recording, give nothing and clear `live`."""
        with self._connect() as video, Arrivals(video) as arrivals:
            if self._measured is not None:
                is_fast = arrivals.outruns_its_clock()
                is_over = arrivals.replays(self._measured) or (is_fast and not self.live)
            else:  # a live playlist gets a length when its broadcast ends
                is_over = self._params.live is None and video.is_playlist and _states_length(video)
            if is_over and self.live:
                log.warning(
                    "%s now repeats what it has sent, so the run ends (source.live=true would go on)",
                    self.name,
                )
            self.live = not is_over
            if self.live:
                yield from self._timeline.follow(video, arrivals, live=True)

    def _connect(self) -> Video:
        address, kind, options = self._address, None, dict(_OPTIONS)
        if isinstance(address, Path):
            address = f"file:{address}"
        elif address == STDIN:
            if os.isatty(0):
                raise InputError("standard input is a terminal; pipe a video into it")
            address = "fd:"  # unlike `pipe:`, this can seek in a redirected file
        elif (number := camera_number(address)) is not None:
            address, kind, options = camera(number)
        elif authorities := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = authorities
        if self._is_pipe and not self.live:  # there is no hurry, so find its frame rate as for a file
            options = {}
        options |= {key: str(value) for key, value in self._params.options.items()}
        timeout = self._params.timeout
        opening = partial(
            Video, address, self.name, self._params.threads, timeout=None if self._is_pipe else timeout
        )
        try:
            # Given as `container_options`, those that this protocol lacks would be printed, secrets and all.
            return opening(format=kind, options=options)
        except (NoConnectionError, NotVideoError) as error:
            if isinstance(error, NoConnectionError):
                check_certificate(address, options, timeout)
            if not is_http(address) or not (fetcher := Fetcher(options, timeout)).is_playlist(address):
                raise
        # FFmpeg can keep a connection for the next segment only if it opened that connection itself.
        return opening(
            format="hls", options=options | {"http_persistent": "0", "http_multiple": "0"}, io_open=fetcher
        )


class _Timeline:
    """Numbers and times the frames of successive connections as one sequence."""

    def __init__(self) -> None:
        self.count = 0
        self._time = 0.0
        self._arrival: float | None = None

    def follow(self, video: Video, arrivals: Arrivals, live: bool) -> Iterator[RawFrame[av.VideoFrame]]:
        if live:
            video.stream.codec_context.thread_type = "SLICE"  # each frame thread would hold a frame back
        previous = None
        for raw in video.raw_frames(video.decode(arrivals.packets())):
            if not live:
                self._time = raw.time
            elif previous is not None and video.has_clock:
                self._time += raw.time - previous
            elif self._arrival is not None:
                self._time += max(arrivals.last - self._arrival, _LEAST_INTERVAL)
            previous, self._arrival = raw.time, arrivals.last
            self.count += 1
            yield RawFrame(self.count - 1, self._time, raw.picture)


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


def _states_length(video: Video) -> bool:
    if video.is_playlist:  # the size is that of the playlist
        return bool(video.duration)
    if "mp4" in video.formats:  # the duration of a live one is that of its first fragment
        return bool(video.stream.frames or video.container.size)
    return bool(video.duration or video.container.size)
