"""The viewer and the box picker, in real windows."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from queue import SimpleQueue
from types import SimpleNamespace

import cv2
import numpy as np
import psutil
import pytest

from haartrack.errors import InputError
from haartrack.runtime import pacing
from haartrack.stages.sinks.drawing import STATE_COLOURS
from haartrack.stages.sinks.viewer import Viewer, ViewerParams
from haartrack.tools.cli.targets import pick_boxes
from haartrack.values import Box, Frame, Playback, State, Track
from support.screens import virtual_screen, wait_for

BLUE = (200, 80, 10)
PICTURE = np.full((180, 320, 3), BLUE, np.uint8)  # shown at twice its size


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with virtual_screen(tmp_path_factory.mktemp("screen")) as screen:
        yield screen


@pytest.fixture
def screen(server, monkeypatch):
    monkeypatch.setenv("DISPLAY", server.display)
    before = psutil.Process().children()
    yield server
    assert psutil.Process().children() == before


def test_the_viewer_shows_the_track_and_sends_its_keys(screen):
    requests = SimpleQueue()
    with closing(Viewer(ViewerParams(), requests.put)) as sink:
        sink.step(Frame(PICTURE, 0, 0.0), {0: Track(Box(50, 60, 100, 80), 1.0, State.TRACKED)})
        screen.window("space: pause")
        wait_for(lambda: screen.where(STATE_COLOURS[State.TRACKED]))
        screen.xdotool("key", "space", "n", "space", "q")
        sent = [requests.get(timeout=60) for _ in range(4)]
    assert sent == [Playback.PAUSE, Playback.STEP, Playback.RESUME, Playback.STOP]


def test_a_window_that_goes_away_stops_the_run(screen):
    requests = SimpleQueue()
    with closing(Viewer(ViewerParams(), requests.put)) as sink:
        screen.xdotool("windowkill", screen.find("space: pause"))
        assert requests.get(timeout=60) is Playback.STOP
        sink.step(Frame(PICTURE, 0, 0.0), {})


@pytest.mark.parametrize(("live", "waits"), [(False, [0, 0.5, 1.5]), (True, [])])
def test_a_file_is_paced_and_a_live_source_is_not(screen, monkeypatch, live, waits):
    slept = []
    with closing(Viewer(ViewerParams())) as sink, monkeypatch.context() as patch:
        patch.setattr(pacing, "time", SimpleNamespace(monotonic=lambda: 0.0, sleep=slept.append))
        for index, time in enumerate((7.0, 7.5, 100.0)):
            sink.step(Frame(PICTURE, index, time, live=live), {})
    assert slept == waits


def test_boxes_are_dragged_either_way_and_undone(screen):
    def drag(*ends):
        (x0, y0), (x1, y1) = ends
        screen.xdotool("mousemove", x0, y0, "mousedown", 1, "mousemove", x1, y1, "mouseup", 1)

    with ThreadPoolExecutor() as pool:
        picked = pool.submit(pick_boxes, PICTURE)
        window = screen.window("drag a box")
        try:
            wait_for(lambda: screen.where(BLUE) == (0, 0, 640, 360))
            screen.xdotool("key", "Return")  # too early: there is no box yet
            drag((100, 80), (200, 240))
            drag((20, 20), (60, 60))
            screen.xdotool("key", "BackSpace")
            drag((500, 300), (400, 200))
            drag((300, 100), (300, 100))
            drag((600, 320), (700, 500))
            screen.xdotool("key", "Return")
            boxes = picked.result(60)
        finally:
            screen.xdotool("windowkill", window)
    assert boxes == [Box(50, 40, 50, 80), Box(200, 100, 50, 50), Box(300, 160, 20, 20)]


@pytest.mark.skipif(sys.platform != "linux" or not cv2.currentUIFramework(), reason="needs OpenCV on X11")
def test_without_a_display_the_error_says_what_to_do(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    with pytest.raises(InputError, match=r"no display .* --record"):
        Viewer(ViewerParams())


def test_a_headless_opencv_is_named(monkeypatch):
    monkeypatch.setattr(cv2, "currentUIFramework", lambda: "")
    with pytest.raises(InputError, match=r"headless .* --box X,Y,W,H"):
        pick_boxes(PICTURE)
