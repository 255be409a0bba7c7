"""Turn labelled clips into episodes: several runs through each clip, from frames that are decoded once."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from haartrack.tools.evaluation import Clip
from haartrack.values import Bytes, Doubles

FOLDS = 4
_LONGEST = 500  # frames that are kept of a clip
_SHORT = 250  # frames of an episode that does not start at the beginning
_TARGET_SIDE, _FRAME_WIDTH = 40, 320  # pixels; larger frames are shrunk, since a window holds no more detail
_INTERRUPTED = 130  # frames of an episode in which the target is hidden for a while
_GAP = 40  # frames for which it is


@dataclass(frozen=True)
class Episode:
    """One run: frames of a cached clip, in some order, perhaps with the target hidden for a while."""

    name: str
    kind: str  # forwards, backwards, middle, cut, wall or extra
    frames: Path
    order: range
    fold: int
    occluder: Path | None = None  # the frames that hide the target

    def __iter__(self) -> Iterator[tuple[Bytes, Doubles]]:
        """Each image, and its true box, which is NaN while the target is absent."""
        images, boxes = _load(self.frames), np.load(_truth_path(self.frames))
        random = np.random.default_rng(zlib.crc32(self.name.encode()))
        begin, sweep = int(random.integers(25, 50)), random.choice((-1, 1)) * random.uniform(0.07, 0.2)
        other = _load(self.occluder) if self.occluder else images
        for step, index in enumerate(self.order):
            image, box = images[index], boxes[index]
            if self.kind == "cut" and begin <= step < begin + _GAP:
                image, box = (
                    np.asarray(cv2.resize(other[step % len(other)], image.shape[1::-1])),
                    box * np.nan,
                )
            elif self.kind == "wall":
                # It slides in from one side, waits over the place that the target passes, and slides on.
                middle = begin + _GAP // 2
                away = np.sign(step - middle) * max(abs(step - middle) - _GAP // 5, 0) * sweep
                image, box = _behind_wall(image, box, boxes[self.order[middle]], away, other[0])
            yield image, box


def make_episodes(clips: list[Clip], extra: list[Clip], cache: Path) -> list[Episode]:
    """A real clip is run forwards, backwards, from its middle, and interrupted. An extra one is run once."""
    cache.mkdir(parents=True, exist_ok=True)
    paths = [_cached(clip, cache) for clip in clips]
    episodes = []
    for number, (clip, path) in enumerate(zip(clips, paths, strict=True)):
        boxes, fold = np.load(_truth_path(path)), number % FOLDS
        usable = np.flatnonzero(boxes[:, 2:].min(axis=1) > 5).tolist()  # as a first box
        middle, last = usable[len(usable) * 2 // 5], usable[-1]
        orders = {
            "forwards": range(len(boxes)),
            "backwards": range(last, max(last - _SHORT, -1), -1),
            "middle": range(middle, min(middle + _SHORT, len(boxes))),
        }
        episodes += [
            Episode(f"{clip.name} {kind}", kind, path, order, fold) for kind, order in orders.items()
        ]
        if len(boxes) >= _INTERRUPTED and np.isfinite(boxes[:_INTERRUPTED]).all():
            other = paths[(number + len(paths) // 3) % len(paths)]
            episodes += [
                Episode(f"{clip.name} {kind}", kind, path, range(_INTERRUPTED), fold, other)
                for kind in ("cut", "wall")
            ]
    for number, clip in enumerate(extra):
        order = range(min(len(clip.truth), _SHORT))
        episodes.append(Episode(clip.name, "extra", _cached(clip.cut(_SHORT), cache), order, number % FOLDS))
    return episodes


def _cached(clip: Clip, cache: Path) -> Path:
    clip, path = clip.cut(_LONGEST), cache / f"{clip.name.replace('/', '-')}.npy"
    if not _truth_path(path).exists():  # it is written last
        boxes = clip.truth.boxes
        height, width = next(clip.images()).shape[:2]
        small = float(np.nanpercentile(np.sqrt(boxes[:, 2] * boxes[:, 3]), 10))
        scale = max(_TARGET_SIDE / small, _FRAME_WIDTH / width)
        size = (width, height) if scale > 0.85 else (round(width * scale), round(height * scale))
        images = np.lib.format.open_memmap(path, "w+", np.uint8, (len(boxes), size[1], size[0], 3))
        for index, image in enumerate(clip.images()):
            images[index] = cv2.resize(image, size)
        np.save(_truth_path(path), boxes * np.tile(np.divide(size, (width, height)), 2))
    return path


def _truth_path(frames: Path) -> Path:
    return frames.with_suffix(".truth.npy")


def _load(frames: Path) -> Bytes:
    return np.asarray(np.load(frames, mmap_mode="r"))


def _behind_wall(
    image: Bytes, box: Doubles, place: Doubles, away: float, texture: Bytes
) -> tuple[Bytes, Doubles]:
    """Paint a piece of `texture`, twice the size of the box `place`, `away` of its widths beside that box."""
    x, y, w, h = place
    left, top, right, bottom = np.rint(
        (x + (away - 0.5) * w, y - h / 2, x + (away + 1.5) * w, y + 1.5 * h)
    ).astype(int)
    piece = cv2.resize(texture[: len(texture) // 2, texture.shape[1] // 2 :], (right - left, bottom - top))
    shift = np.array(((1.0, 0.0, left), (0.0, 1.0, top)))
    painted = cv2.warpAffine(
        piece, shift, image.shape[1::-1], image.copy(), borderMode=cv2.BORDER_TRANSPARENT
    )
    covered = (
        (np.minimum(box[:2] + box[2:], (right, bottom)) - np.maximum(box[:2], (left, top))).clip(0).prod()
    )
    return np.asarray(painted), box * np.nan if covered >= 0.9 * box[2] * box[3] else box
