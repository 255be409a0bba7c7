"""One open video: its packets, its decoded frames and their times."""

import errno
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self, TypeAlias

import av
from av.container import InputContainer
from av.format import Flags

from haartrack.errors import InputError
from haartrack.io.pixels import check_size
from haartrack.stages.source.addresses import is_http
from haartrack.stages.source.converting import threads_for
from haartrack.stages.source.span import RawFrame

log = logging.getLogger(__name__)

Packet: TypeAlias = "av.Packet[Any]"
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg would play a text file as terminal art
_STILL = av.stream.Disposition.attached_pic  # a song's cover
_END_TOLERANCE = 2.5  # frames by which a whole file may end before its stated length


class NoConnectionError(InputError):
    """A connection failed, and FFmpeg does not say why."""


class NotVideoError(InputError):
    """Something answered, but FFmpeg could make nothing of it."""


class Video(AbstractContextManager["Video"]):
    """An open container and its video stream. Messages use `name`, since `address` may hold a password."""

    def __init__(self, address: str, name: str, threads: int, **opening: Any) -> None:
        self.name = name
        self.container = _open(address, name, **opening)
        try:
            self.stream = self._choose_stream()
        except InputError:
            self.container.close()
            raise
        codec = self.stream.codec_context
        codec.thread_type, codec.thread_count = "AUTO", threads_for(codec.width, codec.height, threads)
        self.rate = float(self.stream.guessed_rate or 25)
        self.formats = set(self.container.format.name.split(","))
        self.has_clock = not self.container.format.flags & Flags.no_timestamps.value
        self.is_playlist = bool(self.formats & {"hls", "dash"})
        self.is_http_body = is_http(address) and not self.is_playlist
        self._damaged = False
        # The time range read so far, over all streams. Audio may begin before 0, which Matroska's duration
        # counts.
        self._read_from = self._read_to = 0.0
        self._last: RawFrame[av.VideoFrame] | None = None
        self._ended = False

    @classmethod
    def from_file(cls, path: Path, threads: int) -> Self:
        return cls(f"file:{path}", str(path), threads)  # without the prefix, `12:30.mp4` names a protocol

    def __exit__(self, *_: object) -> None:
        self.container.close()

    @property
    def duration(self) -> float:
        """Seconds that the container states, or 0."""
        if "avi" in self.formats:  # FFmpeg shortens the duration to suit what is left of the file
            return self.stream.frames * float(self.stream.time_base)
        return (self.container.duration or 0) / av.time_base

    @property
    def length(self) -> int:
        """About how many frames there are, or 0."""
        return self.stream.frames or round(self.duration * self.rate)

    def packets(self) -> Iterator[Packet]:
        """The video stream's packets in decoding order, as far as they can be read."""
        suspect = None
        try:
            for packet in self._demux():
                if packet.pts is not None and not packet.is_discard:
                    tick = float(packet.time_base)
                    self._read_from = min(self._read_from, packet.pts * tick)
                    self._read_to = max(self._read_to, (packet.pts + (packet.duration or 0)) * tick)
                if packet.stream_index != self.stream.index or not packet.size:
                    continue
                # Drop a truncated last packet: decoding it would lose the frames in the decoder's other
                # threads.
                if suspect is not None:
                    yield suspect
                suspect = packet if packet.is_corrupt else None
                if suspect is None:
                    yield packet
        except av.InvalidDataError:  # also how FFmpeg takes the last boundary of a Motion JPEG response
            self._damaged |= not (self.is_http_body and "mpjpeg" in self.formats)
        except av.FFmpegError as error:
            # Without a stated size, a response ends when the server hangs up. FFmpeg calls that an error.
            if not (error.errno == errno.EIO and self.is_http_body and not self.container.size):
                raise InputError(f"{self.name}: {explain(error)}") from None
        self._damaged |= suspect is not None

    def decode(self, packets: Iterable[Packet]) -> Iterator[av.VideoFrame]:
        """Frames in presentation order. A damaged packet loses only its own frames."""
        for packet in packets:
            yield from self.decode_packet(packet)
        yield from self.decode_packet(None)
        self._ended = True

    def raw_frames(
        self, frames: Iterable[av.VideoFrame] | None = None, first: int = 0, origin: float | None = None
    ) -> Iterator[RawFrame[av.VideoFrame]]:
        """Number and time the frames. Time is 0 at `origin`, by default the first frame, and always rises."""
        tick = float(self.stream.time_base)
        now = -1 / self.rate
        for index, frame in enumerate(self.decode(self.packets()) if frames is None else frames, first):
            stamp = frame.dts if "avi" in self.formats else frame.pts  # AVI stores only the decoding order
            steady = now + 1 / self.rate
            if stamp is None:
                now = steady
            else:
                if origin is None or stamp * tick - origin <= now:  # the clock starts, or starts again
                    origin = stamp * tick - steady
                now = stamp * tick - origin
            self._last = RawFrame(index, round(now, 9), frame)
            yield self._last

    def report_damage(self) -> None:
        """Warn if the video was damaged, or ended before its stated duration."""
        if self._last is None:
            return
        stated = self.duration if self.has_clock else 0
        got = f"it gave {self._last.number + 1} frames, to {self._last.time:.2f}s"
        if self._ended and self._read_to - self._read_from < stated - _END_TOLERANCE / self.rate:
            log.warning("%s is cut short: %s of %.2fs", self.name, got, stated)
        elif self._damaged:
            log.warning("%s is damaged or cut short: %s", self.name, got)

    def _choose_stream(self) -> av.VideoStream:
        moving = [stream for stream in self.container.streams.video if not stream.disposition & _STILL]
        if not moving or self.container.format.name in _TEXT_FORMATS:
            raise InputError(f"{self.name} holds no video")
        best = self.container.streams.best("video")
        stream: av.VideoStream = next((stream for stream in moving if stream is best), moving[0])
        if stream.codec_context is None:
            raise InputError(f"{self.name} is in a codec that PyAV cannot decode")
        check_size(stream.codec_context.width, stream.codec_context.height, self.name)
        return stream

    def _demux(self) -> Iterator[Packet]:
        while True:
            try:
                yield from self.container.demux()
                return
            except av.error.BlockingIOError:  # how a camera on macOS says that it has no frame yet
                time.sleep(0.002)

    def decode_packet(self, packet: "Packet | None") -> list[av.VideoFrame]:
        try:
            frames = self.stream.codec_context.decode(packet)
        except av.FFmpegError:
            self._damaged = True
            return []
        self._damaged |= any(frame.is_corrupt for frame in frames)
        return frames


def _open(address: str, name: str, timeout: float | None = None, **opening: Any) -> InputContainer:
    began, kind = time.monotonic(), InputError
    try:
        container: InputContainer = av.open(address, timeout=timeout, **opening)
        return container
    except av.FFmpegError as error:
        if timeout and time.monotonic() - began >= timeout:  # each protocol has its own error for this
            cause = f"timed out after {timeout:g}s without an answer"
        elif isinstance(error, av.InvalidDataError):
            kind, cause = NotVideoError, "it is not a video, or was cut off before its index was written"
        elif error.errno == errno.EIO and "://" in address:
            kind, cause = NoConnectionError, "cannot connect: the host is unknown, or has hung up"
        else:
            cause = explain(error)
    raise kind(f"{name}: {cause}")  # outside the handler, so that no traceback shows the address


def explain(error: av.FFmpegError) -> str:
    """The cause alone: the error's own text repeats the address."""
    return "timed out waiting for data" if isinstance(error, av.ExitError) else str(error.strerror)
