import json

import cv2
import numpy as np
import pytest

from haartrack.errors import InputError, StageError
from haartrack.tools.evaluation import Clip, TrackerFactory, Truth, choose, evaluate, follow, summarise
from support import labelled, spawn, toys

TOY = str(toys.GRAPH)
SQUARE = Clip("square", labelled.images(), Truth.of(labelled.boxes()))


class Scripted:
    """Answers with the true box, but for the frames on which it is told to do otherwise."""

    def __init__(self, **script):
        self.script, self.index = script, 0

    def init(self, image, box):
        assert box == (20, 30, 12, 12)

    def update(self, image):
        self.index += 1
        if self.index in self.script.get("raises", ()):
            raise StageError("broken")
        return self.index not in self.script.get("lost", ()), toys.square_at(self.index).rounded()


def test_a_lost_frame_keeps_the_last_box_and_an_error_counts_as_lost(caplog):
    factory = TrackerFactory("scripted", lambda _: Scripted(lost=[2, 3], raises=[5]), scored=False)
    *_, (results,) = evaluate([factory], [SQUARE.cut(7)])
    (run,) = results.runs
    assert run.claimed.tolist() == [True, True, False, False, True, False, True]
    assert run.boxes[:, 0].tolist() == [20, 21, 21, 21, 24, 24, 26]
    assert "scripted failed on square, and counts as lost there: broken" in caplog.text


def test_seeds_and_settings_reach_the_pipeline():
    *_, (few, many) = evaluate([choose(TOY, {"particles.count": 2}), choose(TOY)], [SQUARE], seeds=[0, 1, 0])
    first, second, again = (run.boxes for run in few.runs)
    assert (first == again).all() and (first != second).any()
    assert summarise(few.runs).auc < 0.8 < summarise(many.runs).auc


def test_an_opencv_tracker_runs_once_whatever_the_seeds():
    *_, (results,) = evaluate([choose("mil")], [SQUARE.cut(4)], seeds=[0, 1])
    (run,) = results.runs
    assert run.figures.p20 == 1 and np.isnan(run.scores).all()


def test_a_tracker_that_cannot_be_made_is_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="did you mean 'csrt'"):
        choose("csrtt")
    with pytest.raises(InputError, match="needs --models"):
        choose("nano")
    (tmp_path / "vittrack.onnx").write_text("not a model")
    with pytest.raises(InputError, match="cannot load the models"):
        choose("vit", models=tmp_path)


def test_a_video_shorter_than_its_truth_is_scored_on_the_frames_it_has(tmp_path):
    clip = Clip("short", labelled.write_video(tmp_path / "video.mp4", count=6), SQUARE.truth)
    assert len(follow(choose(TOY), clip).truth) == 6


def test_the_command_prints_a_table_and_writes_figures_plots_and_failures(tmp_path):
    wrong = labelled.boxes()
    wrong[8:, 1] += 25
    for name, truth in {"good": labelled.boxes(), "bad": wrong, "unasked": wrong}.items():
        labelled.write_video(tmp_path / name / "video.mp4")
        labelled.write_truth(tmp_path / name / "groundtruth.txt", truth)
    arguments = [tmp_path, "--tracker", "toy.toml", "--only", "good,bad", "--frames", "16", "--each"]
    arguments += ["--seed", "1", "--seed", "2", "--set", "particles.count=300", "--out", tmp_path / "out"]
    (tmp_path / "toy.toml").write_text(f"extends = {json.dumps(TOY)}")
    done = spawn.haartrack("eval", *arguments, cwd=tmp_path)
    assert done.returncode == 0, done.stderr

    headings, _, *rows = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in done.stdout.splitlines()
    ]
    false_lock = {row[0]: float(row[headings.index("false_lock")]) for row in rows}
    assert false_lock == {"bad": 0.5, "good": 0, "all 2": 0.25}
    document = json.loads((tmp_path / "out/results.json").read_text())
    assert (document["seeds"], document["settings"]) == ([1, 2], {"particles.count": "300"})
    clips = document["trackers"]["toy.toml"]["clips"]
    assert (clips["bad"]["first_failures"], clips["good"]["first_failures"]) == ([8, 8], [None, None])
    for plot in "success", "precision", "reliability":
        assert cv2.imread(str(tmp_path / f"out/{plot}.png")).std() > 10
    assert cv2.imread(str(tmp_path / "out/failures-toy-toml.png")).shape == (244, 1200, 3)  # one row
