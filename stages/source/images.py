"""Image sequences: a folder, a glob or one file, with every page of each."""

import errno
import glob
import logging
import os
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, count, pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from haartrack.errors import InputError
from haartrack.io.pixels import Pixels
from haartrack.stages.source.addresses import redact
from haartrack.stages.source.animations import animation_images, animation_times
from haartrack.stages.source.span import RawFrame, Span
from haartrack.stages.source.stacks import Stack, read_stack
from haartrack.values import Bytes, Frame

log = logging.getLogger(__name__)

IMAGE_RATE = 30.0  # frames a second, for images that state none
_SUFFIXES = "apng bmp btf jp2 jpeg jpg pbm pgm png pnm ppm tf8 tif tiff webp"
SUFFIXES = frozenset(f".{name}" for name in _SUFFIXES.split())


def list_images(path: str | os.PathLike[str]) -> list[Path]:
    """The frames that a folder, a glob or an image's path names, in natural order. There may be none."""
    path = Path(path)
    try:
        is_folder = path.is_dir()
        found = list(path.iterdir()) if is_folder else [path] if _exists(path) else _matches(path)
    except OSError as error:
        raise InputError(f"{redact(path)}: {error.strerror}") from None
    # Names with a leading dot are hidden: macOS puts a `._1.jpg` beside each `1.jpg`.
    images = [file for file in found if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")]
    images = sorted(_main_sequence(path, images) if is_folder else images, key=_natural)
    for one, other in pairwise(images):
        if _natural(one) == _natural(other):
            raise InputError(f"{one} and {other.name} claim the same place in the sequence; choose by a glob")
    return images


def read_image(path: str | os.PathLike[str], pixels: Pixels | None = None) -> Bytes:
    """One picture as upright BGR bytes. Share one `Pixels` among the frames of a 16-bit sequence."""
    with _naming_errors(path):
        return _decode(Path(path).read_bytes(), os.fspath(path), pixels or Pixels())


def image_frames(
    images: Sequence[Path], name: str, span: Span, rate: float | None
) -> Generator[Frame, None, None]:
    """Every page of every image. One file by itself keeps its own times, unless a `rate` is given."""
    files = [_pages(path) for path in images]
    if len(files) > 1 and (longer := [path for path, it in zip(images, files, strict=True) if it.length > 1]):
        log.warning("%s: each page of a file such as %s counts as a frame", name, longer[0].name)
    times = files[0].times if len(files) == 1 and rate is None else None
    if times is None:
        rate = rate or IMAGE_RATE
        span, times = span.at_rate(rate), [number / rate for number in range(sum(it.length for it in files))]
    total = sum(1 for _ in span.select(map(RawFrame, count(), times, times), name))
    pixels = Pixels()
    pages = chain.from_iterable(it.pages() for it in files)
    for index, time, read in span.select(map(RawFrame, count(), times, pages), name):
        yield Frame(read(pixels), index, time, total=total)


class _Pages(NamedTuple):
    """The pictures in one file. Each comes as a function that reads it, so skipping one costs little."""

    length: int
    times: Sequence[float] | None
    pages: Callable[[], Iterable[Callable[[Pixels], Bytes]]]


def _pages(path: Path) -> _Pages:
    with _naming_errors(path):
        if (stack := read_stack(path)) is not None:
            numbers = range(len(stack.pages))
            times = [number * stack.interval for number in numbers] if stack.interval else None
            return _Pages(len(numbers), times, lambda: (partial(_read_page, stack, n) for n in numbers))
        if (times := animation_times(path)) is not None:
            return _Pages(len(times), times, lambda: _animation_pages(path))
    return _Pages(1, None, lambda: [partial(read_image, path)])


def _read_page(stack: Stack, number: int, pixels: Pixels) -> Bytes:
    with _naming_errors(stack.path):
        return _decode(stack.extract(number), f"{stack.path}, page {number + 1}", pixels)


def _animation_pages(path: Path) -> Iterator[Callable[[Pixels], Bytes]]:
    for image in animation_images(path):
        yield partial(_to_bgr, image, str(path))


def _decode(data: bytes, name: str, pixels: Pixels) -> Bytes:
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"{name} cannot be decoded as an image")
    return _to_bgr(image, name, pixels)


def _to_bgr(image: ArrayLike, name: str, pixels: Pixels) -> Bytes:
    levels = pixels.to_bytes(image, name)
    return np.asarray(cv2.cvtColor(levels, cv2.COLOR_GRAY2BGR) if levels.ndim == 2 else levels)


@contextmanager
def _naming_errors(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _exists(path: Path) -> bool:
    """Like `Path.exists`, but raises if access is denied or the name is too long, on every Python version."""
    try:
        path.stat()
    except (OSError, ValueError) as error:
        if getattr(error, "errno", None) in (errno.EACCES, errno.ENAMETOOLONG):
            raise
        return False
    return True


def _matches(path: Path) -> list[Path]:
    """Expand a glob or `%04d.png`, in any letter case. Parent folders that exist are taken literally."""
    root = next(parent for parent in path.parents if parent.is_dir())
    pattern = re.sub(r"%\d*d", "[0-9]*", str(path.relative_to(root)))
    if not re.search(r"[*?[]", pattern):
        return []
    pattern = re.sub(r"(\[[^]]*\])|[A-Za-z]", lambda it: it[1] or f"[{it[0]}{it[0].swapcase()}]", pattern)
    return [root / name for name in glob.iglob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207


def _main_sequence(folder: Path, images: list[Path]) -> list[Path]:
    """Leave out a `preview.png` among numbered frames: keep the names that differ only in their numbers."""
    kinds = {image: re.sub(r"\d+(\.\d+)?", "#", image.stem.casefold()) for image in images}
    counts = Counter(kinds.values())
    if len(counts) in (1, len(images)):
        return images
    [(main, most)] = counts.most_common(1)
    strays = sorted(image.name for image, kind in kinds.items() if kind != main)
    if len(strays) >= most:
        raise InputError(
            f"{folder} holds several sequences; choose by a glob like {main.replace('#', '*')}.*"
        )
    log.warning("%s: left out %d named unlike the other images, such as %s", folder, len(strays), strays[0])
    return [image for image, kind in kinds.items() if kind == main]


def _natural(path: Path) -> list[str | int]:
    """Sort `2.jpg` before `10.jpg`."""
    parts = re.split(r"(\d+)", os.path.splitext(path)[0].casefold())  # noqa: PTH122 (far quicker)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
