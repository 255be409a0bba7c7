"""Runs that are cut short keep what they had done."""

import os
import resource
import signal
from contextlib import suppress
from xml.etree import ElementTree

import psutil
import pytest

from support import toys
from support.runs import (
    ENDLESS,
    assert_one_line,
    each_runner,
    fault,
    finished,
    frame_times,
    rows,
    started,
    wait_for_rows,
)

OUTPUTS = ["--out", "a.csv", "--record", "a.mp4"]
pytestmark = each_runner


def with_stage(folder, text):
    (folder / "more.toml").write_text(f"extends = '{toys.GRAPH}'\n{text}")
    return ["--pipeline", "more.toml", "--set", "source.frames=100000000"]


def whole_rows(path):
    table = rows(path)
    assert [row["frame"] for row in table] == [str(index) for index in range(len(table))]
    assert path.read_text().endswith("tracked,0.0,\n")
    return len(table)


@pytest.mark.parametrize(
    ("number", "code"), [(signal.SIGINT, 130), pytest.param(signal.SIGTERM, 143, marks=pytest.mark.slow)]
)
def test_ctrl_c_leaves_the_same_frames_in_every_output(runner, number, code, tmp_path):
    cvat = """[stages.cvat]
        class = "haartrack.stages.sinks.table.TableSink"
        inputs = { frame = "source.frame", tracks = "results" }
        params.path = 'a.xml'"""
    with started("run", *with_stage(tmp_path, cvat), *OUTPUTS, *runner, cwd=tmp_path) as run:
        wait_for_rows(tmp_path / "a.csv", 20)
        os.killpg(run.pid, number)
        said = run.stderr.read()
    done = whole_rows(tmp_path / "a.csv")
    assert run.returncode == code
    assert said.splitlines()[1].startswith(f"Interrupted after {done} frames")
    assert (
        len(frame_times(tmp_path / "a.mp4"))
        == len(ElementTree.parse(tmp_path / "a.xml").find("track"))
        == done
    )


@pytest.mark.slow
def test_a_second_ctrl_c_does_not_wait_for_a_stuck_stage(runner, tmp_path):
    with started("run", *with_stage(tmp_path, fault("Hangs")), *OUTPUTS, *runner, cwd=tmp_path) as run:
        wait_for_rows(tmp_path / "a.csv", 5)
        os.killpg(run.pid, signal.SIGINT)
        assert run.stderr.readline().startswith("Stopping")
        os.killpg(run.pid, signal.SIGINT)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == 130
    assert whole_rows(tmp_path / "a.csv") >= 5
    assert frame_times(tmp_path / "a.mp4")


@pytest.mark.parametrize("name", ["a.mp4", pytest.param("a.mkv", marks=pytest.mark.slow)])
def test_sigkill_leaves_whole_rows_and_a_video_that_plays(runner, name, tmp_path):
    with started("run", *ENDLESS, "--out", "a.csv", "--record", name, *runner, cwd=tmp_path) as run:
        wait_for_rows(tmp_path / "a.csv", 60)
        for process in [*psutil.Process(run.pid).children(recursive=True)[1:], run]:  # the keeper tidies up
            with suppress(psutil.NoSuchProcess):
                process.kill()
    assert whole_rows(tmp_path / "a.csv") - len(frame_times(tmp_path / name)) <= 25  # one second


def test_a_stage_that_raises_is_named(runner, tmp_path):
    result = finished("run", *with_stage(tmp_path, fault("Raises")), *OUTPUTS, *runner, cwd=tmp_path)
    assert_one_line(result, "stage 'faulty' failed: ZeroDivisionError: first line second line", code=1)
    assert whole_rows(tmp_path / "a.csv") >= 5
    assert len(frame_times(tmp_path / "a.mp4")) >= 5


@pytest.mark.parametrize(
    ("option", "name", "read"), [("--out", "a.csv", whole_rows), ("--record", "a.mp4", frame_times)]
)
@pytest.mark.slow
def test_running_out_of_room_is_explained_and_spoils_nothing(runner, option, name, read, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    environment = {"PYTHONDONTWRITEBYTECODE": "1"}
    result = finished(
        "run", *ENDLESS, option, name, *runner, cwd=tmp_path, preexec_fn=limit_files, environment=environment
    )
    assert_one_line(result, f"cannot write {name}: File too large", code=1)
    assert read(tmp_path / name)
