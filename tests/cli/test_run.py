"""Runs that go well."""

import json
import os
import pty
import re
from contextlib import suppress

import pytest

from haartrack.stages.sinks.drawing import STATE_COLOURS
from haartrack.values import State
from support import toys
from support.runs import (
    ENDLESS,
    each_runner,
    finished,
    frame_times,
    rows,
    started,
    wait_for_rows,
    write_graph,
)
from support.screens import virtual_screen, wait_for

CLIP = ["run", "clip.mp4", "--pipeline", "toy.toml"]
BOXES = ["--box", "30,60,30,38", "--box", "[242, 100, 28, 36]"]


def test_both_runners_and_any_worker_count_write_the_same_files(folder):
    files = set()
    for runner in ["--in-process"], [], ["--workers", 3]:
        result = finished(*CLIP, *BOXES, "--out", "a.csv", "--record", "a.mp4", "--draw", *runner, cwd=folder)
        summary = r"Tracked 30 frames at [\d.]+ fps, 0 with a target lost.\nWrote a.csv\nWrote a.mp4\n"
        assert re.fullmatch(summary, result.stderr)
        assert (result.returncode, result.stdout) == (0, "")
        files.add(((folder / "a.csv").read_bytes(), (folder / "a.mp4").read_bytes()))
    assert len(files) == 1
    table = rows(folder / "a.csv")
    assert [(row["frame"], row["id"]) for row in table] == [(str(n), id) for n in range(30) for id in "01"]
    assert float(table[0]["x"]) < 40 < 230 < float(table[1]["x"])
    assert frame_times(folder / "a.mp4") == frame_times(folder / "clip.mp4")

    finished(*CLIP, *BOXES, "--out", "b.csv", "--seed", 1, "--in-process", cwd=folder)
    assert rows(folder / "b.csv") != table


def test_a_graph_file_alone_names_the_source_the_boxes_and_the_sinks(folder):
    write_graph(
        folder / "whole.toml",
        """params = { path = "clip.mp4", boxes = [[30, 60, 30, 38]] }
        [stages.keep]
        class = "haartrack.stages.sinks.table.TableSink"
        inputs = { frame = "source.frame", tracks = "results" }
        params = { path = "kept.txt", format = "mot" }""",
    )
    (folder / "elsewhere").mkdir()
    assert finished("run", "--pipeline", "../whole.toml", cwd=folder / "elsewhere").returncode == 0
    assert (folder / "kept.txt").read_text().splitlines()[-1].startswith("30,1,")


def test_a_span_with_keyframes_goes_to_standard_output(folder):
    (folder / "boxes.csv").write_text("frame,id,x,y,w,h,label\n12,4,30,60,30,38,ballon à air\n")
    result = finished(*CLIP, "--boxes", "boxes.csv", "--start", 10, "--end", "0.6s", "--out", "-", cwd=folder)
    records = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(it["frame"], it["id"], it["label"]) for it in records] == [
        (frame, 4, "ballon à air") for frame in (12, 13, 14)
    ]


@each_runner
def test_a_reader_that_stops_early_ends_the_run(runner, folder):
    with started("run", *ENDLESS, "--out", "-", *runner, cwd=folder) as run:
        assert json.loads(run.stdout.readline())["frame"] == 0
        run.stdout.close()
        assert run.stderr.read().startswith("Tracked ")
    assert run.returncode == 0


@pytest.mark.parametrize(("runner", "columns"), [([], 3), (["--in-process"], 1)])
def test_the_profile_has_a_line_for_each_stage(runner, columns, folder):
    result = finished("run", "--pipeline", toys.GRAPH, "--profile", *runner, cwd=folder)
    assert "add --out" in result.stderr
    for stage in "source", "particles", "integral", "scoring", "best":
        times = re.search(f"^{stage} (.*)", result.stderr, re.MULTILINE)[1].split()
        assert len(times) == columns
        assert float(times[0]) > 0


def test_a_terminal_gets_a_progress_bar(folder):
    ours, theirs = pty.openpty()
    with started(*CLIP, *BOXES, cwd=folder, stderr=theirs, environment={"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # Linux's way to say that the other end has closed
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert re.search(r"━.* 1 of 30 frames.*Tracked 30 frames", shown.decode(), re.DOTALL)


@each_runner
@pytest.mark.slow
def test_the_viewers_keys_pause_step_and_quit(runner, folder):
    def count():
        return len(rows(folder / "a.csv"))

    def settled():
        """The count of rows, once a burst of keys that do nothing has gone by without changing it."""
        before = count()
        screen.xdotool("key", "--delay", 100, *"xxxxxx")
        return count() == before and before

    with (
        virtual_screen(folder) as screen,
        started(
            "run",
            *ENDLESS,
            "--view",
            "--out",
            "a.csv",
            *runner,
            cwd=folder,
            environment={"DISPLAY": screen.display},
        ) as run,
    ):
        screen.window("space: pause")
        wait_for_rows(folder / "a.csv", 1)
        screen.xdotool("key", "space")
        paused = wait_for(settled)
        screen.xdotool("key", "n")
        wait_for(lambda: count() > paused)
        screen.xdotool("key", "q")
        run.wait(120)
    assert run.returncode == 0
    assert count() - paused <= 5  # the step, and any frames that were still on their way


def test_without_a_box_the_user_drags_one(folder):
    with (
        virtual_screen(folder) as screen,
        started(*CLIP, "--out", "a.csv", cwd=folder, environment={"DISPLAY": screen.display}) as run,
    ):
        screen.window("drag a box")
        wait_for(lambda: screen.picture()[355, 635].any() and not screen.picture()[365, 645].any())
        screen.xdotool("mousemove", 60, 120, "mousedown", 1, "mousemove", 120, 196, "mouseup", 1)
        wait_for(lambda: screen.where(STATE_COLOURS[State.TRACKED]))
        wait_for(lambda: screen.xdotool("key", "Return") or (folder / "a.csv").exists())
        run.wait(120)
    assert [(row["w"], row["h"]) for row in rows(folder / "a.csv")] == [("30.0", "38.0")] * 30
