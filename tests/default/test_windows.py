"""Cutting windows, against OpenCV and against what a frame holds."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from haartrack.stages.kernels.windows import cut_windows, window_affine

NOISE = np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)
SIZE = 21, 13
places, angles = st.tuples(st.floats(-20, 90), st.floats(-20, 70)), st.floats(-4, 4)
affines = st.builds(window_affine, places, st.tuples(*[st.floats(0.1, 40)] * 2), st.just(SIZE), angles)


def test_a_window_at_full_size_is_the_frames_own_pixels():
    image = np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)
    affine = np.array(window_affine((30, 20), (1, 1), (16, 10)))
    assert np.array_equal(cut_windows(image, affine[None], (16, 10))[0], image[15:25, 22:38])


def test_fine_stripes_in_a_coarse_window_average_out():
    stripes = np.tile(np.uint8([0, 0, 0, 0, 255, 255, 255, 255]), (200, 25))
    affine = np.array(window_affine((102, 100), (8, 8), (16, 16)))
    assert cut_windows(stripes, affine[None], (16, 16), grey=True) == pytest.approx(
        127.5, abs=33
    )  # not 0 or 255


@pytest.mark.parametrize("stride", [4.3, 9.1, 17.7])
def test_a_coarse_window_nearly_halves_the_noise(stride):
    noise = np.random.default_rng(0).integers(0, 256, (800, 800), np.uint8)
    affine = np.array(window_affine((400, 400), (stride, stride), (40, 40), 0.05))
    assert cut_windows(noise, affine[None], (40, 40), grey=True).std() < 0.57 * noise.std()


@given(places, st.tuples(*[st.floats(0.1, 2.4)] * 2), angles)
def test_a_fine_window_is_bilinear_with_the_edge_repeated(centre, stride, angle):
    affine = np.array(window_affine(centre, stride, SIZE, angle))
    rows, columns = np.indices(SIZE[::-1]) + 0.5
    x, y = np.tensordot(affine, [columns, rows, np.ones_like(rows)], 1) - 0.5
    across = np.maximum(1 - abs(x.clip(0, 69)[..., None] - np.arange(70)), 0)
    down = np.maximum(1 - abs(y.clip(0, 49)[..., None] - np.arange(50)), 0)
    expected = np.einsum("rcy,rcx,yxk->rck", down, across, NOISE, optimize=True)
    assert abs(cut_windows(NOISE, affine[None], SIZE)[0] - expected).max() <= 2


@given(affines)
def test_a_window_of_any_stride_is_in_the_right_place(affine):
    ramps = np.dstack([*np.indices((50, 70))[::-1] * 3, np.zeros((50, 70))]).astype(np.uint8)
    rows, columns = np.indices(SIZE[::-1]) + 0.5
    x, y = np.tensordot(affine, [columns, rows, np.ones_like(rows)], 1) - 0.5
    window = cut_windows(ramps, np.array([affine]), SIZE)[0]
    assert abs(window[..., :2] - 3 * np.dstack((x.clip(0, 69), y.clip(0, 49)))).max() <= 1.2


@given(affines, st.booleans())
def test_the_layout_of_a_frame_changes_no_window(affine, grey):
    def cut(image):
        return cut_windows(image, np.array([affine]), SIZE, grey).tolist()

    crop = np.pad(NOISE, ((2, 3), (4, 5), (0, 0)))[2:-3, 4:-5]
    layouts = (
        crop,
        NOISE[::-1].copy()[::-1],
        np.asfortranarray(NOISE),
        cv2.cvtColor(NOISE, cv2.COLOR_BGR2BGRA),
    )
    assert all(cut(image) == cut(NOISE) for image in layouts)
    assert cut(NOISE[..., 1]) == cut(NOISE[..., [1, 1, 1]])


@given(
    st.lists(st.floats(), min_size=6, max_size=6),
    st.integers(2, 9),
    st.integers(2, 9),
    st.sampled_from([1, 3]),
)
def test_no_map_reads_outside_the_frame(numbers, height, width, depth):
    inside = np.zeros((height + 2, width + 2, depth), np.uint8)[1:-1, 1:-1]
    inside[:] = 200
    assert (cut_windows(inside, np.reshape(numbers, (1, 2, 3)), SIZE) == 200).all()


def test_a_grey_window_has_the_usual_luma():
    affine = np.array([window_affine((35, 25), (1, 1), (70, 50))])
    grey = cut_windows(NOISE, affine, (70, 50), grey=True)[0]
    assert cv2.absdiff(grey, cv2.cvtColor(NOISE, cv2.COLOR_BGR2GRAY)).max() <= 1


@pytest.mark.parametrize("image", [NOISE[:1], NOISE[..., :2], NOISE.astype(np.uint16)])
def test_a_picture_that_the_kernel_would_misread_is_refused(image):
    with pytest.raises(ValueError, match="cannot be cut"):
        cut_windows(image, np.eye(2, 3)[None], SIZE)
