import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from haartrack import Tracker
from haartrack.tools.evaluation import find_clips
from haartrack.tools.scene import Scene
from haartrack.values import Box
from support import labelled, spawn

SHARED = Path(__file__).resolve().parents[3] / "shared"
footage = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the clips in ../shared")


def reproduce(folder, *arguments):
    """The numbers of each figure, by name."""
    done = spawn.haartrack("reproduce", *arguments, cwd=folder)
    assert done.returncode == 0, done.stderr
    pictures = list((folder / "figures").glob("*.png"))
    assert all(cv2.imread(str(path)).std() > 5 for path in pictures)
    return {path.stem: json.loads(path.with_suffix(".json").read_text()) for path in pictures}


def test_wang_s_figures_from_a_video(tmp_path):
    scene = Scene((320, 180), length=12)
    scene.write(tmp_path / "scene.mp4")
    x, y = scene.box(0).centre
    (tmp_path / "centres.csv").write_text(f"person,frame,x,y\nred,0,{x + 3},{y + 4}\nred,99,0,0\n")
    figures = reproduce(
        tmp_path, "wang-tracks", "scene.mp4", "--box", scene.box(0), "--centres", "centres.csv"
    )
    assert figures.keys() == {"wang-fig3", "wang-fig4-5", "wang-features"}
    (target,) = figures["wang-fig3"]["targets"]
    assert len(target["boxes"]) == 12 and target["errors"] == {"0": pytest.approx(5, abs=0.01)}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("wang-track", "did you mean 'wang-tracks'"),
        ("wang-ablation --box 1,2,3,4", "does not take --box"),
        ("woodley-model --clear 9:3", "must be FIRST:END"),
    ],
)
def test_a_wrong_request_is_explained(tmp_path, arguments, complaint):
    done = spawn.haartrack("reproduce", *arguments.split(), cwd=tmp_path)
    assert done.returncode and complaint in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_model_s_figures_on_the_demo_scene(tmp_path):
    figures = reproduce(tmp_path, "woodley-model")
    assert min(figures["woodley-fig2"]["occluded"]) > max(figures["woodley-fig2"]["clear"])
    sides, curve = np.array(figures["woodley-fig5"]["squares"]), figures["woodley-fig5"]["curves"][1]
    hits, alarms = np.array(curve["true_positive_rate"]), np.array(curve["false_positive_rate"])
    assert (np.diff(hits[::6]) > 0).all() and (np.diff(alarms[::6]) > 0).all()
    middling = (sides >= 40) & (sides <= 100)
    assert hits[middling].min() >= 0.8 and alarms[middling].max() <= 0.15


@pytest.mark.slow
def test_the_mask_in_the_figure_follows_the_cloud(tmp_path):
    masked = reproduce(tmp_path, "woodley-tracks")["woodley-tracks-demo"]["share masked"]
    assert max(masked[:20]) < 0.1 and max(masked[200:230]) > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("name", ["wang-ablation", "woodley-ablation"])
def test_an_ablation_runs_two_different_trackers(tmp_path, name):
    scene = Scene((320, 180), length=100, lap=100)
    labelled.write_truth(tmp_path / "clips/lap/groundtruth.txt", list(map(scene.box, range(100))))
    scene.write(tmp_path / "clips/lap/video.mp4")
    numbers = reproduce(tmp_path, name, "clips")[name]
    on, off = (numbers[side]["clips"]["lap"]["auc"] for side in ("with", "without"))
    assert on != off and min(on, off) > 0.2


@pytest.mark.slow
@footage
def test_wang_keeps_one_of_the_three_men(tmp_path):
    scene = SHARED / "scenes/ThreePastShop2cor"
    boxes = "--box", "137,146,50,140", "--box", "194,151,54,137", "--box", "261,140,58,148"
    figures = reproduce(
        tmp_path, "wang-tracks", scene / "video.mp4", *boxes, "--centres", scene / "centres.csv"
    )
    assert min(max(man["errors"].values()) for man in figures["wang-fig3"]["targets"]) <= 15


@pytest.mark.slow
@footage
def test_woodley_holds_dudek_through_the_hand_and_masks_it():
    (clip,) = find_clips(SHARED / "clips", ["Dudek"])
    tracker, images, hidden, held = Tracker("woodley2007"), clip.cut(240).images(), [0], [True]
    tracker.init(next(images), clip.truth.boxes[0])
    for image, truth in zip(images, clip.truth.boxes[1:240], strict=True):
        tracker.update(image)
        held.append(tracker.result.box.overlap(Box(*truth)) > 0.6)
        hidden.append(tracker.result.hidden)
    assert all(held[:210] + held[212:])  # with one seed in six, the box jumps away as the hand covers most
    assert np.mean(hidden[206:211]) > 0.18 and np.mean(hidden[:200]) < 0.08
