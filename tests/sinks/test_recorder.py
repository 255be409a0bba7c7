import shutil
from contextlib import closing
from dataclasses import dataclass

import av
import numpy as np
import pytest

from haartrack.stages.sinks import drawing
from haartrack.stages.sinks.recorder import Recorder, RecorderParams
from haartrack.values import Box, Frame, Model, Particles, Scores, State, Track

BOX = Box(40, 40, 40, 30)
BACKGROUND = (200, 120, 40)


@dataclass(frozen=True)
class OneFeature(Model):
    def supports(self):
        return np.float32([[0.5, 0.4, 0.25, 0.4, 1]])


def frame(time=0.0, size=(160, 120)):
    return Frame(np.full((size[1], size[0], 3), BACKGROUND, np.uint8), 0, time)


def record(path, times, size=(160, 120)):
    with closing(Recorder(RecorderParams(path))) as recorder:
        for time in times:
            recorder.step(frame(time, size), {0: Track(BOX, 1.0, State.TRACKED)})
    return path


def decode(path):
    with av.open(f"file:{path}") as video:
        assert video.streams.video[0].codec_context.name == "h264"
        return list(video.decode(video=0))


@pytest.mark.parametrize("name", ["a.mp4", "a.MOV", "a.mkv", "12:30 100% ü.mp4"])
def test_a_variable_rate_is_kept(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    times = np.cumsum([0, *np.random.default_rng(0).choice([0.008, 0.04, 0.7], 40)])
    frames = decode(record(tmp_path.joinpath(name).relative_to(tmp_path), 1000 + times))
    assert [frame.time for frame in frames] == pytest.approx(times, abs=1e-3)


def test_a_clock_that_stalls_or_jumps_back_loses_no_frame_and_keeps_the_pace(tmp_path):
    frames = decode(record(tmp_path / "a.mp4", [5, 5.04, 5.04, 0, 0.04, 0.08]))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(6) * 0.04)


@pytest.mark.parametrize("size", [(161, 121), (1, 1), (500, 3)])
def test_odd_sides_grow_by_a_pixel(size, tmp_path):
    (picture,) = decode(record(tmp_path / "a.mp4", [0], size))
    assert (picture.width, picture.height) == tuple(side + side % 2 for side in size)
    assert picture.format.name == "yuv420p"


@pytest.mark.parametrize("state", [State.TRACKED, State.OCCLUDED])
def test_the_box_has_its_states_colour(state):
    original = frame()
    image = drawing.annotate(original, {0: Track(BOX, 1.0, state)}, set())
    assert tuple(image[55, 40]) == tuple(image[69, 60]) == drawing.STATE_COLOURS[state]
    assert tuple(image[55, 60]) == BACKGROUND
    assert np.array_equal(original.image, frame().image)


def test_the_id_and_a_loss_are_written_out():
    lost = Track(None, 0.0, State.LOST)
    first, second = (drawing.annotate(frame(), {target: lost}, set()) for target in (0, 1))
    assert tuple(first[2, 1]) == drawing.STATE_COLOURS[State.LOST]
    assert not np.array_equal(first, second)


@pytest.mark.parametrize(
    ("layer", "pixel"),
    [("mask", (50, 60)), ("threats", (100, 90)), ("features", (60, 55)), ("particles", (20, 100))],
)
def test_each_layer_marks_its_place_only_when_asked(layer, pixel):
    track = Track(
        BOX, 0.5, State.OCCLUDED, np.array([[False, False], [True, False]]), (Box(100, 80, 20, 20),)
    )
    particles = Particles(np.float32([[20, 100, 9, 9], [-5, 999, 9, 9]]), np.zeros(2, np.int32))
    inputs = {0: particles}, {0: Scores(np.float32([1, np.nan]))}, {0: OneFeature()}
    for layers in ({layer}, drawing.LAYERS.keys() - {layer}):
        image = drawing.annotate(frame(), {0: track}, layers, *inputs)
        assert (tuple(image[pixel[::-1]]) != BACKGROUND) == (layer in layers)


@pytest.mark.parametrize("box", [Box(-30, -30, 50, 50), Box(150, 110, 50, 50), Box(-90, 300, 20, 20)])
def test_a_masked_box_may_leave_the_frame(box):
    image = drawing.annotate(frame(), {0: Track(box, 0.5, State.OCCLUDED, np.ones((4, 4), bool))}, {"mask"})
    tint = np.array(BACKGROUND) // 2 + np.array(drawing.MASK) // 2
    assert (image == tint).all(axis=2).any() == (box.shared_area(Box(0, 0, 160, 120)) > 0)


PLAY = """async () => {
    const video = document.querySelector("video");
    const ended = new Promise((done, fail) => { video.onended = done; video.onerror = fail; });
    await video.play();
    await ended;
    const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext("2d");
    canvas.drawImage(video, 0, 0);
    return [video.duration, video.videoWidth, [...canvas.getImageData(130, 100, 1, 1).data]];
}"""


@pytest.mark.slow
def test_a_browser_plays_it_whole_or_cut_off(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with closing(Recorder(RecorderParams(tmp_path / "whole.mp4"))) as recorder:
        for index in range(40):
            recorder.step(frame(index / 25, (161, 121)), {})
        shutil.copy(tmp_path / "whole.mp4", tmp_path / "cut.mp4")  # what a kill would leave
    flags = ["--allow-file-access-from-files", "--disable-background-networking"]
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=flags).new_page()
        for name, shortest in ("whole", 1.599), ("cut", 1.0):
            (tmp_path / "page.html").write_text(f'<video muted src="{name}.mp4"></video>')
            page.goto((tmp_path / "page.html").as_uri())
            duration, width, (red, green, blue, _) = page.evaluate(PLAY)
            assert shortest <= duration < 1.601
            assert width == 162
            assert (blue, green, red) == pytest.approx(BACKGROUND, abs=4)
