"""Help, errors and threads, and the commands that only read a graph."""

import pkgutil
import sys
from importlib.metadata import version

import cv2
import psutil
import pytest

from haartrack.graph import check, read_plan
from haartrack.tools.cli import commands
from haartrack.tools.cli.app import run_command
from haartrack.tools.cli.sinks import SinkOptions, add_sinks
from support import staging, toys
from support.runs import assert_one_line, finished, started, wait_for_rows, write_graph


def test_help_lists_every_command_and_imports_nothing_heavy(tmp_path):
    result = finished(cwd=tmp_path, environment={"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0
    assert all(f" {module.name} " in result.stdout for module in pkgutil.iter_modules(commands.__path__))
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert {"typer", "numpy", "cv2", "numba", "av", "zmq"} & imported == {"typer"}


def test_every_command_shows_an_example(capsys):
    for module in pkgutil.iter_modules(commands.__path__):
        assert run_command([module.name, "--help"]) == 0
        assert capsys.readouterr().out.count(f"haartrack {module.name}") > 1  # one is the usage line


def test_version(tmp_path):
    assert finished("--version", cwd=tmp_path).stdout == f"haartrack {version('haartrack')}\n"


@pytest.mark.skipif(sys.platform != "linux" or not cv2.currentUIFramework(), reason="needs OpenCV on X11")
def test_a_missing_libgl_is_explained(tmp_path):
    (tmp_path / "libGL.so.1").touch()  # found first, and no library
    result = finished("demo", cwd=tmp_path, environment={"LD_LIBRARY_PATH": str(tmp_path)})
    assert_one_line(result, "apt install libgl1", code=1)


USERS_SINK = """
import cv2, threadpoolctl
from haartrack.jit import kernel
from haartrack.values import Frame

@kernel
def double(number: int) -> int:
    return 2 * number

class Threads:
    def step(self, frame: Frame) -> None:
        print(max(cv2.getNumThreads(), *(pool["num_threads"] for pool in threadpoolctl.threadpool_info())))
"""


@pytest.mark.slow
def test_a_users_stage_gets_one_thread_and_is_compiled_once(tmp_path):
    (tmp_path / "mine.py").write_text(USERS_SINK)
    stage = '[stages.mine]\nclass = "mine.Threads"\ninputs.frame = "source.frame"'
    (tmp_path / "mine.toml").write_text(f"extends = '{toys.GRAPH}'\n{stage}")
    for notices in 1, 0:
        environment = {"OPENBLAS_NUM_THREADS": "8"}
        result = finished(
            "run", "--pipeline", "mine.toml", "--in-process", cwd=tmp_path, environment=environment
        )
        assert set(result.stdout.split()) == {"1"}
        assert result.stderr.count("Compiling") == notices


@pytest.mark.parametrize(
    "secret",
    ["rtsp://me:hunter2@127.0.0.1/a", "me:hunter2@127.0.0.1/a", "http://127.0.0.1/a?key=hunter2"],
)
def test_no_process_shows_a_password_in_its_command_line(secret, tmp_path):
    graph = staging.write_graph(tmp_path, 10**9)
    with started("run", "--pipeline", graph, "--set", f"source.secret={secret}", cwd=tmp_path) as run:
        wait_for_rows(tmp_path / "rows.txt", 1)
        launcher = psutil.Process(run.pid)
        shown = [" ".join(process.cmdline()) for process in [launcher, *launcher.children(recursive=True)]]
        run.terminate()
    assert shown[0].startswith("haartrack run --pipeline")
    assert "hunter2" not in "".join(shown)


def test_check_and_graph(folder):
    assert "is valid. Its 5 stages: source, " in finished("check", "toy.toml", cwd=folder).stdout
    chart = finished("graph", "toy.toml", cwd=folder).stdout
    assert chart.startswith("flowchart LR\n")
    assert '-.->|"tracks, delay 1"|' in chart
    write_graph(folder / "cycle.toml", '[stages.particles]\ninputs.tracks = "best.tracks"')
    for command in "check", "graph":
        assert_one_line(finished(command, "cycle.toml", cwd=folder), "needs `delay = 1`")


@pytest.mark.parametrize(
    ("draw", "more"), [(None, []), ("mask", []), ("all", ["particles.particles", "scoring.scores"])]
)
def test_a_sink_is_wired_to_what_it_draws_and_no_more(draw, more):
    plan = read_plan(toys.GRAPH)
    add_sinks(plan, SinkOptions(record="a.mp4", draw=draw))
    graph = check(plan)
    assert list(map(str, graph.nodes["record"].inputs.values())) == ["source.frame", "best.tracks", *more]
