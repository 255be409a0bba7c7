import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from haartrack.tools.evaluation import Run, Truth, reliability, summarise
from haartrack.tools.evaluation.failures import first_failure
from haartrack.values import Box
from support import labelled

HERE, HALF, AWAY, NOWHERE = [0, 0, 10, 10], [0, 0, 10, 5], [30, 0, 10, 10], [np.nan] * 4


def run_of(boxes, truth, claimed=None, scores=None, seconds=None, marked=None):
    count = len(boxes)
    return Run(
        Truth(np.array(truth, float), np.array(marked or [True] * count, bool)),
        np.array(boxes, float),
        np.array(claimed or [True] * count, bool),
        np.array(scores or [np.nan] * count),
        np.array(seconds or [0.001] * (count - 1)),
    )


def test_each_figure_against_a_sum_by_hand():
    run = run_of(
        boxes=[HERE, HALF, HALF, AWAY, AWAY, AWAY, AWAY],
        truth=[HERE, HERE, HERE, HERE, NOWHERE, NOWHERE, NOWHERE],
        claimed=[1, 1, 0, 1, 1, 0, 1],
        marked=[1, 1, 1, 1, 1, 1, 0],
        seconds=[0.002, 0.008, 0.002, 0.002, 0.008, 0.002],
    )
    # Overlap 1 passes 20 of the 21 thresholds and overlap 0.5 passes 10. The last frame counts nowhere.
    expected = {"auc": 40 / 21 / 4, "p20": 3 / 4, "f": 1.5 / 4, "false_lock": 2 / 6, "ms": 2, "ms_all": 4}
    assert run.figures._asdict() == pytest.approx(expected)


def test_f_is_the_harmonic_mean_of_precision_and_recall():
    run = run_of([HERE] * 4, [HERE] * 4, claimed=[1, 0, 0, 0])
    assert run.figures.f == pytest.approx(2 * 1 * 0.25 / (1 + 0.25))


def test_clips_weigh_equally_and_times_take_the_geometric_mean():
    short = run_of([HERE, AWAY], [HERE] * 2, seconds=[0.001])
    long = run_of([HERE] * 9, [HERE] * 9, seconds=[0.1] * 8)
    figures = summarise([short, long])
    assert (figures.p20, figures.ms) == pytest.approx((0.75, 10))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(arrays(float, (2, 5, 4), elements=st.floats(0.5, 200)))
def test_overlaps_agree_with_boxes_and_a_perfect_run_scores_20_of_21(pair):
    ours, true = pair
    expected = [Box(*a).overlap(Box(*b)) for a, b in zip(ours, true, strict=True)]
    assert run_of(ours, true).overlaps == pytest.approx(expected)
    assert run_of(true, true).figures.auc == pytest.approx(20 / 21)


def test_reliability_compares_scores_with_hits_on_claimed_frames():
    run = run_of(
        boxes=[HERE, HERE, HALF, AWAY, AWAY, AWAY],
        truth=[HERE] * 6,
        claimed=[1, 1, 1, 1, 1, 0],
        scores=[np.nan, 1.0, 0.9, 0.95, 0.2, 0.2],
    )
    bins = reliability([run])
    np.testing.assert_allclose(bins, [[0.2, 0.95], [0, 2 / 3], [1, 3]])
    assert bins.error == pytest.approx((0.2 + 3 * (0.95 - 2 / 3)) / 4)
    assert reliability([run_of([HERE] * 2, [HERE] * 2)]) is None


def test_a_failure_must_last_and_no_box_for_an_absent_target_is_not_one():
    slip_then_loss = [HERE, AWAY, AWAY, HERE, *[AWAY] * 5]
    assert first_failure(run_of(slip_then_loss, [HERE] * 9)) == 4
    assert first_failure(run_of([HERE] * 7, [HERE] * 7, claimed=[1, 1, *[0] * 5])) == 2
    assert first_failure(run_of([HERE] * 7, [HERE, *[NOWHERE] * 6])) == 1
    assert first_failure(run_of([HERE] * 7, [HERE, *[NOWHERE] * 6], claimed=[1, *[0] * 6])) is None


def test_auc_and_precision_agree_with_the_got10k_toolkit(tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    experiments = pytest.importorskip("got10k.experiments")
    # Two clips of UAV123, with their real lengths: that experiment reads only files, and allows absence.
    lengths = {"uav2": 133, "uav6": 109}
    for name in "data_seq", "ReadMe.txt", "configSeqs.m":
        (tmp_path / name).touch()
    random, runs = np.random.default_rng(0), []
    for name, count in lengths.items():
        truth = random.uniform(20, 60, (count, 4)).round(2)
        boxes = np.abs(truth + random.normal(0, 12, truth.shape)).round(2)
        boxes[0], truth[30:45] = truth[0], np.nan
        labelled.write_truth(tmp_path / f"anno/UAV123/{name}.txt", truth)
        labelled.write_truth(tmp_path / f"results/UAV123/ours/{name}.txt", boxes)
        runs.append(run_of(boxes, truth))
    experiment = experiments.ExperimentUAV123(
        str(tmp_path), result_dir=str(tmp_path / "results"), report_dir=str(tmp_path / "reports")
    )
    monkeypatch.setattr(experiment, "plot_curves", lambda names: None)
    theirs = experiment.report(["ours"])["ours"]["overall"]
    ours = summarise(runs)
    assert 0.2 < ours.auc < 0.8
    assert (ours.auc, ours.p20) == pytest.approx(
        (theirs["success_score"], theirs["precision_score"]), abs=1e-12
    )
    np.testing.assert_allclose(np.mean([run.success for run in runs], axis=0), theirs["success_curve"])
    np.testing.assert_allclose(np.mean([run.precision for run in runs], axis=0), theirs["precision_curve"])
