"""Floors under the accuracy on real footage, a little below the figures in docs/accuracy.md."""

import csv
import math
from pathlib import Path

import cv2
import pytest

from haartrack import MultiTracker
from haartrack.tools.evaluation import choose, evaluate, find_clips, summarise

SHARED = Path(__file__).parents[3] / "shared"
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not SHARED.exists(), reason="needs ../shared")]


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_three_men_who_change_places_keep_their_ids(seed):
    scene = SHARED / "scenes/ThreePastShop2cor"
    men = {"left": (137, 146, 50, 140), "middle": (194, 151, 54, 137), "right": (261, 140, 58, 148)}
    video, tracker, steps = cv2.VideoCapture(str(scene / "video.mp4")), MultiTracker(seed=seed), []
    while (read := video.read())[0]:
        steps.append(tracker.update(read[1], add=() if steps else men.values()))
    labels = list(csv.DictReader((scene / "centres.csv").read_text().splitlines()))
    assert len(labels) == 27
    for label in labels:
        box = steps[int(label["frame"])][list(men).index(label["person"])].box
        assert math.dist(box.centre, (float(label["x"]), float(label["y"]))) <= 15


def test_accuracy_on_the_tuning_clips_has_not_fallen():
    *_, (results,) = evaluate([choose("default")], find_clips(SHARED / "clips"))
    figures = summarise(results.runs)
    assert figures.auc > 0.63
    assert figures.false_lock < 0.03
