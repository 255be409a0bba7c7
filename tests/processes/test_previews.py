"""Pausing on a frame to draw on it, in both runners."""

import csv
from queue import SimpleQueue

import pytest

from haartrack.direct import run_direct
from haartrack.graph import apply_settings, check
from haartrack.processes import run_processes
from haartrack.tools.dev.laps import on_laps
from haartrack.values import Box, Command, Playback

FRAMES = 12
BOX = Box(300, 40, 50, 60)


def direct(graph, requests, on_step):
    for frame, _ in run_direct(graph, requests=requests):
        on_step(frame)


def processes(graph, requests, on_step):
    run_processes(graph, requests=requests, on_step=on_step)


each_runner = pytest.mark.parametrize("runner", [direct, processes])


def stepped_through(runner, path, answers):
    """The rows of a run that pauses on every frame. `answers` has what the user does at some of them."""
    plan, requests = on_laps("default", FRAMES), SimpleQueue()
    apply_settings(plan, {"out.path": path})

    def answer(step):
        for request in answers.get(step.index, [Playback.PREVIEW]) if step.preview else ():
            requests.put(request)

    requests.put(Playback.PREVIEW)
    runner(check(plan), requests, answer)
    return list(csv.DictReader(path.read_text().splitlines()))


@each_runner
def test_pausing_changes_no_row(runner, tmp_path):
    unpaused = stepped_through(direct, tmp_path / "a.csv", {0: [Playback.RESUME]})
    assert len(unpaused) == FRAMES
    assert stepped_through(runner, tmp_path / "b.csv", {}) == unpaused
    assert stepped_through(runner, tmp_path / "c.csv", {4: [Playback.STOP]}) == unpaused[:5]


@each_runner
@pytest.mark.parametrize("index", [0, 5, FRAMES - 1])
def test_a_drawn_box_is_the_row_of_its_frame(runner, index, tmp_path):
    rows = stepped_through(runner, tmp_path / "a.csv", {index: [Command(BOX, 0), Playback.RESUME]})
    assert [int(row["frame"]) for row in rows] == list(range(FRAMES))
    assert Box(*(float(rows[index][name]) for name in "xywh")) == BOX


@each_runner
def test_a_run_that_is_stopped_before_it_has_begun_touches_no_file(runner, tmp_path):
    (tmp_path / "a.csv").write_text("earlier\nresults\n")
    assert stepped_through(runner, tmp_path / "a.csv", {0: [Playback.STOP]}) == [{"earlier": "results"}]
