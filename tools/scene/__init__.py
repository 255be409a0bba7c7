"""The demo scene: a balloon passes close to a look-alike, then flies behind a cloud and out again."""

import math
import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from haartrack.errors import InputError
from haartrack.stages.sinks.encoder import Encoder
from haartrack.tools.scene import artwork
from haartrack.values import Box, Bytes, Floats

LAP = 300
_GRAIN = 6  # the range of the camera noise, in grey levels
_GRAIN_SHIFTS = 64
_RED, _WHITE, _NAVY = (48, 44, 224), (226, 240, 250), (120, 62, 24)
_ORANGE, _CREAM, _TEAL = (44, 84, 232), (190, 232, 250), (96, 92, 28)


class Scene:
    """A synthetic video with ground truth, fully determined by the arguments.

    The target flies a closed loop every `lap` frames, and the video has `length` frames. The look-alike is
    closest at 0.25 of the loop. The cloud covers part of the target from about 0.66 to 0.84, and all of it
    around 0.75. Frames can be requested in any order.
    """

    def __init__(
        self,
        size: tuple[int, int] = (640, 360),
        length: int = LAP,
        seed: int = 0,
        rate: float = 30,
        lap: int = LAP,
    ) -> None:
        self.size, self.length, self.seed, self.rate, self.lap = size, length, seed, rate, lap
        width, height = size
        self._unit = min(height, width * 9 / 16)  # sprites keep their shape in a frame of any shape
        if self._unit < 18:
            raise InputError(f"a scene needs at least 32x18 pixels; got {width}x{height}")
        random = np.random.default_rng(seed)
        self._landscape = artwork.landscape(size, random)
        self._cloud = self._sprite(artwork.cloud(), 0.36)
        self._target = self._sprite(artwork.balloon((_RED, _WHITE), band=_NAVY, band_level=0.3), 0.25)
        self._lookalike = self._sprite(artwork.balloon((_ORANGE, _CREAM), band=_TEAL, band_level=0.42), 0.25)
        self._grain = random.integers(0, _GRAIN, (height + _GRAIN_SHIFTS, width, 3), np.uint8)

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Bytes]:
        return map(self.frame, range(self.length))

    def frame(self, index: int) -> Bytes:
        """The picture, (H, W, 3) BGR."""
        image = self._landscape.copy()
        _paste(image, self._lookalike, self.lookalike(index))
        _paste(image, self._target, self.box(index))
        _paste(image, self._cloud, self._cloud_box(index))
        shift = index * 27 % _GRAIN_SHIFTS
        cv2.add(image, self._grain[shift : shift + len(image)], image)
        return image

    def box(self, index: int) -> Box:
        """The target's box, even while it is hidden."""
        phase = self._phase(index)
        height = 0.215 + 0.02 * math.sin(phase)  # it looks larger in the first half of the loop
        return self._place(self._target, 0.5 - 0.36 * math.cos(phase), 0.44 + 0.2 * math.sin(phase), height)

    def lookalike(self, index: int) -> Box:
        phase = self._phase(index)
        return self._place(self._lookalike, 0.5 + 0.3 * math.cos(phase), 0.66 - 0.12 * math.sin(phase), 0.205)

    def hidden(self, index: int) -> float:
        """The share of the target that the cloud covers."""
        box = self.box(index)
        area = box.rounded()
        target = _warp(self._target, box, area)[..., 3]
        covered = _warp(self._cloud, self._cloud_box(index), area)[..., 3] > 0.5
        return float((target * covered).sum() / target.sum())

    def truth(self, index: int) -> Box | None:
        """The box as a benchmark labels it: None while 90% or more of the target is hidden."""
        return self.box(index) if self.hidden(index) < 0.9 else None

    def write(self, path: str | os.PathLike[str]) -> Path:
        """Save the frames as H.264, in .mp4, .mov or .mkv. Odd sides grow by one pixel."""
        with closing(Encoder(Path(path), self.size)) as encoder:
            for index, image in enumerate(self):
                encoder.write(image, index / self.rate)
        return Path(path)

    def _phase(self, index: int) -> float:
        return math.tau * (index % self.lap) / self.lap

    def _cloud_box(self, index: int) -> Box:
        return self._place(self._cloud, 0.5 - 0.03 * math.cos(self._phase(index)), 0.22, 0.36)

    def _place(self, sprite: Floats, x: float, y: float, height: float) -> Box:
        """A sprite's box, with x as a fraction of the frame's width, and y and height in `_unit`s."""
        rows, columns = sprite.shape[:2]
        height *= self._unit
        centre = x * self.size[0], (y - 0.5) * self._unit + self.size[1] / 2
        return Box.around(*centre, height * columns / rows, height)

    def _sprite(self, drawing: Floats, height: float) -> Floats:
        """Shrink a drawing to about the size that it is shown at, so that moving it does not alias."""
        scale = height * self._unit / len(drawing)
        return np.asarray(cv2.resize(drawing, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))


def _paste(image: Bytes, sprite: Floats, box: Box) -> None:
    x, y, w, h = box.rounded()
    left, top = max(x - 1, 0), max(y - 1, 0)
    region = image[top : y + h + 1, left : x + w + 1]
    layer = _warp(sprite, box, (left, top, region.shape[1], region.shape[0]))
    region[:] = (layer[..., :3] + region * (1 - layer[..., 3:]) + 0.5).clip(0, 255)


def _warp(sprite: Floats, box: Box, area: tuple[int, int, int, int]) -> Floats:
    """Scale a sprite to fill `box`, with sub-pixel placement, and return the part within a frame's `area`."""
    left, top, width, height = area
    across, down = box.w / sprite.shape[1], box.h / sprite.shape[0]
    affine = np.array(((across, 0, box.x - left + (across - 1) / 2), (0, down, box.y - top + (down - 1) / 2)))
    return np.asarray(cv2.warpAffine(sprite, affine, (width, height)))
