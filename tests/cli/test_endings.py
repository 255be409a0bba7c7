"""Runs that are cut short keep what they had done."""

import fcntl
import os
import pty
import resource
import signal
import termios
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


def cvat_boxes(path):
    return len(ElementTree.parse(path).find("track"))


def whole_rows(path):
    table = rows(path)
    assert [row["frame"] for row in table] == [str(index) for index in range(len(table))]
    assert path.read_text().endswith("tracked,0.0,\n")
    return len(table)


@pytest.mark.parametrize(
    ("number", "code"),
    [
        (signal.SIGINT, 130),
        pytest.param(signal.SIGTERM, 143, marks=pytest.mark.slow),
        pytest.param(signal.SIGHUP, 129, marks=pytest.mark.slow),
    ],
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
    assert len(frame_times(tmp_path / "a.mp4")) == cvat_boxes(tmp_path / "a.xml") == done


@pytest.mark.slow
@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_second_signal_does_not_wait_for_a_stuck_stage(runner, number, code, tmp_path):
    with started("run", *with_stage(tmp_path, fault("Hangs")), *OUTPUTS, *runner, cwd=tmp_path) as run:
        wait_for_rows(tmp_path / "a.csv", 5)
        os.killpg(run.pid, number)
        assert run.stderr.readline().startswith("Stopping")
        os.killpg(run.pid, number)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == code
    assert whole_rows(tmp_path / "a.csv") >= 5
    assert frame_times(tmp_path / "a.mp4")


@pytest.mark.parametrize("name", ["a.mp4", pytest.param("a.mkv", marks=pytest.mark.slow)])
def test_sigkill_leaves_whole_rows_and_a_video_that_plays(runner, name, tmp_path):
    with started("run", *ENDLESS, "--out", "a.csv", "--record", name, *runner, cwd=tmp_path) as run:
        wait_for_rows(tmp_path / "a.csv", 60)
        for process in [
            *psutil.Process(run.pid).children(recursive=True)[1:],
            run,
        ]:  # the supervisor tidies up
            with suppress(psutil.NoSuchProcess):
                process.kill()
    assert whole_rows(tmp_path / "a.csv") - len(frame_times(tmp_path / name)) <= 25  # one second


def test_a_stage_that_raises_is_named(runner, tmp_path):
    result = finished("run", *with_stage(tmp_path, fault("Raises")), *OUTPUTS, *runner, cwd=tmp_path)
    assert_one_line(result, "stage 'faulty' failed: ZeroDivisionError: first line second line", code=1)
    assert whole_rows(tmp_path / "a.csv") >= 5
    assert len(frame_times(tmp_path / "a.mp4")) >= 5


@pytest.mark.parametrize(
    ("option", "name", "read"),
    [("--out", "a.csv", whole_rows), ("--out", "a.xml", cvat_boxes), ("--record", "a.mp4", frame_times)],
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


@pytest.mark.slow
def test_one_sigterm_ends_a_run_whose_reader_has_stalled(runner, tmp_path):
    with started("run", *ENDLESS, "--out", "-", "--record", "a.mp4", *runner, cwd=tmp_path) as run:
        assert "warning: stage 'out' has been stuck on one frame for 5 s" in run.stderr.readline()
        run.terminate()
        assert "error: stage 'out' was stuck, so the run ended without it" in run.stderr.read()
    assert run.returncode == 143
    assert len(frame_times(tmp_path / "a.mp4")) > 100


@pytest.mark.slow
def test_closing_the_terminal_ends_the_run_in_good_order(runner, tmp_path):
    def take_terminal():
        fcntl.ioctl(2, termios.TIOCSCTTY, 0)

    screen, terminal = pty.openpty()
    outputs = ["--out", "a.xml", "--record", "a.mp4"]
    with started(
        "run", *ENDLESS, *outputs, *runner, cwd=tmp_path, stderr=terminal, preexec_fn=take_terminal
    ) as run:
        os.close(terminal)
        while b"frames" not in os.read(screen, 4096):  # the progress bar
            pass
        os.close(screen)
    assert run.returncode == 129
    assert cvat_boxes(tmp_path / "a.xml") == len(frame_times(tmp_path / "a.mp4"))


def test_a_second_run_cannot_take_the_first_ones_output(runner, tmp_path):
    (tmp_path / "b.mp4").write_text("earlier")
    with started("run", *ENDLESS, *OUTPUTS, *runner, cwd=tmp_path) as run:
        wait_for_rows(tmp_path / "a.csv", 5)
        second = finished("run", *ENDLESS, "--out", "a.csv", "--record", "b.mp4", *runner, cwd=tmp_path)
        run.terminate()
    assert_one_line(second, "cannot write a.csv: another run is writing it")
    assert whole_rows(tmp_path / "a.csv") == len(frame_times(tmp_path / "a.mp4"))
    assert (tmp_path / "b.mp4").read_text() == "earlier"
