from pathlib import Path

import cv2
import numpy as np
import pytest

from haartrack import Tracker
from haartrack.tools.scene import Scene
from support import labelled

experiments = pytest.importorskip("got10k.experiments")

from PIL import Image  # noqa: E402

from haartrack.tools.adapters.got10k import Got10kTracker  # noqa: E402

GRAPH = Path(__file__).with_name("doubtful.toml")


def test_an_experiment_runs_one_instance_over_every_sequence(tmp_path, monkeypatch):
    for name in "colour", "grey":  # DTB70's experiment reads only files; OTB's would download its own
        pictures = labelled.write_pictures(tmp_path / "data" / name / "img", "{:05d}.jpg")
        labelled.write_truth(tmp_path / "data" / name / "groundtruth_rect.txt", labelled.boxes())
    for picture in pictures:
        Image.open(picture).convert("L").save(picture)
    experiment = experiments.ExperimentDTB70(
        *(str(tmp_path / name) for name in ("data", "results", "reports"))
    )
    monkeypatch.setattr(experiment, "plot_curves", lambda names: None)
    tracker = Got10kTracker(GRAPH)
    experiment.run(tracker)
    scores = experiment.report([tracker.name])["haartrack-doubtful"]["seq_wise"]
    assert scores["colour"]["success_score"] > 0.75 and scores["grey"]["success_score"] > 0.75


def test_a_lost_target_keeps_its_last_box(tmp_path):
    pictures = labelled.write_pictures(tmp_path, count=5)
    cv2.imwrite(str(pictures[-1]), np.zeros((72, 96), np.uint8))
    boxes, _ = Got10kTracker(GRAPH).track(pictures, labelled.boxes()[0])
    assert (boxes[4] == boxes[3]).all() and (boxes[3] != boxes[2]).any()


def test_the_toolkit_s_rgb_gives_the_same_boxes_as_bgr(tmp_path):
    scene = Scene((160, 90), length=8)
    pictures = [tmp_path / f"{index}.png" for index in range(len(scene))]
    direct, expected = Tracker(GRAPH), []
    for picture, image in zip(pictures, scene, strict=True):
        cv2.imwrite(str(picture), image)
        direct.update(image) if expected else direct.init(image, scene.box(0))
        expected.append(direct.result.box)
    boxes, _ = Got10kTracker(GRAPH).track(pictures, scene.box(0))
    np.testing.assert_array_equal(boxes[1:], expected[1:])


def test_each_configuration_has_a_name_of_its_own():
    assert (
        Got10kTracker(GRAPH, 2, {"particles.count": 9}).name == "haartrack-doubtful-particles.count=9-seed=2"
    )


@pytest.mark.parametrize("box", [(0, 0, 0, 0), (500, 0, 9, 9), (5, 5, 1, 9), (np.nan,) * 4])
def test_a_box_that_cannot_be_followed_costs_only_its_own_sequence(tmp_path, box):
    pictures, tracker = labelled.write_pictures(tmp_path, count=4), Got10kTracker(GRAPH)
    before, _ = tracker.track(pictures, labelled.boxes()[0])
    boxes, _ = tracker.track(pictures, np.array(box))
    np.testing.assert_array_equal(boxes[1:], [np.nan_to_num(box)] * 3)
    np.testing.assert_array_equal(tracker.track(pictures, labelled.boxes()[0])[0], before)
