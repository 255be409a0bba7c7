"""The parameters of the source: what to read, and which boxes to track in it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from haartrack.errors import InputError
from haartrack.stages.source.addresses import is_stream, locate, redact
from haartrack.stages.source.images import list_images
from haartrack.stages.source.span import Span
from haartrack.values import Box


@dataclass(frozen=True)
class SourceParams:
    path: Path | None = None  # a video file, a folder of images or a glob
    stream: str | None = field(default=None, repr=False)  # a URL, "camera:0", or "-" for standard input
    boxes: tuple[Box, ...] = ()  # the targets in the first frame that is read
    keyframes: Path | None = None  # a table of boxes that add, correct and remove targets later
    start: int | str | None = None  # a frame (120) or a time ("4.5s", "1:02.5")
    end: int | str | None = None  # the same; this frame is the first not to be read
    rate: Annotated[float, Meta(gt=0, le=1e7)] | None = None  # frames a second, in place of the source's own
    threads: Annotated[int, Meta(ge=0, le=64)] = 0  # for decoding; 0 takes every core for large frames
    live: bool | None = None  # drop frames to keep up; by default, for a camera or a broadcast
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 10.0  # seconds of silence that end a connection
    reconnect: Annotated[float, Meta(ge=0)] = 60.0  # seconds to keep trying for a stream that has dropped
    options: dict[str, str | int | float] = field(default_factory=dict, repr=False)  # FFmpeg's, for a stream

    def __post_init__(self) -> None:
        if self.path is not None and self.stream is not None:
            raise InputError("it has both a path and a stream; give one")
        if self.stream is not None and not is_stream(self.stream):
            raise InputError(f"stream {redact(self.stream)!r} is not a URL, camera:N or -; a file is a path")
        Span.parse(self.start, self.end)

    locate = staticmethod(locate)

    def input_files(self) -> Iterator[Path]:
        """The images of a sequence, or the file behind a `file:` URL."""
        if self.stream is not None and self.stream.startswith("file:"):
            yield Path(self.stream.removeprefix("file:"))  # as FFmpeg reads it
        if self.path is not None:
            with suppress(InputError, OSError):  # the source explains a bad name
                yield from list_images(self.path)
