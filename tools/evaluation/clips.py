"""Labelled clips: ground truth aligned with its frames."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from haartrack.errors import InputError, suggest
from haartrack.stages.source import list_images, read_frames
from haartrack.tools.evaluation.layouts import Listing, list_clips
from haartrack.tools.evaluation.truth import Truth, read_truth
from haartrack.tools.scene import Scene
from haartrack.values import Bytes

log = logging.getLogger(__name__)

_VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".webm"}


@dataclass(frozen=True)
class Clip:
    """Frames and their ground truth. The target is present in the first."""

    name: str
    source: Path | Iterable[Bytes]  # a video, a folder of pictures, or a re-iterable of images
    truth: Truth
    start: int = 0  # the source's frame that row 0 describes

    def images(self) -> Iterator[Bytes]:
        """One image for each row of the ground truth, or fewer if the source ends first."""
        end = self.start + len(self.truth)
        if isinstance(self.source, Path):
            return (frame.image for frame in read_frames(self.source, self.start, end))
        return islice(self.source, self.start, end)

    def cut(self, frames: int | None) -> Self:
        """The clip, shortened to at most `frames` frames."""
        return replace(self, truth=self.truth[:frames])


def find_clips(root: Path, only: Collection[str] = ()) -> list[Clip]:
    """Every clip under a folder, or `only` those named. docs/evaluation.md lists the layouts."""
    listings = {listing.name: listing for listing in list_clips(root)}
    for name in only:
        if listings and name not in listings:
            raise InputError(f"{root} has no clip {name!r}; {suggest(name, listings)}")
    clips = [clip for name, one in listings.items() if (not only or name in only) and (clip := _open(one))]
    if not clips:
        raise InputError(
            f"{root} has no clips: each needs pictures or a video, and a groundtruth.txt for them"
        )
    return clips


def demo_clip(scene: Scene) -> Clip:
    """The demo scene with its ground truth."""
    boxes = [scene.truth(index) or (np.nan,) * 4 for index in range(len(scene))]
    return Clip("demo", scene, Truth.of(np.array(boxes)))


def _open(listing: Listing) -> Clip | None:
    truth = read_truth(listing.truth, corners=listing.corners, origin=listing.origin)
    source, pictures = _find_frames(listing, len(truth))
    start = _first_picture(listing, pictures, len(truth)) if pictures else 0
    available = len(pictures) - start if pictures else len(truth)
    skipped = int(truth.present.argmax()) if len(truth) else 0  # a tracker needs a box to start from
    usable = truth[skipped:available]
    if not usable.present.any() or usable.labelled.sum() < 2:  # as in GOT-10k's test set
        log.warning("%s is left out: %s marks no frame after the first", listing.name, listing.truth)
        return None
    if available < len(truth) or (available > len(truth) and not listing.shared):
        counts = len(truth), available, min(len(truth), available)
        log.warning("%s has %d rows for %d pictures; the first %d of each are used", listing.name, *counts)
    return Clip(listing.name, source, usable, start + skipped)


def _find_frames(listing: Listing, rows: int) -> tuple[Path, list[Path]]:
    """The clip's source: a folder with its list of pictures, or a video with an empty list."""
    beside = listing.truth.parent.glob("[!.]*")
    videos = sorted(path for path in beside if path.suffix.lower() in _VIDEO_SUFFIXES)
    if named := [path for path in videos if path.stem.lower() == "video"]:
        return named[0], []
    for folder in filter(Path.is_dir, listing.folders):
        pictures = list_images(folder)
        if pictures and (len(pictures) >= rows or not videos):  # a few pictures beside a video are ignored
            return folder, pictures
    if not videos:
        raise InputError(f"{listing.truth} has no frames: {listing.folders[-1]} has no pictures and no video")
    if len(videos) > 1:
        raise InputError(f"{listing.truth} has several videos beside it; name the right one video.*")
    return videos[0], []


def _first_picture(listing: Listing, pictures: list[Path], rows: int) -> int:
    """The index of the picture that the first row describes.

    Some copies of a dataset leave out the earlier pictures, and some also renumber the rest.
    """
    if listing.start is None or len(pictures) == rows:
        return 0
    for index, picture in enumerate(pictures):
        if re.fullmatch(rf"\D*0*{listing.start}", picture.stem):
            return index
    raise InputError(f"{listing.name} starts at picture {listing.start}, which {pictures[0].parent} lacks")
