"""The page in Chromium, on runs that the real command started."""

import base64
import io
import re
import signal

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from haartrack.stages.sinks.formats import FORMATS
from haartrack.tools.dev import loopback
from haartrack.tools.dev.browser import corners_on_page, drag, frame_shown
from haartrack.tools.scene import Scene
from haartrack.values import Box
from support import runs, toys, videos
from support.pages import phase, press, serving, wait_for_frame
from support.screens import wait_for
from support.streaming import begin_answer

TOY = ["--pipeline", "toy.toml"]
FIRST = ["--box", str(toys.square_at(0))]
MARKUP = '<img src=x onerror="throw 1">'


def pause(page):
    press(page, "Pause")
    phase(page, "Paused")
    return frame_shown(page)


def page_at_end(page):
    expect(page.get_by_role("button", name="Close")).to_be_enabled()
    return page


def finish(page, process):
    press(page, "End run")
    press(page, "Close")
    assert process.wait(60) == 0


def download(page, name):
    with page.expect_download() as started:
        page.get_by_role("link", name=name).click()
    return started.value.path().read_bytes()


def picture(page):
    encoded = page.locator("#picture").evaluate("canvas => canvas.toDataURL().split(',')[1]")
    return cv2.imdecode(np.frombuffer(base64.b64decode(encoded), np.uint8), cv2.IMREAD_COLOR)


def box_of(row):
    return Box(*(float(row[name]) for name in "xywh"))


@runs.each_runner
def test_draw_a_box_see_it_followed_and_download_the_tracks(folder, open_page, runner):
    name = f"{MARKUP}.mp4"
    (folder / "short.mp4").rename(folder / name)
    sinks = ["--out", "tracks.csv", "--record", "out.mp4"]
    with serving("run", name, *TOY, *sinks, *runner, cwd=folder) as (process, url):
        page = open_page(url)
        phase(page, "Waiting for you")
        expect(page.get_by_role("button", name="Start")).to_be_disabled()
        drag(page, toys.square_at(0))
        page.get_by_label("Label of the new target").fill(MARKUP)
        assert not (folder / "tracks.csv").exists()
        press(page, "Start")

        assert download(page_at_end(page), "CSV") == (folder / "tracks.csv").read_bytes()
        drawn = page.locator("#boxes .box").bounding_box()
        (left, top), (right, _) = corners_on_page(page, toys.square_at(29))
        assert (drawn["x"], drawn["y"]) == pytest.approx((left, top), abs=(right - left) / 6)
        expect(page.locator("#title")).to_have_text(name)
        expect(page.locator("#targets .name")).to_have_text(f"0 · {MARKUP}")
        expect(page.locator("#lanes rect.tracked")).to_have_count(1)
        expect(page.locator("#stages li", has_text="scoring")).to_contain_text(re.compile(r"\d ms"))
        assert page.locator("main img").count() == 0
        press(page, "Close")
        assert process.wait(60) == 0
        assert "Tracked 30 frames" in process.stderr.read()

    rows = runs.rows(folder / "tracks.csv")
    assert [int(row["frame"]) for row in rows] == list(range(30))
    assert all(box_of(row).overlap(toys.square_at(n)) > 0.7 for n, row in enumerate(rows))
    assert len(runs.frame_times(folder / "out.mp4")) == 30


def test_steer_a_run_and_reload_it(folder, open_page):
    corner = Box(120, 10, 20, 20)  # nothing to follow there, so the box stays about where it is put
    with serving("run", "long.mp4", *TOY, *FIRST, "--out", "tracks.csv", cwd=folder) as (process, url):
        page = open_page(url)
        wait_for_frame(page, 3)
        seen = pause(page)
        assert videos.number_in(picture(page)) == seen

        press(page, "Redraw target 0")
        drag(page, corner)
        press(page, "Step")
        wait_for_frame(page, seen + 1)
        phase(page, "Paused")

        plain = picture(page)
        page.get_by_role("switch", name="Particles").check()
        wait_for(lambda: not np.array_equal(picture(page), plain))
        page.get_by_role("switch", name="Particles").uncheck()
        wait_for(lambda: np.array_equal(picture(page), plain))
        expect(page.get_by_role("switch", name="Selected features")).to_be_disabled()  # the toy has no model

        page.reload()
        phase(page, "Paused")
        assert frame_shown(page) == seen + 1
        press(page, "Play")
        page.reload()
        wait_for_frame(page, seen + 5)
        expect(page.locator("#axis")).to_contain_text("frame 0")

        start, end = corners_on_page(page, Box(100, 50, 20, 20))
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end, steps=2)
        phase(page, "Paused")  # for as long as the drag lasts
        added = frame_shown(page)
        page.mouse.up()
        phase(page, "Tracking")
        expect(page.locator("#targets li")).to_have_count(2)
        press(page, "Remove target 0")
        expect(page.locator("#targets .name")).to_have_text(["Target 1"])
        expect(page.locator("[data-format=otb]")).not_to_have_attribute("href", re.compile(""))
        finish(page, process)

    rows = runs.rows(folder / "tracks.csv")
    first, second = ({int(row["frame"]): box_of(row) for row in rows if row["id"] == id} for id in "01")
    assert list(first) == list(range(len(first)))
    assert first[seen - 1].overlap(corner) == 0 < 0.5 < first[seen].overlap(corner)
    assert min(second) == added
    assert max(first) < max(second)


@pytest.mark.slow
def test_a_phone_draws_by_touch(folder, open_page):
    with serving("run", "short.mp4", *TOY, "--out", "tracks.csv", cwd=folder) as (process, url):
        page = open_page(url, viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True)
        phase(page, "Waiting for you")
        finger = page.context.new_cdp_session(page)
        start, end = ([{"x": x, "y": y}] for x, y in corners_on_page(page, toys.square_at(0)))
        for kind, points in ("touchStart", end), ("touchMove", start), ("touchEnd", []):
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        page.get_by_role("button", name="Start").tap()
        assert page_at_end(page).evaluate("document.documentElement.scrollWidth") == 360
        press(page, "Close")
        assert process.wait(60) == 0
    assert box_of(runs.rows(folder / "tracks.csv")[-1]).overlap(toys.square_at(29)) > 0.7


@pytest.mark.slow
def test_the_keyboard_is_enough(folder, open_page):
    arguments = "run", "long.mp4", *TOY, "--in-process"
    with serving(*arguments, cwd=folder, environment={"TMPDIR": str(folder)}) as (process, url):
        page = open_page(url)
        phase(page, "Waiting for you")
        for key in ["a", "Escape", "a", *["ArrowLeft"] * 3, "ArrowDown", "Shift+ArrowRight", "1"]:
            page.keyboard.press(key)
        expect(page.locator(".draft")).to_have_attribute("aria-label", re.compile("68, 40, 20, 19"))
        expect(page.get_by_role("switch", name="Particles")).to_be_checked()
        page.keyboard.press("Enter")
        phase(page, "Tracking")
        page.keyboard.press("Space")
        phase(page, "Paused")
        seen = frame_shown(page)
        page.keyboard.press("n")
        expect(page.locator("#position")).to_contain_text(f"frame {seen + 1} ")

        process.kill()
        phase(page, "No connection")
        expect(page.get_by_role("button", name="Play")).to_be_disabled()


def test_a_page_without_the_token_is_refused_and_a_failure_is_shown(folder, open_page):
    runs.write_graph(folder / "toy.toml", runs.fault("Raises"))
    with serving("run", "short.mp4", *TOY, cwd=folder) as (process, url):
        page = open_page(url)
        assert page.goto(url.rsplit("/", 2)[0]).status == 403
        page.goto(url)
        phase(page, "Waiting for you")
        drag(page, toys.square_at(0))
        press(page, "Start")
        phase(page, "Failed")
        expect(page.locator("#advice")).to_contain_text("stage 'faulty' failed: ZeroDivisionError")
        assert download(page, "CSV").count(b"tracked") >= 5
        press(page, "Close")
        assert process.wait(60) == 1


@pytest.mark.slow
def test_a_silent_server_is_reported_and_forgiven(folder, open_page):
    with serving("run", "long.mp4", *TOY, *FIRST, "--in-process", cwd=folder) as (process, url):
        page = open_page(url)
        phase(page, "Tracking")
        process.send_signal(signal.SIGSTOP)
        phase(page, "No connection")
        process.send_signal(signal.SIGCONT)
        phase(page, "Tracking")
        page.get_by_role("switch", name="Flat out").check()
        assert download(page_at_end(page), "CSV").count(b"\n") == 3001
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0


@pytest.mark.slow
def test_attach_steers_a_run_and_leaves_it_going(folder, open_page, shared_sockets):
    arguments = "run", "long.mp4", *TOY, *FIRST, "--name", "a", "--out", "t.csv"
    with serving(*arguments, cwd=folder, environment=shared_sockets) as (run, _):
        runs.wait_for_rows(folder / "t.csv", 1)
        with serving("attach", "a", cwd=folder, environment=shared_sockets) as (attached, url):
            page = open_page(url)
            phase(page, "Tracking")
            seen = pause(page)
            drag(page, Box(100, 50, 20, 20))
            press(page, "Step")
            expect(page.locator("#targets li")).to_have_count(2)
            expect(page.locator("#stages li", has_text="scoring")).to_contain_text("1 worker")
            expect(page.get_by_role("button", name="End run")).to_be_hidden()
            attached.terminate()
            assert attached.wait(60) == 0
        runs.wait_for_rows(folder / "t.csv", seen + 20)
        run.terminate()
    assert next(int(row["frame"]) for row in runs.rows(folder / "t.csv") if row["id"] == "1") == seen


@pytest.mark.slow
def test_the_default_pipeline_shows_its_layers_and_an_occlusion(tmp_path, open_page):
    scene = Scene()
    scene.write(tmp_path / "scene.mp4")
    partly_hidden = next(index for index in range(len(scene)) if scene.hidden(index) > 0.4)
    with serving("run", "scene.mp4", "--end", partly_hidden + 1, cwd=tmp_path) as (process, url):
        page = open_page(url)
        phase(page, "Waiting for you")
        drag(page, scene.box(0))
        press(page, "Start")
        plain = picture(page_at_end(page))
        for layer in "Particles", "Occlusion mask", "Selected features":
            page.get_by_role("switch", name=layer).check()
            wait_for(lambda: not np.array_equal(picture(page), plain), 30)
            page.get_by_role("switch", name=layer).uncheck()
            wait_for(lambda: np.array_equal(picture(page), plain), 30)
        expect(page.locator("#lanes rect.occluded").first).to_be_attached()
        assert page.locator("#formats a[href]").count() == len(FORMATS)
        rows = np.genfromtxt(io.BytesIO(download(page, "OTB")), delimiter=",") - (1, 1, 0, 0)
        assert all(Box(*rows[index]).overlap(scene.box(index)) > 0.5 for index in range(0, 190, 10))
        press(page, "Close")
        assert process.wait(60) == 0


@pytest.mark.slow
def test_a_box_drawn_on_a_paused_camera_applies_to_the_picture_seen(folder, open_page):
    camera = loopback.Broadcast(videos.write_video(folder / "camera.mp4", 40, bf="0", g="5"))

    def answer(request):
        camera.send(begin_answer(request), "mpegts")

    def let_the_camera_go_on():
        sent = len(camera.sent)
        wait_for(lambda: len(camera.sent) > sent + 30)

    with (
        loopback.http_server(answer) as address,
        serving("run", f"http://{address}/", *TOY, "--out", "tracks.csv", cwd=folder) as (process, url),
    ):
        page = open_page(url)
        phase(page, "Waiting for you")
        seen = [frame_shown(page)]
        expect(page.get_by_role("switch", name="Flat out")).to_be_hidden()
        drag(page, Box(100, 50, 20, 20))
        let_the_camera_go_on()
        press(page, "Start")
        wait_for_frame(page, seen[0] + 30)
        seen.append(pause(page))
        drag(page, Box(100, 10, 20, 20))
        let_the_camera_go_on()
        press(page, "Play")
        wait_for_frame(page, seen[1] + 30)
        finish(page, process)
        camera.stopped.set()
    rows = runs.rows(folder / "tracks.csv")
    began = [next(int(row["frame"]) for row in rows if row["id"] == id) for id in "01"]
    assert began == seen


@pytest.mark.slow
@runs.each_runner
@pytest.mark.parametrize(("drawn_on", "button"), [(3, "Play"), (3, "End run"), (7, "Play"), (7, "Step")])
def test_a_box_belongs_to_the_frame_it_was_drawn_on(tmp_path, open_page, runner, drawn_on, button):
    """The target jumps by more than its width at each frame, so a box that applies a frame late misses it."""
    noise = np.random.default_rng(0)
    target = cv2.resize(noise.integers(0, 255, (6, 6, 3), np.uint8), (24, 24))
    boxes = [Box(30 + 28 * (index % 2), 40, 24, 24) for index in range(8)]
    images = [np.full((96, 160, 3), 90, np.uint8) for _ in boxes]
    for image, (x, y, w, h) in zip(images, boxes, strict=True):
        image[y : y + h, x : x + w] = target
    videos.write_video(tmp_path / "jumps.mp4", images=images)
    background = Box(120, 10, 24, 24)
    with serving("run", "jumps.mp4", "--out", "drawn.csv", *runner, cwd=tmp_path) as (process, url):
        page = open_page(url)
        phase(page, "Waiting for you")
        drag(page, background)
        for index in range(1, drawn_on + 1):
            press(page, "Step")
            expect(page.locator("#position")).to_contain_text(f"frame {index} ")
            phase(page, "Paused")
        press(page, "Redraw target 0")
        drag(page, boxes[drawn_on])
        press(page, button)
        assert download(page_at_end(page), "CSV") == (tmp_path / "drawn.csv").read_bytes()
        phase(page, "Ended")
        press(page, "Close")
        assert process.wait(60) == 0
    rows = runs.rows(tmp_path / "drawn.csv")
    assert [int(row["frame"]) for row in rows] == list(range(drawn_on + 1 if button == "End run" else 8))
    assert (box_of(rows[0]), box_of(rows[drawn_on])) == (background, boxes[drawn_on])
