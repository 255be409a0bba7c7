import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from haartrack.stages.kernels.windows import window_affine
from haartrack.stages.papers.common import Ensemble, EnsembleScoring, GreyIntegral, haar
from haartrack.stages.papers.common.haar import Kind
from haartrack.values import Particles, Windows

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 70, 90), np.uint8)
AFFINES = np.array([window_affine((200, 100), (stride, 2 * stride), (90, 70)) for stride in (1, 2)])
INTEGRALS = GreyIntegral().step({0: Windows(PIXELS, AFFINES, 0)})
FEATURES = np.arange(len(haar.dictionary().kinds), dtype=np.int32)


def by_hand(patch, feature):
    """Sum the pixels of the feature's rectangles, with no integral image."""
    kind, (x, y, w, h) = haar.dictionary().kinds[feature], haar.dictionary().rectangles[feature] * 4
    area = patch[y : y + h, x : x + w].astype(int)
    if kind in (Kind.TWO_DOWN, Kind.THREE_DOWN):
        area = area.T
    if kind == Kind.FOUR:
        (a, b), (c, d) = (np.hsplit(half, 2) for half in np.vsplit(area, 2))
        return a.sum() - b.sum() - c.sum() + d.sum()
    if kind in (Kind.TWO_ACROSS, Kind.TWO_DOWN):
        a, b = np.hsplit(area, 2)
        return a.sum() - b.sum()
    a, b, c = np.hsplit(area, 3)
    return 2 * b.sum() - a.sum() - c.sum()


def test_viola_and_jones_s_counts_on_a_24_pixel_base():
    counts = [len(np.unique(haar.placements(kind, 24), axis=0)) for kind in Kind]
    assert counts == [43_200, 43_200, 27_600, 27_600, 20_736]


def test_every_feature_is_its_rectangles_pixel_sums():
    corners = haar.read_corners(INTEGRALS[0].tables, np.int32([[1, 42, 22]]))
    expected = [by_hand(PIXELS[1, 22:, 42:], feature) for feature in FEATURES]
    assert haar.feature_values(corners, FEATURES)[0].tolist() == expected


@given(st.integers(0, 2**32), st.integers(1, 900))
def test_a_vote_matches_numpy_however_the_samples_are_divided(seed, count):
    random = np.random.default_rng(seed)
    corners = haar.read_corners(INTEGRALS[0].tables, random.integers(0, (2, 43, 23), (count, 3), np.int32))
    features, votes = random.choice(FEATURES, 20), random.random(20, np.float32)
    low, high = np.sort(random.normal(0, 1000, (2, 20)).astype(np.float32), axis=0)
    values = haar.feature_values(corners, features)
    totals = haar.vote(corners, features, low, high, votes)
    np.testing.assert_allclose(totals, ((low <= values) & (values <= high)) @ votes, rtol=1e-5)
    parts = [haar.vote(part, features, low, high, votes) for part in np.array_split(corners, 3)]
    assert np.concatenate(parts).tolist() == totals.tolist()


def test_a_particle_is_scored_on_the_pixels_under_its_box():
    value = np.float32([by_hand(PIXELS[1, 14:, 16:], 77)])
    model = Ensemble(np.int32([77]), value, value, np.float32([1]))
    # In window 1 a pixel is 2 × 4 frame pixels, and the centred box starts at (21, 11).
    boxes = np.float32([[190, 112, 96, 192], [192, 112, 96, 192]])
    scores = EnsembleScoring().step({0: Particles(boxes, np.int32([1, 1]))}, INTEGRALS, {0: model})
    assert scores[0].values.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("box", "window", "feature", "complaint"),
    [
        ((222, 100, 48, 96), 0, 0, "outside its integral image"),
        ((200, 76, 48, 96), 0, 0, "outside its integral image"),
        ((np.nan, 100, 48, 96), 0, 0, "must name one of the windows"),
        ((200, 100, 48, 96), 2, 0, "must name one of the windows"),
        ((200, 100, 60, 96), 0, 0, "span 48"),
        ((200, 100, 48, 96), 0, -1, "not in the dictionary"),
        ((200, 100, 48, 96), 0, len(FEATURES), "not in the dictionary"),
    ],
)
def test_scoring_refuses_what_a_kernel_would_misread(box, window, feature, complaint):
    model = Ensemble(np.int32([feature]), *np.ones((3, 1), np.float32))
    with pytest.raises(ValueError, match=complaint):
        EnsembleScoring().step({0: Particles(np.float32([box]), np.int32([window]))}, INTEGRALS, {0: model})


def test_the_share_of_a_feature_under_a_mask():
    mask = np.zeros((40, 40), bool)
    mask[:, :20] = True
    x, _, w, _ = haar.dictionary().rectangles.T
    shares = haar.covered(FEATURES, mask)
    assert (shares[x + w <= 6] == 1).all() and (shares[x >= 6] == 0).all() and (shares[w == 12] == 0.5).all()


@given(st.integers(0, 2**32), st.integers(1, 70))
def test_the_moments_match_numpy_for_any_number_of_samples(seed, count):
    random = np.random.default_rng(seed)
    corners = haar.read_corners(INTEGRALS[0].tables, random.integers(0, (2, 43, 23), (count, 3), np.int32))
    features = random.choice(FEATURES, 20)
    values = haar.feature_values(corners, features).astype(float)
    expected = values.mean(axis=0), values.var(axis=0) * count
    np.testing.assert_allclose(haar.feature_moments(corners, features), expected, rtol=1e-4, atol=0.01)
