"""Read the frames of a video file or an image sequence."""

import os
from collections.abc import Generator
from pathlib import Path

from haartrack.errors import InputError
from haartrack.stage import Allocator, allocate_unshared
from haartrack.stages.source.addresses import is_pipe, redact
from haartrack.stages.source.images import image_frames, list_images
from haartrack.stages.source.span import Span
from haartrack.values import Frame


def read_frames(
    path: str | os.PathLike[str],
    start: int | str | None = None,
    end: int | str | None = None,
    *,
    rate: float | None = None,
    threads: int = 1,
    allocate: Allocator = allocate_unshared,
) -> Generator[Frame, None, None]:
    """The frames of a video file, a folder of images or a glob, as upright BGR bytes.

    `start` and `end` are frames (120) or times ("4.5s"); the frame at `end` is not read. `rate` sets the
    frames' times, in place of the file's own. With one thread, nothing is decoded until it is asked for; 0
    takes every core. `allocate` gives the memory for a video's pictures.
    """
    path, span, name = Path(path), Span.parse(start, end).at_rate(rate), redact(path)
    if not is_pipe(path) and (images := list_images(path)):
        return image_frames(images, name, span, rate)
    if path.is_dir():
        inner = next((child for child in sorted(path.iterdir()) if child.is_dir()), None)
        raise InputError(f"{name} holds no images" + (f"; did you mean {inner}?" if inner else ""))
    if not path.exists():
        advice = "; a stream's address begins with a scheme, such as rtsp://" * (name != str(path))
        raise InputError(f"{name}: there is no such file or folder, and no image matches it{advice}")
    return _video_frames(path, span, rate, threads, allocate)


def _video_frames(
    path: Path, span: Span, rate: float | None, threads: int, allocate: Allocator
) -> Generator[Frame, None, None]:
    from haartrack.stages.source.converting import Converter
    from haartrack.stages.source.decoding import Video
    from haartrack.stages.source.skipping import raw_frames_near

    convert = Converter(str(path), threads, allocate)
    with Video.from_file(path, threads) as video:
        total = span.count(video.length, video.rate) if video.length else None
        raw_frames = raw_frames_near(span.start, video, path) if path.is_file() else video.raw_frames()
        for index, time, picture in span.select(raw_frames, video.name):
            yield Frame(convert(picture), index, index / rate if rate else time, total=total)
        video.report_damage()
