"""The commands that the README gives, on the pipeline that ships."""

from pathlib import Path

import numpy as np
import pytest

from haartrack.tools.scene import Scene
from haartrack.values import Box
from support.runs import finished, frame_times, rows

DAVID = Path(__file__).parents[3] / "shared/clips/David"


def overlap(row, truth):
    return Box(*(float(row[side]) for side in "xywh")).overlap(truth) if row["state"] != "lost" else 0.0


def test_the_demo_follows_the_balloon_past_its_look_alike_and_the_cloud_and_says_where_the_files_are(
    tmp_path,
):
    result = finished("demo", cwd=tmp_path)
    assert result.returncode == 0
    tracks, video = (tmp_path / line.removeprefix("Wrote ") for line in result.stderr.splitlines()[-2:])
    scene, table = Scene(), rows(tracks)
    assert len(table) == len(frame_times(video)) == len(scene)
    assert min(overlap(table[index], scene.box(index)) for index in [*range(200), *range(256, 300)]) > 0.5
    assert {row["state"] for row in table[216:234]} == {"lost"}
    assert f"{sum(row['state'] == 'lost' for row in table)} with a target lost" in result.stderr


@pytest.mark.slow
def test_both_runners_and_any_worker_count_write_the_same_files(tmp_path):
    scene = Scene((480, 270), 120, lap=120)
    boxes = ["--box", scene.box(0), "--box", scene.lookalike(0)]
    words = [
        "run",
        scene.write(tmp_path / "scene.mp4"),
        *boxes,
        "--out",
        "a.csv",
        "--record",
        "a.mp4",
        "--draw",
    ]
    files = set()
    for runner in ["--in-process"], [], ["--workers", 2], ["--workers", 5]:
        assert finished(*words, *runner, cwd=tmp_path).returncode == 0
        files.add(((tmp_path / "a.csv").read_bytes(), (tmp_path / "a.mp4").read_bytes()))
    assert len(files) == 1


@pytest.mark.slow
@pytest.mark.skipif(not DAVID.exists(), reason="needs ../shared/clips")
def test_the_box_stays_on_a_real_face(tmp_path):
    words = ["--box", "128,79,64,78", "--out", "tracks.csv", "--record", "out.mp4"]
    assert finished("run", DAVID / "video.mp4", *words, cwd=tmp_path).returncode == 0
    truths = np.loadtxt(DAVID / "groundtruth.txt", delimiter=",")
    table = rows(tmp_path / "tracks.csv")
    assert np.mean([overlap(row, Box(*truth)) for row, truth in zip(table, truths, strict=True)]) > 0.5
    assert frame_times(tmp_path / "out.mp4") == pytest.approx(frame_times(DAVID / "video.mp4"))
