"""Image sequences: a folder, a glob or one picture."""

import glob
import logging
import os
import re
from collections import Counter
from collections.abc import Generator, Sequence
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from haartrack.errors import InputError
from haartrack.pixels import Pixels
from haartrack.stages.source.addresses import redact
from haartrack.stages.source.span import Shot, Span
from haartrack.values import Bytes, Frame

log = logging.getLogger(__name__)

SUFFIXES = frozenset(f".{name}" for name in "bmp jp2 jpeg jpg pbm pgm png pnm ppm tif tiff webp".split())  # noqa: SIM905


def list_images(path: str | os.PathLike[str]) -> list[Path]:
    """The frames that a folder, a glob or an image's path names, in natural order. There may be none."""
    path = Path(path)
    try:
        is_folder = path.is_dir()
        found = list(path.iterdir()) if is_folder else [path] if path.exists() else _matches(path)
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
    try:
        data = np.fromfile(path, np.uint8)  # OpenCV cannot open every name on Windows
        image = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"{path} cannot be decoded as an image")
    image = (pixels or Pixels()).to_bytes(image, os.fspath(path))
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image)


def image_frames(images: Sequence[Path], name: str, span: Span, rate: float) -> Generator[Frame, None, None]:
    pixels, total = Pixels(), span.count(len(images), rate)
    for index, time, path in span.select((Shot(n, n / rate, path) for n, path in enumerate(images)), name):
        yield Frame(read_image(path, pixels), index, time, total=total)


def _matches(path: Path) -> list[Path]:
    """Expand a glob or `%04d.png`, in any letter case. A folder that exists is no pattern."""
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
    [(main, count)] = counts.most_common(1)
    strays = sorted(image.name for image, kind in kinds.items() if kind != main)
    if len(strays) >= count:
        raise InputError(
            f"{folder} holds several sequences; choose by a glob like {main.replace('#', '*')}.*"
        )
    log.warning("%s: left out %d named unlike the other images, such as %s", folder, len(strays), strays[0])
    return [image for image, kind in kinds.items() if kind == main]


def _natural(path: Path) -> list[str | int]:
    """Sort `2.jpg` before `10.jpg`."""
    parts = re.split(r"(\d+)", os.path.splitext(path)[0].casefold())  # noqa: PTH122 (far quicker)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
