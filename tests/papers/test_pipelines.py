"""Both papers' pipelines meet the contract of any pipeline."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haartrack import MultiTracker, Tracker
from haartrack.tools.scene import Scene
from support import spawn

pytestmark = pytest.mark.parametrize("pipeline", ["wang2005", "woodley2007"])

SCENE = Scene((320, 180), length=40)
IMAGES = list(SCENE)


def test_it_follows_the_balloon_and_a_pickled_copy_goes_on_alike(pipeline):
    tracker = Tracker(pipeline)
    tracker.init(IMAGES[0], SCENE.box(0))
    for index in range(1, len(SCENE)):
        copy = pickle.loads(pickle.dumps(tracker))
        assert tracker.update(IMAGES[index]) == copy.update(IMAGES[index])
        assert tracker.result.box == copy.result.box and tracker.result.box.overlap(SCENE.box(index)) > 0.6


def test_targets_come_and_go_without_affecting_one_another(pipeline):
    alone, many = MultiTracker(pipeline), MultiTracker(pipeline)
    changes = {
        2: {"add": [SCENE.lookalike(2)]},
        9: {"correct": {1: SCENE.box(9)}},
        12: {"remove": [1], "correct": {1: SCENE.lookalike(12)}},
        15: {"remove": [1]},
    }
    for index, image in enumerate(IMAGES[:17]):
        first = {} if index else {"add": [SCENE.box(0)]}
        tracks = many.update(image, **first, **changes.get(index, {}))
        assert tracks[0].box == alone.update(image, **first)[0].box
        assert len(tracks) == (2 if 2 <= index < 15 else 1)
        if 1 in tracks:
            assert (
                tracks[1].box.overlap(SCENE.box(index) if 9 <= index < 12 else SCENE.lookalike(index)) > 0.6
            )


@settings(max_examples=15)
@given(
    corner=st.tuples(st.floats(0, 317), st.floats(0, 177)),
    size=st.tuples(st.floats(2.5, 400), st.floats(2.5, 400)),
    count=st.sampled_from([1, 2, 7, 500]),
    level=st.sampled_from([None, 0, 255]),
)
def test_any_box_count_and_blank_picture_gives_a_valid_track(pipeline, corner, size, count, level):
    images = IMAGES[::5] if level is None else [np.full_like(IMAGES[0], level)] * 7
    tracker = Tracker(pipeline, settings={"particles.count": count})
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        tracker.init(images[0], (*corner, *size))
        for image in images[1:]:
            found, _ = tracker.update(image)
            assert 0 <= tracker.result.score <= 1
            assert not found or (np.isfinite(tracker.result.box).all() and tracker.result.box.area > 0)


@pytest.mark.slow
def test_processes_with_workers_give_the_rows_of_direct_calls(pipeline, tmp_path):
    Scene((320, 180), length=12).write(tmp_path / "scene.mp4")
    run = "run", "scene.mp4", "--pipeline", pipeline, "--box", SCENE.box(0), "--box", SCENE.lookalike(0)
    for way in (("--out", "direct.csv", "--in-process"), ("--out", "processes.csv", "--workers", 2)):
        done = spawn.haartrack(*run, *way, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    rows = (tmp_path / "direct.csv").read_text()
    assert rows.count("\n") == 25 and rows == (tmp_path / "processes.csv").read_text()


@pytest.mark.slow
def test_a_million_particles(pipeline):
    tracker = Tracker(pipeline, settings={"particles.count": 1_000_000})
    tracker.init(IMAGES[0], SCENE.box(0))
    tracker.update(IMAGES[3])
    assert tracker.result.box.overlap(SCENE.box(3)) > 0.8
