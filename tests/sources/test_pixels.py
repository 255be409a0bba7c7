import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from haartrack.errors import InputError
from haartrack.io.pixels import Pixels

IMAGE = cv2.resize(np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8), (96, 72))
GREY = IMAGE[..., 0].copy()


@pytest.mark.parametrize(
    "form",
    [
        lambda image: image / 255,
        lambda image: (image / 255).astype(np.float16),
        lambda image: image.astype(np.float32),
        lambda image: image.astype(np.int64),
        lambda image: image.astype(np.uint16),
        lambda image: image.astype(np.uint16) * 257,
        lambda image: (image.astype(np.uint16) * 257).astype(">u2"),
        lambda image: image.tolist(),
        np.asfortranarray,
        lambda image: image[::-1].copy()[::-1],
        lambda image: image[..., ::-1].copy()[..., ::-1],
        lambda image: np.repeat(image, 2, axis=1)[:, ::2],
    ],
)
@pytest.mark.parametrize("image", [IMAGE, GREY], ids=["colour", "grey"])
def test_the_same_picture_gives_the_same_bytes(form, image):
    result = Pixels().to_bytes(form(image))
    assert result.dtype == np.uint8
    assert result.flags.c_contiguous
    assert np.array_equal(result, image)


@pytest.mark.parametrize("channels", [(), (1,), (3,), (4,)])
def test_bytes_and_their_crops_are_not_copied(channels):
    image = np.zeros((2000, 3000, *channels), np.uint8)
    tracemalloc.start()
    shared = [np.shares_memory(Pixels().to_bytes(view), image) for view in (image, image[5:-5:2, 7:-9])]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert shared == [True, True]
    assert peak < 100_000


@pytest.mark.parametrize(
    "form",
    [
        lambda grey: 7000 + grey.astype(np.uint16),
        lambda grey: grey.astype(np.int16) - 2000,
        lambda grey: 20 + grey / 50,
        lambda grey: 290 + grey / 50,
    ],
    ids=["counts", "signed", "celsius", "kelvin"],
)
def test_thermal_data_is_stretched_once_and_for_all(form):
    first = form(GREY)
    first[3, 3], first[40:44, 40:44] = 0, 30000  # a dead pixel and a flame
    pixels = Pixels()
    before = pixels.to_bytes(first)
    assert np.ptp(before[50:]) > 30
    later = form(GREY)
    later[:12, :30] = 30000
    assert np.array_equal(pixels.to_bytes(later)[50:], before[50:])


@pytest.mark.parametrize("white", [1, 255])
def test_a_fade_in_from_black_ends_with_the_whole_picture(white):
    pixels = Pixels()
    assert not pixels.to_bytes(IMAGE * 0.0).any()
    for share in (0.003, 0.02, 0.2, 1):
        result = pixels.to_bytes(IMAGE / 255 * white * share)
        assert np.ptp(result) > 40
    assert np.array_equal(result, IMAGE)
    assert not pixels.to_bytes(IMAGE * 0.0).any()
    assert np.array_equal(pixels.to_bytes(IMAGE / 255 * white), IMAGE)


def test_missing_values_spoil_only_themselves():
    image = GREY / 255
    image[:10] = np.nan
    pixels = Pixels()
    assert np.array_equal(pixels.to_bytes(image)[10:], GREY[10:])
    image[:20] = np.inf
    assert np.abs(pixels.to_bytes(image / 8)[20:] - GREY[20:] / 8).max() < 1


def test_a_frame_over_the_limit_is_refused_before_it_is_touched():
    with pytest.raises(InputError, match="1000000x1000000; the limit is 16384"):
        Pixels().to_bytes(np.broadcast_to(0.5, (10**6, 10**6, 3)))


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    arrays.arrays(
        st.sampled_from(["?", "u1", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8"]).map(np.dtype),
        arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4),
    )
)
def test_any_array_becomes_bytes_or_a_clear_error(array):
    try:
        result = Pixels().to_bytes(array)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert (result.dtype, result.shape[:2]) == (np.uint8, array.shape[:2])
