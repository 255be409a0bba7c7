"""The parts of the figure-ground mask, against OpenCV and against scenes whose answer is known."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from haartrack.jit import Floats2, kernel
from haartrack.stages.assess.outline import kernels
from haartrack.stages.assess.outline.planes import SIZE, blur, warp
from haartrack.stages.assess.outline.segmenter import Segmenter, same_structure
from haartrack.stages.assess.params import MaskParams
from haartrack.values import Box, Floats

IDENTITY = np.eye(2, 3)
GROUND = cv2.resize(np.random.default_rng(0).integers(60, 200, (40, 40, 3), np.uint8), (400, 400))


@kernel
def blurred_and_warped(plane: Floats2, scale: float, x: float, y: float) -> tuple[Floats, Floats]:
    return blur(plane), warp(plane, (scale, 1 / scale), (x, y), True)


@given(st.integers(0, 2**32), st.floats(0.5, 2), st.floats(-60, 60), st.floats(-60, 60))
def test_blurring_and_warping_agree_with_numpy_and_opencv(seed, scale, x, y):
    plane = np.random.default_rng(seed).random((SIZE, SIZE), np.float32)
    blurred, warped = blurred_and_warped(plane, scale, x, y)
    assert blurred == pytest.approx(cv2.blur(plane, (3, 3), borderType=cv2.BORDER_REPLICATE), abs=1e-5)
    centres = np.arange(SIZE) + 0.5
    across = np.array([np.interp(scale * centres + x, centres, row) for row in plane])
    both = np.array([np.interp(centres / scale + y, centres, column) for column in across.T]).T
    assert warped == pytest.approx(both, abs=1e-4)


def test_the_edges_of_a_mask_are_measured_from_the_box_outwards():
    mask, nothing = np.zeros((2, SIZE, SIZE), np.float32)
    mask[14:30, 8:40] = 1
    left, right, top, bottom, *_, area, _, _, _ = kernels.measure(mask, nothing, nothing, 24, 20, 2.0)
    assert (left, right, top, bottom, area) == pytest.approx((4 / 24, 4 / 24, 0, -4 / 20, 16 * 32 / 480))


def scene(camera, box, colour=(20, 20, 230)):
    """A red block on a ground that the camera has moved over."""
    image = GROUND[100 + camera[1] :, 100 + camera[0] :][:200, :200].copy()
    x, y, w, h = box
    image[y : y + h, x : x + w] = colour
    return image


@pytest.mark.parametrize("camera", [(0, 0), (3, -2)])
def test_the_mask_follows_a_change_of_shape_and_measures_the_cameras_motion(camera):
    box = Box(80, 80, 40, 40)
    segmenter = Segmenter(MaskParams(), box, scene((0, 0), box), IDENTITY)
    for t in range(1, 6):
        image = scene(np.multiply(camera, t), (80, 80 + 2 * t, 40 + 2 * t, 40 - 2 * t))
        result = segmenter.segment(segmenter.crop(box, image, IDENTITY), follows_last=True)
        segmenter.accept(result, 1.0)
    assert result.statistics.edges == pytest.approx((0, 0.25, -0.25, 0), abs=0.05)
    assert result.camera == pytest.approx(np.negative(camera), abs=result.crop.stride_x / 2)


def test_segmenting_a_candidate_that_is_then_refused_changes_nothing():
    box = Box(80, 80, 40, 40)
    segmenter = Segmenter(MaskParams(), box, image := scene((0, 0), box), IDENTITY)
    before = segmenter.segment(segmenter.crop(box, image, IDENTITY), follows_last=True)
    segmenter.segment(segmenter.crop(box, 255 - image, IDENTITY), follows_last=True)
    after = segmenter.segment(segmenter.crop(box, image, IDENTITY), follows_last=True)
    assert np.array_equal(before.mask, after.mask) and np.array_equal(before.background, after.background)


def test_a_change_of_light_keeps_the_structure_and_a_cut_does_not():
    box = Box(80, 80, 40, 40)
    segmenter = Segmenter(MaskParams(), box, image := scene((0, 0), box), IDENTITY)
    same, darker, other = (
        segmenter.crop(box, it, IDENTITY) for it in (image, image // 3, GROUND[200:, 200:])
    )
    assert same_structure(same, darker) > 0.9
    assert abs(same_structure(same, other)) < 0.3
