"""When the command quits, and when it serves on."""

import signal
from contextlib import closing, suppress

import aiohttp
import pytest

from support import runs, toys
from support.pages import Client, serving
from support.screens import wait_for

RUN = ["run", "short.mp4", "--pipeline", "toy.toml"]
START = {"do": "play", "seen": 0, "edits": [{"box": toys.square_at(0)}]}


@pytest.fixture
def temporary(folder):
    """The command's temporary folder, which it must leave empty."""
    (path := folder / "temporary").mkdir()
    yield {"TMPDIR": str(path)}
    assert not list(path.glob("haartrack-*"))


def test_a_run_that_nobody_watches_quits_at_its_end(folder, temporary):
    arguments = [*RUN, "--box", str(toys.square_at(0)), "--web", 0, "--set", "web.pace=false"]
    result = runs.finished(*arguments, cwd=folder, environment=temporary)
    assert result.returncode == 0
    assert result.stderr.startswith("Watch at http://127.0.0.1:")


@runs.each_runner
def test_ctrl_c_before_the_start_leaves_earlier_results_alone(folder, temporary, runner):
    (folder / "tracks.csv").write_text("earlier")
    with serving(*RUN, "--out", "tracks.csv", *runner, cwd=folder, environment=temporary) as (process, url):
        with closing(Client(url)) as client:
            client.until("phase", "waiting")
            process.send_signal(signal.SIGINT)
            assert client.until("last", True)["phase"] == "finishing"
        assert process.wait(60) == 130
    assert (folder / "tracks.csv").read_text() == "earlier"


def served_on(url):
    with suppress(aiohttp.ClientError):
        return Client(url)


@pytest.mark.slow
def test_results_are_served_while_a_page_is_open(folder, temporary):
    with serving(*RUN, "--out", "tracks.csv", cwd=folder, environment=temporary) as (process, url):
        with closing(Client(url)) as client:
            client.until("phase", "waiting")
            client.send(**START)
            client.until("last", True)
        assert any(url in line for line in process.stderr)
        with closing(wait_for(lambda: served_on(url))) as client:
            client.send(do="play")
            assert client.until("refused")["refused"] == "the run is over"
        assert process.wait(60) == 0
