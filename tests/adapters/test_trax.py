"""The VOT toolkit starts the tracker and drives it. Its library does; its command line looks for updates."""

import shlex
from pathlib import Path

import cv2
import numpy as np
import pytest

from haartrack import Box
from support import labelled, spawn, toys

pytest.importorskip("vot")

from vot.dataset import load_sequence
from vot.experiment.multirun import UnsupervisedExperiment
from vot.region import Rectangle
from vot.tracker import ObjectStatus, Registry, TrackerException
from vot.workspace import LocalStorage

GRAPH = Path(__file__).with_name("doubtful.toml")


@pytest.fixture
def tracker(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", spawn.ENVIRONMENT["PYTHONPATH"])
    command = shlex.join([*spawn.COMMAND, "trax", "--pipeline", str(GRAPH)])
    (tmp_path / "trackers.ini").write_text(f"[haartrack]\nprotocol = trax\ncommand = {command}\n")
    return Registry([str(tmp_path)])["haartrack"]


@pytest.fixture
def sequence(tmp_path):
    """The square vanishes in the last of eight frames."""
    pictures = labelled.write_pictures(tmp_path / "square", "{:08d}.jpg", count=8)
    cv2.imwrite(str(pictures[-1]), np.zeros((72, 96, 3), np.uint8))
    labelled.write_truth(tmp_path / "square/groundtruth.txt", labelled.boxes(8))
    return load_sequence(str(tmp_path / "square"))


def overlap(region, index):
    return Box(region.x, region.y, region.width, region.height).overlap(toys.square_at(index))


def square(index):
    return ObjectStatus(Rectangle(*toys.square_at(index)), {})


def test_an_experiment_stores_boxes_confidences_and_the_loss(tmp_path, tracker, sequence):
    experiment = UnsupervisedExperiment("baseline", LocalStorage(str(tmp_path / "workspace")))
    experiment.execute(tracker, sequence)
    (trajectory,) = experiment.gather(tracker, sequence)
    for index in range(1, 7):
        assert overlap(trajectory.region(index), index) > 0.7
        assert float(trajectory.properties(index)["confidence"]) > 0.7
    assert trajectory.region(7).is_empty() and float(trajectory.properties(7)["confidence"]) < 0.2


def test_one_process_starts_again_takes_several_objects_and_explains_a_bad_box(tracker, sequence):
    with tracker.runtime() as runtime:
        runtime.initialize(sequence.frame(0), [square(0), square(0)])
        found, _ = runtime.update(sequence.frame(1), [square(1)])
        assert [overlap(status.region, 1) > 0.7 for status in found] == [True] * 3
        runtime.initialize(sequence.frame(5), [square(5)])
        (status,), _ = runtime.update(sequence.frame(6), [])
        assert overlap(status.region, 6) > 0.7
        with pytest.raises(TrackerException) as raised:
            runtime.initialize(sequence.frame(0), [ObjectStatus(Rectangle(500, 0, 9, 9), {})])
        assert "lies outside the 96x72 frame" in f"{raised.value} {raised.value.log}"
