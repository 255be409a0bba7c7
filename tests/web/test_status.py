"""What the page says about its run is so."""

import signal
from urllib.parse import urlsplit

import av
import pytest
from playwright.sync_api import expect

from haartrack.tools.dev import loopback
from haartrack.tools.dev.browser import drag
from support import runs, toys, videos
from support.pages import kill_stage, phase, press, serving
from support.streaming import begin_answer

pytestmark = pytest.mark.slow

TOY = ["--pipeline", "toy.toml"]
FIRST = ["--box", str(toys.square_at(0))]
NOTE_PHASES = """() => {
    const phase = document.getElementById("phase");
    window.phases = [];
    new MutationObserver(() => phases.push(phase.textContent)).observe(phase, { childList: true });
}"""


def start(page):
    phase(page, "Waiting for you")
    drag(page, toys.square_at(0))
    press(page, "Start")


def advice(page, text):
    expect(page.locator("#advice")).to_contain_text(text)


@runs.each_runner
@pytest.mark.parametrize(
    ("graph", "outcome"), [("", "Ended"), (runs.fault("Raises"), "Failed")], ids=["ends", "fails"]
)
def test_the_only_outcome_ever_shown_is_the_true_one(folder, open_page, runner, graph, outcome):
    runs.write_graph(folder / "toy.toml", graph)
    with serving("run", "short.mp4", *TOY, *runner, cwd=folder) as (_, url):
        page = open_page(url)
        page.evaluate(NOTE_PHASES)
        start(page)
        phase(page, outcome)
        *before, last = page.evaluate("phases")
        assert last == outcome and set(before) <= {
            "Starting",
            "Waiting for you",
            "Tracking",
            "Finishing",
            "No frames",
        }
        expect(page.locator("#position")).not_to_contain_text("fps")
        expect(page.locator("#backup")).to_contain_text(str(next(folder.glob("haartrack-*.csv"))))
        press(page, "Close")


@runs.each_runner
def test_a_file_that_is_cut_short_does_not_simply_end(folder, open_page, runner):
    path = videos.write_video(folder / "cut.mp4", 30, opening={"options": {"movflags": "faststart"}}, bf="0")
    with av.open(path) as container:
        packet = list(container.demux())[15]
    path.write_bytes(path.read_bytes()[: packet.pos])
    with serving("run", "cut.mp4", *TOY, *runner, cwd=folder) as (process, url):
        start(page := open_page(url))
        phase(page, "Ended with warnings")
        expect(page.locator("#warnings")).to_contain_text("cut.mp4 is cut short")
        press(page, "Close")
        assert process.stderr.read().count("haartrack: warning: cut.mp4 is cut short") == 1


@runs.each_runner
def test_a_dead_stream_is_not_tracking_until_it_is_back(folder, open_page, runner):
    camera = loopback.Broadcast(videos.write_video(folder / "camera.mp4", 40, bf="0", g="5"))

    def answer(request):
        if camera.stopped.is_set():
            request.send_error(503)
        else:
            camera.send(begin_answer(request), "mpegts")

    with (
        loopback.http_server(answer) as address,
        serving("run", f"http://{address}/", *TOY, *FIRST, *runner, cwd=folder) as (process, url),
    ):
        page = open_page(url)
        expect(page.locator("#position")).to_contain_text("fps")
        camera.stopped.set()
        phase(page, "No frames")
        expect(page.locator("#position")).not_to_contain_text("fps")
        expect(page.locator("#warnings")).to_contain_text("reconnecting")
        camera.stopped.clear()
        phase(page, "Tracking")
        process.send_signal(signal.SIGINT)
        phase(page, "Interrupted")
        camera.stopped.set()


@pytest.mark.parametrize(
    ("runner", "name", "text"),
    [
        ([], "Stalled", "The stage 'faulty' is stuck"),
        (["--in-process"], "No frames", "No frame has come for"),
    ],
)
def test_a_hung_stage_is_not_tracking(folder, open_page, runner, name, text):
    runs.write_graph(folder / "toy.toml", runs.fault("Hangs"))
    arguments = "run", "long.mp4", *TOY, *runner
    with serving(*arguments, cwd=folder, environment={"TMPDIR": str(folder)}) as (process, url):
        start(page := open_page(url))
        phase(page, name)
        advice(page, text)
        expect(page.locator("#position")).not_to_contain_text("fps")
        process.kill()
        expect(page.locator("#phase")).to_have_text("No connection" if runner else "Stopped")


def test_an_attached_page_tells_a_detach_from_a_failed_run(folder, open_page, shared_sockets):
    options = {"cwd": folder, "environment": shared_sockets}
    with serving("run", "long.mp4", *TOY, *FIRST, "--name", "a", **options) as (run, _):
        with serving("attach", "a", **options) as (attached, url):
            phase(page := open_page(url), "Tracking")
            attached.send_signal(signal.SIGINT)
            phase(page, "Detached")
            advice(page, "The run goes on")
            assert attached.wait(60) == 0
        with serving("attach", "a", **options) as (attached, url):
            phase(page := open_page(url), "Tracking")
            kill_stage(run, "best")
            phase(page, "Failed")
            advice(page, "the run 'a' failed: stage 'best' was killed")
            press(page, "Close")
            assert attached.wait(60) == run.wait(60) == 1


def test_a_page_from_an_earlier_run_on_the_port_is_told_why_it_is_refused(folder, open_page):
    arguments = "run", "short.mp4", *TOY, "--in-process"
    with serving(*arguments, cwd=folder) as (process, url):
        phase(page := open_page(url), "Waiting for you")
        process.terminate()
    with serving(*arguments, cwd=folder, port=urlsplit(url).port) as (process, _):
        phase(page, "Not admitted")
        advice(page, "from an earlier run")
        assert "from an earlier run" in page.reload().text()
        process.terminate()
