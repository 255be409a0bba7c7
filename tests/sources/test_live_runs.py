"""Live sources behind `haartrack run`, in both runners."""

import csv
import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from haartrack.tools.dev.loopback import Broadcast, http_server
from support import toys
from support.streaming import begin_answer, wait_until
from support.videos import toy_graph, write_video

PASSWORD = "s3cret"
pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT"),
    pytest.mark.parametrize("runner", [[], ["--in-process"]], ids=["processes", "in-process"]),
]


def start(graph, *arguments, **streams):
    command = [sys.executable, "-m", "haartrack.tools.cli", "run", "--pipeline", graph, *arguments]
    return subprocess.Popen(
        [*command, "--box", str(toys.square_at(0)), "--out", graph.with_name("tracks.csv")],
        env=os.environ | {"PYTHONPATH": str(toys.GRAPH.parents[1])},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        **streams,
    )


def rows(folder):
    path = folder / "tracks.csv"
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def test_ctrl_c_while_reconnecting_keeps_the_rows_and_the_password(tmp_path, runner):
    camera = Broadcast(write_video(tmp_path / "a.mp4", 40, bf="0"))
    called_again, over = threading.Event(), threading.Event()

    def answer(request):
        if not camera.sent:
            return camera.send(begin_answer(request), "flv")
        called_again.set()
        return over.wait(60)

    with http_server(answer) as address:
        url = f"http://me:{PASSWORD}@{address}/"
        with start(toy_graph(tmp_path), url, "--set", "source.timeout=3600", *runner) as run:
            try:
                wait_until(lambda: len(rows(tmp_path)) >= 3)
                camera.stopped.set()
                assert called_again.wait(30)
                children = [" ".join(it.cmdline()) for it in psutil.Process(run.pid).children(recursive=True)]
                run.send_signal(signal.SIGINT)
                said = run.communicate(timeout=30)[0].decode()
            finally:
                over.set()
                run.kill()
    assert "reconnecting" in said
    assert "Traceback" not in said
    assert len(rows(tmp_path)) >= 3
    assert PASSWORD not in said + (tmp_path / "tracks.csv").read_text()
    assert not [line for line in children if PASSWORD in line]


@pytest.mark.slow
def test_a_piped_recording_gives_a_row_for_every_frame(tmp_path, runner):
    content = write_video(tmp_path / "a.mkv", 300, opening={"options": {"live": "1"}}).read_bytes()
    run = start(toy_graph(tmp_path), "-", *runner, stdin=subprocess.PIPE)
    said = run.communicate(content, timeout=60)[0]
    assert run.returncode == 0, said
    assert [int(row["frame"]) for row in rows(tmp_path)] == list(range(300))
