import math
import pickle

import numpy as np
import pytest

from haartrack import Tracker
from haartrack.stage import Context
from haartrack.stages.papers.common import haar
from haartrack.stages.papers.woodley.boosting import Booster, update_classifiers, update_selectors
from haartrack.stages.papers.woodley.mixture import Mixtures
from haartrack.stages.papers.woodley.selection import OnlineSelection, SelectionParams
from haartrack.stages.papers.woodley.training import Training
from haartrack.tools.experiments.learning import view_of
from haartrack.tools.experiments.setup import Setup, as_frames
from haartrack.tools.scene import Scene
from haartrack.values import State, Track

SCENE = Scene((320, 180), length=12)
BOX = SCENE.box(0)


@pytest.fixture(scope="module")
def views():
    return [view_of(frame, SCENE.box(frame.index)) for frame in as_frames(SCENE)]


@pytest.fixture(scope="module")
def model(views):
    return Training(views[:-1], 40, np.random.default_rng(0)).finish()


def select(correct, active):
    booster = Booster.untrained(np.arange(len(active), dtype=np.int32), selectors=2)
    update_selectors(
        np.bool_(correct), np.bool_(active), booster.right, booster.wrong, booster.picks, booster.alphas
    )
    return booster


def test_the_boosting_weights_worked_by_hand():
    # Example 1. Selector 0 picks classifier 0 with e = 1/3, so λ = 3/4; selector 1 picks classifier 1.
    # Example 2. Selector 0 picks classifier 1 with e = 1/4, so λ = 2/3. Selector 1 is left with
    # classifier 0, whose e is (1 + 2/3) / (2 + 3/4 + 2/3) = 20/41.
    booster = select([[1, 1, 0], [0, 1, 0]], [1, 1, 1])
    np.testing.assert_allclose(booster.right, [[2, 3, 1], [7 / 4, 7 / 4 + 2 / 3, 1]], rtol=1e-6)
    np.testing.assert_allclose(booster.wrong, [[2, 1, 3], [5 / 3, 1, 7 / 4 + 2 / 3]], rtol=1e-6)
    assert booster.picks.tolist() == [1, 0]
    np.testing.assert_allclose(booster.alphas, [math.log(3) / 2, math.log(21 / 20) / 2], rtol=1e-4)


def test_a_mistake_raises_an_example_s_importance():
    # After two hits and a miss, e = 2/5, so the third example reaches selector 1 with λ = 5/4.
    booster = select([[1], [1], [0]], [1])
    assert booster.wrong[1, 0] == pytest.approx(1 + 5 / 4)
    assert booster.alphas.tolist() == pytest.approx([math.log(3 / 2) / 2, 0])  # nothing is picked twice


def test_a_classifier_that_is_switched_off_neither_learns_nor_votes():
    booster = select([[1, 1]], [0, 1])
    assert booster.picks[0] == 1 and booster.alphas[1] == 0 and (booster.right[:, 0] == 1).all()


def test_a_weak_classifier_splits_the_running_means():
    booster = Booster.untrained(np.int32([5]), selectors=1)
    values, labels = np.float32([[10], [2], [14], [4], [9]]), np.bool_([1, 0, 1, 0, 0])
    correct = update_classifiers(values, labels, np.bool_([1]), 0.0, booster.means, booster.seen)
    assert booster.means.ravel().tolist() == pytest.approx([5, 12]) and correct.ravel().tolist() == [
        1,
        1,
        1,
        1,
        0,
    ]
    booster.alphas[:] = 0.3
    strong = booster.ensemble()
    assert (*strong.low, *strong.high, *strong.votes) == pytest.approx((8.5, math.inf, 1))


def test_a_mixture_finds_two_modes():
    random = np.random.default_rng(0)
    samples = np.float32([*random.normal(20, 2, 1500), *random.normal(60, 4, 500)])[:, None]
    mixtures = Mixtures.start(samples, components=2, least_variance=1).refined(samples, 1, rounds=15)
    np.testing.assert_allclose(np.ravel(mixtures), [0.75, 0.25, 20, 60, 4, 16], rtol=0.12)
    assert mixtures.density(np.float32([20])) == pytest.approx(0.75 / 2 / math.sqrt(math.tau), rel=0.05)


def test_the_bases_are_non_negative_local_and_nearly_orthogonal(model):
    assert model.bases.shape == (1600, 81) and model.bases.min() >= 0
    assert model.supports.any(axis=0).all()
    places = np.indices((40, 40)).reshape(2, -1)
    spread = np.sqrt((places**2 @ model.bases - (places @ model.bases) ** 2).sum(axis=0))
    assert np.median(spread) < 4  # a flat basis has 16
    unit = model.bases / np.linalg.norm(model.bases, axis=0)
    assert (unit.T @ unit)[np.triu_indices(81, 1)].mean() < 0.03


def test_the_updates_improve_the_reconstruction(views, model):
    patch, start = views[-1].patch(), Training(views[:-1], 0, np.random.default_rng(0)).finish()
    assert abs(model.reconstruct(patch) - patch).mean() < 0.7 * abs(start.reconstruct(patch) - patch).mean()


def test_the_outlier_map_covers_a_square_and_drops_a_speck(views, model):
    patch = views[-1].patch()
    assert not model.outliers(patch, 2e-4, 60).any()
    speck, square = patch.copy(), np.zeros((40, 40), bool)
    speck[2:5, 2:5], square[16:, 16:] = 0, True
    assert model.outliers(speck, 2e-4, 0).any() and not model.outliers(speck, 2e-4, 60).any()
    mask = model.outliers(patch * ~square, 2e-4, 60)
    assert mask[square].mean() > 0.8 and mask[~square].mean() < 0.15


def cover(shares, **settings):
    """Hold the first frame still, and black out a share of the target from the top in each step."""
    x, y, w, h = BOX.rounded()
    images = [SCENE.frame(0) for _ in shares]
    for image, share in zip(images, shares, strict=True):
        if share == 1:
            image[:] = 0
        image[y : y + round(share * h), x : x + w] = 0
    steps = [made for _, made in Setup(settings=settings).watch("woodley2007", images, [BOX])]
    return [made["occlusion.tracks"][0] for made in steps], [made["reselect.ensembles"][0] for made in steps]


@pytest.mark.parametrize("updates", [10, 200])
def test_the_mask_works_while_the_bases_are_learnt_and_after(updates):
    tracks, _ = cover([0] * 6 + [0.33] * 14, **{"occlusion.updates": updates})
    assert [track.mask is not None for track in tracks[:6]] == [False] * 5 + [True]
    assert all(0.25 < track.hidden < 0.55 for track in tracks[6:])


@pytest.mark.parametrize("occluded", ["replace", "deactivate"])
def test_features_leave_the_mask_and_come_back(occluded):
    tracks, models = cover([0] * 8 + [0.33] * 4 + [0] * 2, **{"reselect.occluded": occluded})
    assert [tracks[step].state for step in (7, 11, 13)] == [State.TRACKED, State.OCCLUDED, State.TRACKED]
    under = [(haar.covered(models[step].features, tracks[11].mask) > 0.5).sum() for step in (7, 11, 13)]
    assert under[0] > 0 and under[1] == 0 and under[2] > 0


@pytest.mark.parametrize("way", ["replace", "deactivate"])
def test_replacing_brings_in_new_features_and_deactivating_does_not(way):
    steps = [made for _, made in Setup().watch("woodley2007", [SCENE.frame(0)] * 2, [BOX])]
    mask = np.arange(40)[:, None] < np.full(40, 16)
    stage, pools = OnlineSelection(SelectionParams(renewals=0, occluded=way), Context()), []
    for made, hidden in zip(steps, (None, mask), strict=True):
        track = Track(BOX, 1.0, State.TRACKED, hidden)
        stage.step(made["particles.windows"], made["integral.grey_integrals"], {0: track})
        pools.append(stage.boosters[0].features)
    under = haar.covered(pools[0], mask) > 0.5
    assert under.any() and np.array_equal(pools[0] != pools[1], under & (way == "replace"))


def test_a_tracker_copied_while_it_learns_its_model_carries_on_alike():
    tracker = Tracker("woodley2007")
    tracker.init(SCENE.frame(0), BOX)
    for index in range(1, 12):
        tracker.update(SCENE.frame(index))
    twin = pickle.loads(pickle.dumps(tracker))
    for index in range(12, 40):
        image = SCENE.frame(index)
        assert tracker.update(image) == twin.update(image)
        assert np.array_equal(tracker.result.mask, twin.result.mask)


def test_the_cached_classifier_waits_out_a_full_occlusion_and_regains_lock():
    tracks, models = cover([0] * 8 + [0.33] * 3 + [1] * 5 + [0], **{"occlusion.lost_confidence": 0.8})
    assert tracks[15].state is State.LOST and tracks[15].box is None
    assert models[15].features.tolist() == models[7].features.tolist() != models[10].features.tolist()
    assert tracks[16].state is State.TRACKED and tracks[16].box.overlap(BOX) > 0.85
