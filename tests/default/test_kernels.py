"""Each kernel of the default pipeline against plain NumPy."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from haartrack.errors import InputError
from haartrack.stages.assess.alignment import Fit, align
from haartrack.stages.assess.comparison import Likeness, compare
from haartrack.stages.common.colours import BAND, COLOUR_BINS, chance_map, count_colours
from haartrack.stages.common.lattice import fold, sample_view
from haartrack.stages.common.values import MARGIN, Integrals, LatticeModel
from haartrack.stages.integral.channels import integrate
from haartrack.stages.kernels.windows import cut_windows, window_affine
from haartrack.stages.papers.wang.particles import systematic
from haartrack.stages.particles.scatter import scatter
from haartrack.stages.reselect.background import FREQUENCIES, SPAN, absorb, fourier_matrices
from haartrack.stages.reselect.solver import solve
from haartrack.stages.scoring import HaarScoring
from haartrack.values import NO_WINDOW, Particles

seeds = st.integers(0, 2**32)
IDENTITY = np.eye(2, 3)[None]


def summed(bins):
    return np.pad(bins.cumsum(0).cumsum(1), ((1, 0), (1, 0), (0, 0))).astype(np.float32)


def score(bins, weights, boxes, affines=IDENTITY, window=0, long_term=NO_WINDOW):
    """The long-term template has the opposite weights."""
    model = LatticeModel(fold(np.stack((weights, -weights))))
    particles = Particles(np.float32(boxes), np.full(len(boxes), window, np.int32))
    integrals = Integrals(summed(bins)[None], None, affines, long_term)
    return HaarScoring().step({0: particles}, {0: integrals}, {0: model})[0].values


def plain_score(bins, weights, x, y, w, h):
    """Add up each cell pixel by pixel."""
    rows, columns, _ = weights.shape
    xs = np.floor(x + MARGIN * w * np.linspace(-0.5, 0.5, columns + 1) + 0.5).astype(int)
    ys = np.floor(y + MARGIN * h * np.linspace(-0.5, 0.5, rows + 1) + 0.5).astype(int)
    cell_area = (xs[-1] - xs[0]) * (ys[-1] - ys[0]) / (rows * columns)
    xs, ys = xs.clip(0), ys.clip(0)
    cells = [
        [bins[ys[i] : ys[i + 1], xs[j] : xs[j + 1]].sum((0, 1)) for j in range(columns)] for i in range(rows)
    ]
    return (weights * cells).sum() / cell_area


@given(seeds, st.integers(1, 12), st.integers(1, 12))
def test_scores_are_weighted_cell_means_even_at_the_edge_of_a_turned_window(seed, rows, columns):
    random = np.random.default_rng(seed)
    bins, weights = (
        random.normal(size=(40, 40, 16)),
        random.normal(size=(rows, columns, 16)).astype(np.float32),
    )
    inside = np.column_stack((random.uniform(-5, 45, (4, 2)), random.uniform(12, 30, (4, 2))))
    affine = np.array(window_affine((70, 50), (2, 3), (40, 40), random.uniform(-3, 3)))
    boxes = np.column_stack((inside[:, :2] @ affine[:, :2].T + affine[:, 2], inside[:, 2:] * (2, 3)))
    expected = [plain_score(bins, weights, *box) for box in inside]
    assert score(bins, weights, boxes, affine[None]) == pytest.approx(expected, abs=5e-3)
    assert -score(bins, weights, boxes, affine[None], long_term=0) == pytest.approx(expected, abs=5e-3)


@given(seeds, st.integers(1, 49))
def test_a_score_does_not_depend_on_the_other_particles(seed, split):
    random = np.random.default_rng(seed)
    bins, weights = random.normal(size=(40, 40, 16)), random.normal(size=(5, 7, 16)).astype(np.float32)
    boxes = random.uniform(5, 35, (50, 4))
    parts = [score(bins, weights, part) for part in (boxes[:split], boxes[split:])]
    assert np.array_equal(np.concatenate(parts), score(bins, weights, boxes))


@given(st.lists(st.floats(width=32), min_size=4, max_size=4))
def test_no_box_reads_outside_the_window(box):
    assert score(np.zeros((8, 8, 16)), np.ones((3, 3, 16), np.float32), [box]) == 0


@pytest.mark.parametrize(("window", "channels"), [(1, 16), (-1, 16), (0, 8)])
def test_inputs_that_do_not_fit_are_refused(window, channels):
    with pytest.raises(InputError, match="do not fit"):
        score(np.zeros((8, 8, channels)), np.ones((3, 3, 16), np.float32), [[4, 4, 2, 2]], window=window)


@pytest.mark.parametrize(("long_term", "template"), [(NO_WINDOW, 0), (0, 1)])
def test_the_channels_match_their_definition(long_term, template):
    random = np.random.default_rng(0)
    pixels, chances = (
        random.integers(0, 256, (32, 24, 3), np.uint8),
        random.random((2, COLOUR_BINS), np.float32),
    )
    pixels[:16] //= 12  # smooth and nearly grey

    def binned(plane):
        return plane.reshape(16, 2, 12, 2, -1).sum((1, 3))

    luma = pixels @ (0.25, 0.5, 0.25)
    dx, dy = np.zeros((2, 32, 24, 1))
    dx[1:-1, 1:-1, 0], dy[1:-1, 1:-1, 0] = luma[1:-1, 2:] - luma[1:-1, :-2], luma[2:, 1:-1] - luma[:-2, 1:-1]
    length, reach = np.hypot(dx, dy), np.cos(np.radians(36))
    votes = (
        length * (np.cos(np.arctan2(dy, dx) - np.radians(np.arange(12) * 30)) - reach).clip(0) / (1 - reach)
    )
    around = [
        [binned(length)[max(i - 3, 0) : i + 4, max(j - 3, 0) : j + 4].mean() for j in range(12)]
        for i in range(16)
    ]
    blue, green, red = np.moveaxis(binned(pixels) // 4, 2, 0).astype(int)
    plain = np.dstack(
        (
            np.sqrt(binned(votes) / (np.array(around)[..., None] + 4 * 9)),
            (0.114 * blue + 0.587 * green + 0.299 * red) * 1.3 / 255,
            (red - green) * 3 / 255,
            (blue - (red + green) / 2) * 3 / 255,
        )
    )
    edges = (-72, -42, -23, -8, 9, 24, 43, 73)
    chroma = 9 * np.digitize(red - green, edges) + np.digitize(blue - (red + green) // 2, edges)
    shades = (2 * chroma + (binned(length)[..., 0] > 4 * 13)) * 256 + (blue + 2 * green + red) // 4
    plain = np.dstack((plain - plain.mean((0, 1)), chances[template, shades // BAND]))
    sums, found = integrate(pixels[None], chances, long_term)
    assert np.array_equal(found[0], shades)
    assert sums[0] == pytest.approx(summed(plain), abs=0.01)


def test_a_view_holds_cell_means_between_bins_too():
    ramp = np.broadcast_to(np.arange(30.0)[:, None] + 0.5, (30, 30, 16))  # each bin holds its own x
    cells = sample_view(summed(ramp), 15.25, 15, 3, 4)[1::2, 1::2]
    assert cells.shape == (3, 4, 16)
    assert cells[1, :, 0] == pytest.approx([12.25, 14.25, 16.25, 18.25], abs=1e-3)


def test_the_background_spectrum_is_that_of_the_fft():
    bins = np.random.default_rng(0).normal(size=(2 * SPAN, 2 * SPAN, 16))
    power = np.zeros((FREQUENCIES, 16), np.float32)
    absorb(power, summed(bins), SPAN, SPAN, 1.0, *fourier_matrices(SPAN, SPAN))
    taper = np.sqrt(np.sin(np.pi * (np.arange(SPAN) + 0.5) / SPAN) * np.pi / 2)
    cells = bins.reshape(SPAN, 2, SPAN, 2, 16).mean((1, 3)) * np.outer(taper, taper)[..., None]
    expected = abs(np.fft.fft2(cells, axes=(0, 1))[: SPAN // 2]) ** 2 / SPAN**2
    expected[1:] *= 2
    assert power.reshape(expected.shape) == pytest.approx(expected, abs=1e-3)


def test_the_solver_finds_fishers_discriminant_over_the_selected_features():
    random = np.random.default_rng(0)
    gap, threat = random.normal(size=(2, 3, 4, 16)).astype(np.float32)
    own, selected = random.uniform(0.5, 1, gap.shape).astype(np.float32), random.random(gap.shape) < 0.7
    power = random.random((SPAN // 2, SPAN, 16), np.float32) / 100

    gains = np.concatenate((power[:1], 2 * power[1:])) / SPAN**2
    units = np.eye(gap.size).reshape(-1, *gap.shape)
    spectra = np.fft.fft2(units, (SPAN, SPAN), axes=(1, 2))[:, : SPAN // 2].reshape(gap.size, -1)
    scatter = ((spectra * gains.ravel()) @ spectra.conj().T).real * SPAN**2
    scatter += np.diag(own.ravel()) + 0.3 * np.outer(threat, threat)
    on = selected.ravel()
    expected = np.zeros(gap.size)
    expected[on] = np.linalg.solve(scatter[on][:, on], gap.ravel()[on])

    weights, negatives = (
        np.zeros_like(gap),
        (power.reshape(-1, 16) * SPAN**2, threat[None], np.float32([0.3])),
    )
    solve(weights, gap, own, *negatives, np.float32(selected), 40, *fourier_matrices(3, 4))
    assert weights.ravel() == pytest.approx(expected, abs=1e-4)


NOISE = cv2.resize(
    np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8), (400, 400), interpolation=2
)


def view(right=0, down=0, wider=0, taller=0, turned=0, aspect=1):
    """Of a picture that has moved and changed so. Moves are in sides of the box."""
    stride = np.exp(-wider) * aspect**0.5, np.exp(-taller) / aspect**0.5
    centre = 200 - right * stride[0] * 40 / MARGIN, 200 - down * stride[1] * 40 / MARGIN
    window = cut_windows(NOISE, np.array([window_affine(centre, stride, (128, 128), -turned)]), (128, 128))
    sums, _ = integrate(window, np.ones((2, COLOUR_BINS), np.float32), NO_WINDOW)
    return sample_view(sums[0], 32, 32, 10, 10)


@pytest.mark.parametrize("aspect", [0.5, 1, 2])
@pytest.mark.parametrize(
    "change", [(0, 0, 0, 0, 0), (0.02, -0.02, 0, 0, 0), (0, 0, 0.04, -0.04, 0), (0, 0, -0.03, -0.03, -0.05)]
)
def test_alignment_recovers_a_change_of_place_size_and_angle(change, aspect):
    fit = Fit(*align(view(*change, aspect), view(aspect=aspect), aspect))
    assert fit == pytest.approx(change, abs=0.015)


def test_a_candidate_is_compared_with_each_memory():
    here, far = view(), view(3)
    colours = np.zeros((2, COLOUR_BINS), np.float32)
    colours[0, :4], colours[1, 3:7] = 0.25, 0.25
    like = Likeness(*compare(here, colours, np.stack((here, far)), colours))
    assert (like.shape, like.colour, like.long_term_colour, like.contrast) == pytest.approx(
        (1, 1, 0.25, 0.75)
    )
    assert abs(like.long_term_shape) < 0.25


def test_colours_inside_a_box_are_told_from_those_around_it():
    pixels = np.full((120, 120, 3), (200, 0, 0), np.uint8)
    pixels[40:80, 40:80] = (0, 0, 200)
    (shades,) = integrate(pixels[None], np.zeros((2, COLOUR_BINS), np.float32), NO_WINDOW)[1]
    counts = count_colours(shades, 30, 30, 20, 20)
    assert counts.sum(axis=1) == pytest.approx((1, 1), abs=1e-3)
    box = np.pad(np.ones((20, 20)), 20)
    assert chance_map(shades, counts) == pytest.approx(box, abs=0.05)


@given(seeds, st.integers(16, 400))
def test_particles_cover_each_window_and_some_descend_from_the_best(seed, count):
    random = np.random.default_rng(seed)
    affines = np.array([window_affine(centre, (2, 3), (128, 128)) for centre in ((0, 0), (900, 0))])
    previous, scores = np.float32(random.uniform(-50, 50, (count, 4))), np.zeros(count, np.float32)
    scores[5] = 2
    boxes, window = scatter(affines, 10, 10, count, previous, scores, 7.0, -9.0, random.random(8))
    w, h = 2 * 40 / MARGIN, 3 * 40 / MARGIN
    assert window.tolist() == [0] * count + [1] * count
    assert boxes[:, 2:] == pytest.approx(np.tile((w, h), (2 * count, 1)), rel=0.021)
    assert (abs(boxes[: count // 8, :2] - previous[5, :2] - (7, -9)) <= (0.201 * w, 0.201 * h)).all()
    quarters = np.histogram2d(*boxes[count:, :2].T, 2, ((900 - 128, 900 + 128), (-192, 192)))[0]
    assert quarters.sum() == count and quarters.min() >= count // 8


@given(
    st.lists(st.integers(0, 9), min_size=1, max_size=20).filter(any), st.integers(1, 99), st.floats(0, 0.99)
)
def test_resampling_gives_each_particle_its_share_within_one(weights, count, offset):
    children = np.bincount(systematic(np.float32(weights), count, offset), minlength=len(weights))
    assert abs(children - count * np.array(weights) / sum(weights)).max() <= 1
    assert not children[np.array(weights) == 0].any()
