import numpy as np
import pytest

from haartrack.stages.kernels.fisher import fisher_ratio
from haartrack.stages.papers.common import GreyIntegral, haar
from haartrack.stages.papers.wang import features
from haartrack.stages.papers.wang.assessment import Assessment, AssessmentParams
from haartrack.stages.papers.wang.particles import ParticleSet, resample, reweight
from haartrack.stages.papers.wang.reselection import JITTER, failing
from haartrack.tools.experiments.setup import Setup
from haartrack.tools.scene import Scene
from haartrack.values import Box, Particles, Scores, Windows

BOX = Box(80, 80, 40, 40)
SCENE = Scene((320, 180), length=2)


def samples(patches):
    tables = GreyIntegral().step({0: Windows(np.uint8(patches), np.zeros((len(patches), 2, 3)), 0)})[0].tables
    return haar.read_corners(tables, np.int32([(n, 0, 0) for n in range(len(patches))]))


def test_the_dictionary_has_about_ninety_thousand_features_and_f_ori_about_4000():
    assert sum(len(haar.placements(kind, features.BASE)) for kind in features.KINDS) == 91_536
    # On a 12 × 12 lattice: 78·36 + 22·78 + 36·36, less the 11·12 of two cells and the 10·12 of three.
    assert len(features.candidates()) == 5820 - 132 - 120

    patch = samples([SCENE.frame(0)[60:108, 20:68, 1]])
    candidates = features.candidates()
    pool = features.informative(patch, 4000, np.random.default_rng(0))
    assert len(pool) == pytest.approx(4000, abs=100)
    information = abs(haar.feature_values(patch, candidates)[0]) / haar.dictionary().rectangles[
        candidates, 2:
    ].prod(1)
    kept = np.isin(candidates, pool)
    assert kept[information.argmax()] and information[kept].mean() > 1.05 * information[~kept].mean()


def test_fisher_s_ratio_uses_scatters_that_are_sums():
    kinds, rectangles, _, _ = haar.dictionary()
    halves = np.int32(np.flatnonzero((kinds == haar.Kind.TWO_DOWN) & (rectangles[:, 2:] == 12).all(axis=1)))
    top = np.repeat([[1], [0]], 24, axis=0) * np.ones(48)  # the feature's value is 1152 × the level
    positive = features.moments(samples([level * top for level in (9, 11)]), halves)
    negative = features.moments(samples([level * top for level in (0, 2, 4)]), halves)
    ratio = fisher_ratio(positive.mean - negative.mean, positive.scatter, negative.scatter)
    assert ratio.tolist() == pytest.approx([(10 - 2) ** 2 / (2 + 8)])


@pytest.mark.parametrize(("threshold", "count"), [(0.1, 1), (0.45, 3), (0.375, 3), (0.374, 2), (9, 4)])
def test_features_are_added_until_their_ratios_pass_the_threshold(threshold, count):
    assert features.features_needed(np.float32([0.0625, 0.25, 0.125, 0.125]), threshold) == count


def test_particles_are_resampled_only_once_their_weights_vary_enough():
    particles = ParticleSet(np.float32(np.arange(4)[:, None] * np.ones(4)), np.float32([2, 1, 1, 0]))
    particles = reweight(particles, Scores(np.float32([0.75, 0, 0.5, 1])))
    assert particles.weights.tolist() == [3, 0, 1, 0]  # their variance is 1.5
    random = np.random.default_rng(0)
    assert resample(particles, 1.5, random) is particles
    drawn = resample(particles, 1.4, random)
    assert drawn.boxes[:, 0].tolist() == [0, 0, 0, 2] and drawn.weights.tolist() == [1] * 4
    assert reweight(particles, Scores(np.zeros(4, np.float32))) is particles


def test_the_target_is_the_best_cluster_within_reach_and_threats_are_within_the_margin():
    peaks = {(140, 100): 0.95, (104, 100): 0.8, (105, 100): 0.1, (100, 70): 0.64, (70, 100): 0.62}
    boxes = np.float32([(*centre, 40, 40) for centre in peaks])
    inputs = {0: Particles(boxes, np.zeros(5, np.int32))}, {0: Scores(np.float32(list(peaks.values())))}
    stage = Assessment(AssessmentParams())
    stage.step(*inputs, {0: Windows(None, None, 0, BOX)})
    beliefs, tracks = stage.step(*inputs, {0: Windows(None, None, 1)})
    assert tracks[0].box == pytest.approx((84, 80, 40, 40)) and tracks[0].score == pytest.approx(0.8)
    assert [threat.centre for threat in tracks[0].threats] == [(140, 100), (100, 70)]
    assert beliefs[0].threatening.tolist() == [0, 3] and beliefs[0].background().tolist() == [0, 3, 4]


def two_steps(second, **settings):
    """The model of the first frame, the outputs of the second, and which features stayed."""
    steps = Setup(settings=settings).watch("wang2005", [SCENE.frame(0), second], [SCENE.box(0)])
    (_, first), (_, made) = steps
    before, after = (outputs["reselect.ensembles"][0] for outputs in (first, made))
    assert len(before.features) == len(set(after.features))
    return before, made, np.isin(before.features, after.features)


def test_a_threat_replaces_three_features_in_ten_and_then_scores_less():
    image, (x, y, w, h) = SCENE.frame(0), SCENE.box(0).rounded()
    image[y : y + h, x + w : x + 2 * w] = image[y : y + h, x : x + w]
    image[y + h // 3 : y + h // 2, x + w : x + 2 * w] = 128
    wide = {
        "particles.reach": 1.2,
        "particles.noise": 0.5,
        "particles.count": 20_000,
        "reselect.on_change": False,
    }
    _, made, stayed = two_steps(image, **wide)
    assert stayed.sum() == int(0.7 * len(stayed))
    threatening = made["assess.beliefs"][0].threatening
    after = made["reselect.ensembles"][0].score(made["scoring.observations"][0].corners)
    before = made["scoring.scores"][0].values
    assert after[threatening].max() < before[threatening].max() - 0.05 and after.max() > 0.95
    assert two_steps(image, **wide, **{"reselect.against_threats": False})[2].all()


def test_a_changed_appearance_replaces_exactly_the_failing_features():
    image, (x, y, w, h) = SCENE.frame(0), SCENE.box(0).rounded()
    assert two_steps(image, **{"reselect.against_threats": False})[2].all()
    image[y : y + h // 2, x : x + w] = 255 - image[y : y + h // 2, x : x + w]
    before, made, stayed = two_steps(image, **{"reselect.against_threats": False})
    centre = made["assess.beliefs"][0].box.centre
    failed = failing(before, made["integral.grey_integrals"][0].observe_around(0, centre, JITTER))
    assert failed.any() and (stayed == ~failed).all()
