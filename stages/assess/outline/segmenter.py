"""Keep a figure-ground mask of one target from frame to frame."""

import math
from typing import NamedTuple

import numpy as np

from haartrack.stages.assess.logistic import ramp
from haartrack.stages.assess.outline import background, kernels
from haartrack.stages.assess.outline.planes import SIZE
from haartrack.stages.assess.params import MaskParams
from haartrack.stages.kernels.windows import cut_windows
from haartrack.values import Box, Bytes, Doubles, Floats, Shorts

_FIRST_ROUNDS = 3  # of fitting the histograms to the mask and the mask to the histograms
_CONFINING = 35.0  # log odds against the outside of a given box: the user has said where the target ends
_NO_MOTION = np.zeros((SIZE, SIZE), np.float32)


class MaskStatistics(NamedTuple):
    """Edges are in the order left, right, top, bottom."""

    edges: list[float]  # how far each edge of the mask lies outside the box's, in sides of the box
    edge_motion: list[float]  # the mean motion evidence just inside each
    area: float  # as a share of the box's
    colour: float  # the mean colour evidence in the mask
    motion: float  # the mean motion evidence in the mask
    clutter: float  # how much of the ground has the figure's colours

    @property
    def clean(self) -> float:
        """From 0 to 1: how far colour alone separates the figure, as with a dark animal on a light floor."""
        return ramp((self.colour - 0.7) / 0.25) * ramp(1 - self.clutter / 0.02)


class Crop(NamedTuple):
    """An upright part of the frame round a box, resampled to `SIZE` pixels a side."""

    left: float  # in the frame
    top: float
    stride_x: float  # frame pixels to one of its own
    stride_y: float
    sides: tuple[float, float]  # the box's, in its own pixels
    freedom: float
    colours: Floats
    bins: Shorts
    luma: Floats


class Segmentation(NamedTuple):
    """The mask in one crop, with what the segmenter would remember if the target is really there."""

    crop: Crop
    mask: Floats
    background: Floats
    camera: tuple[float, float] | None  # how far the scene has moved in the frame, if that was measured
    statistics: MaskStatistics


class Segmenter:
    """`segment` changes nothing, since the candidate may yet be refused. `accept` learns from its result."""

    def __init__(self, params: MaskParams, box: Box, window: Bytes, affine: Doubles) -> None:
        self._params = params
        self._weights = np.array(
            (params.colour, params.motion, params.smoothness, params.bias, params.inside, params.outside),
            np.float32,
        )
        self._histograms = np.zeros((2, kernels.BINS), np.float32)
        self.last = self.first = self.restart(self.crop(box, window, affine))

    def crop(self, box: Box, window: Bytes, affine: Doubles, freedom: float = 0.0) -> Crop:
        """Cut it from one of the target's windows. `affine` maps that window to the frame.

        With more `freedom`, from 0 to 1, the mask may reach further from the box.
        """
        margin = math.sqrt(box.area) * (1 + self._params.reach * freedom)
        width, height = box.w + margin, box.h + margin
        left, top = box.x + (box.w - width) / 2, box.y + (box.h - height) / 2
        stride_x, stride_y = width / SIZE, height / SIZE
        (xx, xy, x), (yx, yy, y) = affine.tolist()
        scale, x, y = 1 / (xx * yy - xy * yx), left - x, top - y
        to_window = (
            (yy * stride_x * scale, -xy * stride_y * scale, (yy * x - xy * y) * scale),
            (-yx * stride_x * scale, xx * stride_y * scale, (xx * y - yx * x) * scale),
        )
        pixels = cut_windows(window, np.array((to_window,)), (SIZE, SIZE))[0]
        sides = box.w / stride_x, box.h / stride_y
        return Crop(left, top, stride_x, stride_y, sides, freedom, *kernels.split_colours(pixels))

    def restart(self, crop: Crop) -> Segmentation:
        """Forget all colours, and separate what is in the box from what is round it, as GrabCut does."""
        crop = crop._replace(freedom=0.0)
        mask, weights = kernels.first_guess(*crop.sides), self._weights.copy()
        not_ground, weights[-1] = np.ceil(mask), _CONFINING
        for _ in range(_FIRST_ROUNDS):
            kernels.count_colours(self._histograms, crop.bins, mask, not_ground, *crop.sides, 1.0, 1.0)
            result = self._solve(crop, mask, _unseen(crop), _NO_MOTION, None, weights)
            not_ground = mask
        kernels.count_colours(self._histograms, crop.bins, mask, mask, *crop.sides, 1.0, 1.0)
        background.update(result.background, crop.colours, mask, 1.0)
        self.last = result
        return result

    def segment(self, crop: Crop, follows_last: bool) -> Segmentation:
        """If the target was not seen in the last frame, only its colours are known."""
        if not follows_last:
            guess = kernels.first_guess(*crop.sides)
            return self._solve(crop, guess, _unseen(crop), _NO_MOTION, None, self._weights)
        old, (dx, dy), params = self.last.crop, self.last.camera or (0.0, 0.0), self._params
        scale = crop.stride_x / old.stride_x, crop.stride_y / old.stride_y
        x, y = (crop.left - old.left) / old.stride_x, (crop.top - old.top) / old.stride_y
        # The camera stands still, moves on as it did, or follows the target.
        following = SIZE / 2 * (1 - scale[0]), SIZE / 2 * (1 - scale[1])
        guesses = np.array(((x, y), (x - dx / old.stride_x, y - dy / old.stride_y), following), np.float32)
        mask = kernels.carry_over(self.last.mask, *scale, *crop.sides)
        shift = background.find_shift(crop.luma, old.luma, mask, *crop.sides, *scale, guesses)
        model, motion = background.subtract(
            self.last.background, crop.colours, mask, *scale, *shift, params.noise_gain, params.noise_floor
        )
        camera = (x - shift[0]) * old.stride_x, (y - shift[1]) * old.stride_y
        return self._solve(crop, mask, model, motion, camera, self._weights)

    def accept(self, result: Segmentation, trust: float) -> None:
        """`trust`, from 0 to 1, scales how fast the figure's colours are learnt."""
        params, crop, mask = self._params, result.crop, result.mask
        rates = params.figure_rate * trust, params.ground_rate
        kernels.count_colours(self._histograms, crop.bins, mask, mask, *crop.sides, *rates)
        background.update(result.background, crop.colours, mask, params.background_rate)
        self.last = result

    def _solve(
        self,
        crop: Crop,
        mask: Floats,
        model: Floats,
        motion: Floats,
        camera: tuple[float, float] | None,
        weights: Floats,
    ) -> Segmentation:
        params = self._params
        colour = kernels.colour_evidence(self._histograms, crop.bins, params.prior, params.rare)
        weights = weights.copy()
        weights[-1] *= 1 - crop.freedom
        aspect = crop.sides[0] * crop.stride_x / (crop.sides[1] * crop.stride_y)
        kernels.refine(mask, colour, motion, *crop.sides, aspect, weights)
        numbers = kernels.measure(mask, colour, motion, *crop.sides, params.thickness).tolist()
        return Segmentation(
            crop, mask, model, camera, MaskStatistics(numbers[:4], numbers[4:8], *numbers[8:])
        )


def _unseen(crop: Crop) -> Floats:
    """A background model that has no confidence anywhere."""
    return np.concatenate((crop.colours, _NO_MOTION[None]))


def same_structure(one: Crop, other: Crop) -> float:
    """The correlation of two crops' gradient directions, which a change of light leaves near 1."""
    directions = []
    for crop in one, other:
        gradient = np.array(np.gradient(crop.luma))
        directions.append((gradient / (np.hypot(*gradient) + 1)).ravel())
    first, second = directions
    return float((first * second).sum() / np.sqrt((first * first).sum() * (second * second).sum() + 1e-6))
