"""Each figure is computed correctly and each section runs. No test depends on how long anything takes."""

import json
import shutil
import subprocess
import sys

import pytest

from haartrack.errors import HaartrackError
from haartrack.tools.bench import SECTIONS, Setup, report
from haartrack.tools.bench.results import Goal
from haartrack.tools.bench.timing import interleaved, time_command
from support import labelled, spawn, toys


@pytest.fixture
def graph(tmp_path):
    source = 'stages.source.class = "haartrack.stages.source.VideoSource"'
    (path := tmp_path / "toy.toml").write_text(f"extends = {json.dumps(str(toys.GRAPH))}\n{source}")
    return path


def tables(markdown):
    """The rows under each heading."""
    found = {}
    for part in markdown.split("### ")[1:]:
        lines = [
            [cell.strip() for cell in line.split("|")[1:-1]] for line in part.splitlines() if "|" in line
        ]
        found[part.split()[0]] = [dict(zip(lines[0], cells, strict=True)) for cells in lines[2:]]
    return found


@pytest.mark.parametrize(
    ("goal", "cells"),
    [
        (Goal("speed", 5.234, "×", at_least=5), ["≥ 5×", "5.23×", "yes"]),
        (Goal("speed", 4.9, "×", at_least=5), ["≥ 5×", "4.90×", "no"]),
        (Goal("memory", 1234.5, " MB", at_most=700), ["≤ 700 MB", "1234 MB", "no"]),
        (Goal("loss", -0.01, "", at_most=0.02), ["≤ 0.02", "-0.010", "yes"]),
        (Goal("speed", "needs --models", "×", at_least=5), ["≥ 5×", "needs --models", "?"]),
    ],
)
def test_a_goal_says_whether_it_is_met(goal, cells):
    assert list(goal.row().values())[1:] == cells


def test_a_change_in_load_does_not_change_a_ratio():
    slowness = iter([1, 3, 3, 1, 1, 1])  # without interleaving, this would triple the first trial's median
    costs = interleaved({"ours": lambda: 2 * next(slowness), "theirs": lambda: 10 * next(slowness)})
    assert costs == {"ours": 2, "theirs": 10}


def test_a_command_that_fails_is_never_timed():
    with pytest.raises(HaartrackError, match=r"^no such thing$"):
        time_command([sys.executable, "-c", "import sys; sys.exit('haartrack: error: no such thing')"])


def test_a_section_that_fails_says_why_and_the_next_one_runs(tmp_path, graph):
    failed = []
    setup = Setup(tmp_path, [str(graph)], frames=3, clips=tmp_path / "missing")
    markdown = "\n".join(report(setup, ["enlarged", "endurance"], failed))
    assert failed == ["enlarged"] and "missing is not a folder" in markdown
    assert [row["frames"] for row in tables(markdown)["endurance"]] == ["50", "500"]


def test_without_playwright_the_benchmark_imports_and_skips_the_viewer():
    program = (
        "import sys; sys.modules['playwright'] = sys.modules['haartrack.tools.dev'] = None\n"
        "from haartrack.tools.bench import report\n"
        "print(*report(None, ['viewer'], failed := []), failed)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "Skipped: it needs chromium" in printed and printed.endswith(" []\n")


def test_sections_are_chosen_by_name_and_take_the_user_s_video(tmp_path, graph):
    video = labelled.write_video(tmp_path / "mine.mp4")
    options = "--pipeline", graph, "--frames", 3, "--video", video, "--box", toys.square_at(0)
    done = spawn.haartrack("bench", "update", "scaling", *options, cwd=tmp_path)
    found = tables(done.stdout)
    assert list(found) == ["update", "scaling", "Goals"], done.stderr
    ours = [row for row in found["update"] if row["tracker"] == str(graph)]
    assert [row["input"] for row in ours] == ["mine.mp4", "1920x1080"]
    assert all(0 < float(row["mean"]) <= float(row["slowest 1%"]) for row in ours)
    for pair, goal in zip(found["scaling"], found["Goals"][1:], strict=True):
        ratio = float(pair["larger"]) / float(pair["smaller"])
        assert float(goal["measured"].rstrip("×")) == pytest.approx(ratio, rel=0.05)


@pytest.mark.slow
def test_every_section_runs(tmp_path, graph):
    done = spawn.haartrack("bench", "--pipeline", graph, "--frames", 4, cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    found = tables(done.stdout)
    assert list(found) == [*SECTIONS, "Goals"]
    assert all(rows for name, rows in found.items() if name != "viewer" or shutil.which("chromium"))
    assert {row["measured"] for row in found["Goals"] if row["met"] == "?"} == {"needs --models"}
    rates = {row["sink"]: row["320x240"].split()[0] for row in found["sinks"]}
    assert all(float(rate) > 0 for sink, rate in rates.items() if sink.startswith(("CSV", "--record")))
    assert all(float(row["--workers 2"]) > 0 for row in found["workers"])
    assert all(float(row["shown fps"]) > 0 for row in found["viewer"])
    # No frame can be finished before it was sent and the sink has spent its time on it.
    assert all(float(row["median"]) > float(row["sink's ms a frame"]) for row in found["live"])
    listed = spawn.haartrack("bench", "--help", cwd=tmp_path).stdout
    assert all(name in listed for name in SECTIONS)
