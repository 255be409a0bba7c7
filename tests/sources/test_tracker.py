"""`Tracker`, `MultiTracker` and `track`, on the default pipeline."""

import copy
import gc
import pickle
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import cv2
import numpy as np
import pytest

import haartrack
from haartrack import Box, MultiTracker, State, Tracker
from haartrack.errors import InputError
from haartrack.tools.scene import Scene
from haartrack.values import PerTarget, Track
from support.videos import write_video

SCENE = Scene((320, 180), length=16)
FRAMES = list(SCENE)
BOX = SCENE.box(0)


def follow(frames=FRAMES, box=BOX, tracker=None):
    tracker = tracker or Tracker()
    tracker.init(frames[0], box)
    return carry_on(tracker, frames[1:])


def carry_on(tracker, frames):
    return [(tracker.update(frame), tracker.result.box, tracker.getTrackingScore()) for frame in frames]


def on_target(results):
    return all(ok and box.overlap(SCENE.box(n)) > 0.5 for n, ((ok, _), box, _) in enumerate(results, 1))


@pytest.fixture(scope="module")
def expected():
    return follow()


def test_it_answers_in_the_types_of_an_opencv_tracker(expected):
    assert on_target(expected)
    (ok, box), _, score = expected[-1]
    assert (type(ok), type(box), [*map(type, box)], type(score)) == (bool, tuple, [int] * 4, float)
    assert 0 < score <= 1


def test_it_is_created_and_takes_umats_as_an_opencv_tracker_does(expected):
    assert follow(list(map(cv2.UMat, FRAMES)), tracker=Tracker.create()) == expected
    assert follow(tracker=Tracker.create("wang2005", 1)) == follow(tracker=Tracker("wang2005", 1)) != expected
    with pytest.raises(InputError, match="could not be read"):
        Tracker().init(cv2.UMat(), BOX)


class Counted:
    """Counts its instances that are open."""

    open: ClassVar[int] = 0

    def __init__(self):
        Counted.open += 1

    def step(self, tracks: PerTarget[Track]) -> PerTarget[Track]:
        return tracks

    def close(self):
        Counted.open -= 1


@pytest.fixture
def counted(tmp_path):
    stage = f"{{ class = '{__name__}.Counted', inputs.tracks = 'occlusion.tracks' }}"
    (tmp_path / "counted.toml").write_text(f"extends = 'default'\nstages.counted = {stage}")
    yield tmp_path / "counted.toml"
    assert Counted.open == 0


def test_closing_closes_each_stage_once_and_init_opens_them_again(counted, expected):
    with Tracker(counted) as tracker:
        tracker.close()
        tracker.init(FRAMES[0], BOX)
        tracker.init(FRAMES[0], BOX)
        with pytest.raises(InputError, match="outside"):
            tracker.init(FRAMES[0], (900, 0, 9, 9))
        assert Counted.open == 1
        tracker.close()
        tracker.close()
        assert Counted.open == 0 and tracker.result.box == pytest.approx(BOX)
        with pytest.raises(InputError, match="the tracker is closed"):
            tracker.update(FRAMES[1])
        assert follow(tracker=tracker) == expected


def test_a_multitracker_closes_with_its_block(counted):
    with MultiTracker(counted) as tracker:
        tracker.update(FRAMES[0], add=[BOX])
        assert Counted.open == 1
    with pytest.raises(InputError, match="the tracker is closed"):
        tracker.update(FRAMES[1])
    tracker = Tracker()
    assert tracker.init(image=FRAMES[0], boundingBox=BOX.rounded()) is None
    assert tracker.update(image=FRAMES[1])[0]


def read_only(frame):
    return np.frombuffer(frame.tobytes(), np.uint8).reshape(frame.shape)


def grey(frame):
    return cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)


@pytest.mark.parametrize(
    "form",
    [
        read_only,
        lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA),
        lambda frame: np.pad(frame, ((3, 3), (5, 5), (0, 1)))[3:-3, 5:-5, :3],
        lambda frame: np.pad(frame, ((3, 3), (5, 5), (0, 0)))[3:-3, 5:-5],
        lambda frame: frame.astype(np.uint16) * 257,
        lambda frame: frame / 255,
        lambda frame: frame.astype(np.float32),
    ],
    ids=["read-only", "bgra", "strided", "crop", "uint16", "0..1", "0..255"],
)
def test_the_same_pictures_in_another_form_give_the_same_boxes(expected, form):
    assert follow([form(frame) for frame in FRAMES]) == expected


@pytest.mark.parametrize(
    "form",
    [grey, lambda frame: grey(frame)[..., None], lambda frame: 7400 + grey(frame).astype(np.uint16) // 2],
    ids=["grey", "one channel", "thermal"],
)
def test_grey_frames_are_tracked(form):
    assert on_target(follow([form(frame) for frame in FRAMES]))


def test_a_caller_may_read_every_frame_into_one_buffer(expected):
    buffer, tracker = FRAMES[0].copy(), Tracker()
    tracker.init(buffer, BOX)
    assert carry_on(tracker, (np.copyto(buffer, frame) or buffer for frame in FRAMES[1:])) == expected


@pytest.mark.filterwarnings("error")
def test_black_frames_are_not_claimed_and_the_target_is_found_after_them():
    black = np.zeros_like(FRAMES[0])
    results = follow([*FRAMES[:4], *[black] * 8, *FRAMES[4:]])
    assert results[10][0] == (False, (0, 0, 0, 0))
    assert all(0 <= score <= 1 for _, _, score in results)
    assert results[-1][1].overlap(SCENE.box(len(FRAMES) - 1)) > 0.5


@pytest.mark.filterwarnings("error")
def test_a_start_on_a_black_frame_gives_numbers():
    for _, box, score in follow([np.zeros_like(FRAMES[0])] * 4 + FRAMES[:4]):
        assert 0 <= score <= 1
        assert box is None or np.isfinite(box).all()


@pytest.mark.parametrize(
    "box",
    [list(BOX), np.array(BOX), np.array([BOX]), [repr(side) for side in BOX]],
    ids=["list", "array", "row", "text"],
)
def test_a_box_may_come_in_any_form(expected, box):
    assert follow(FRAMES[:3], box) == expected[:2]


def test_a_box_dragged_backwards_is_the_same_box():
    x, y, w, h = BOX.rounded()
    assert follow(FRAMES[:3], (x + w, y + h, -w, -h)) == follow(FRAMES[:3], (x, y, w, h))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("box", "inside"),
    [
        ((40, 150, 500, 10), None),
        ((300, 20, 10, 300), None),
        ((-40, 100, 80, 60), (0, 100, 40, 60)),
        ((200, 100, 2, 2), None),
        ((0, 0, 640, 360), None),
    ],
    ids=["wide", "tall", "half outside", "tiny", "whole frame"],
)
def test_an_odd_box_follows_a_drifting_texture(box, inside):
    noise = np.random.default_rng(0).integers(0, 128, (100, 170, 3), np.uint8)
    texture = cv2.resize(noise, (680, 400)) + cv2.resize(noise[:10, :17], (680, 400))
    frames = [texture[20 - n // 2 :, 20 - n :][:360, :640] for n in range(13)]
    (ok, _), found, _ = follow(frames, box)[-1]
    start = Box(*inside or box)
    assert ok
    moved = start._replace(x=start.x + 12, y=start.y + 6).within(Box(0, 0, 640, 360))
    error = np.subtract(found.centre, moved.centre)
    assert (abs(error) < 1 + np.array(start[2:]) / 80).all()
    assert found[2:] == pytest.approx(start[2:], rel=0.25)


def test_what_is_refused_leaves_the_tracker_as_it_was(expected):
    tracker = Tracker()
    with pytest.raises(InputError, match="call init"):
        tracker.update(FRAMES[0])
    tracker.init(FRAMES[0], BOX)
    for frame, cause in [
        (None, "is None: the video has ended"),
        (FRAMES[1][:100], "is 320x100, but the first was 320x180"),
        (FRAMES[1].transpose(2, 0, 1), r"shaped \(3, 180, 320\)"),
        ((True, FRAMES[1]), "must be numbers shaped"),
        ("frame.png", "must be numbers shaped"),
    ]:
        with pytest.raises(InputError, match=cause):
            tracker.update(frame)
    with pytest.raises(InputError, match="never falls"):
        tracker.update(FRAMES[1], time=-1)
    for box, cause in [
        ((1, 2, 3), "four numbers"),
        (None, "four numbers"),
        ((0, 0, 0, 0), "is empty"),
        ((400, 0, 9, 9), "outside the 320x180 frame"),
        ((5, 5, 1, 1), "too small"),
        ((5, np.nan, 9, 9), "finite"),
    ]:
        with pytest.raises(InputError, match=cause):
            tracker.init(FRAMES[1], box)
    assert carry_on(tracker, FRAMES[1:]) == expected


def test_init_starts_afresh(expected):
    tracker = Tracker()
    follow([frame[:150, :200] / 255 for frame in FRAMES[:4]], (90, 90, 30, 20), tracker)
    assert follow(tracker=tracker) == expected


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda tracker: pickle.loads(pickle.dumps(tracker))])
def test_a_copy_made_mid_clip_carries_on_alike(expected, clone):
    tracker = clone(Tracker())
    follow(FRAMES[:7], BOX, tracker)
    twin = clone(tracker)
    assert carry_on(tracker, FRAMES[7:]) == carry_on(twin, FRAMES[7:]) == expected[6:]


def test_trackers_in_threads_do_not_disturb_each_other(expected):
    boxes = [BOX, SCENE.lookalike(0)] * 2
    with ThreadPoolExecutor(len(boxes)) as pool:
        results = list(pool.map(lambda box: follow(box=box), boxes))
    assert results == [expected, follow(box=boxes[1])] * 2


@pytest.mark.parametrize("count", [40, pytest.param(1000, marks=pytest.mark.slow)])
def test_dropped_trackers_leave_nothing_behind(count):
    def held_after(trackers):
        for _ in range(trackers):
            follow(FRAMES[:2])
        gc.collect()
        return np.array([len(gc.get_objects()), tracemalloc.get_traced_memory()[0], threading.active_count()])

    tracemalloc.start()
    try:
        before = held_after(5)
        objects, memory, threads = held_after(count) - before
    finally:
        tracemalloc.stop()
    assert objects < count
    assert memory < 200_000
    assert threads <= 0


HOST_PROGRAM = """
import logging, os, random, signal, sys, warnings
import cv2, numba, numpy as np

def settings():
    return (cv2.getNumThreads(), dict(os.environ), np.geterr(), np.random.get_state()[1].tolist(),
            random.getstate(), signal.getsignal(signal.SIGINT), logging.root.handlers[:], logging.root.level,
            sys.path[:], sys.getswitchinterval(), "av" in sys.modules)

cv2.setNumThreads(3)
before = settings()
import haartrack
tracker, frame = haartrack.Tracker(), np.random.default_rng(0).random((90, 120))
tracker.init(frame, (30, 30, 20, 20))
tracker.update(frame)
assert settings() == before
"""


def test_it_leaves_the_settings_of_its_host_alone():
    subprocess.run([sys.executable, "-c", HOST_PROGRAM], check=True)


def test_several_targets_are_added_corrected_and_removed():
    tracker = MultiTracker()
    assert tracker.update(FRAMES[0]) == {}
    assert list(tracker.update(FRAMES[1], add=np.array([SCENE.box(1), (150, 140, 30, 30)]))) == [0, 1]
    with pytest.raises(InputError, match="no target 5"):
        tracker.update(FRAMES[2], remove=[0, 5])
    assert tracker.update(FRAMES[2], correct={1: SCENE.lookalike(2)})[1].box == pytest.approx(
        SCENE.lookalike(2)
    )
    tracks = [tracker.update(frame) for frame in FRAMES[3:9]][-1]
    assert tracks[0].box.overlap(SCENE.box(8)) > 0.5
    assert tracks[1].box.overlap(SCENE.lookalike(8)) > 0.5
    assert list(tracker.update(FRAMES[9], remove=[np.int64(0)], add=[SCENE.box(9)])) == [1, 2]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("scene") / "scene.mp4", images=FRAMES)


def test_track_gives_what_a_tracker_gives(video):
    steps = list(haartrack.track(video, BOX, start=np.int64(0), end=10))
    tracker = Tracker()
    tracker.init(steps[0][0].image, BOX, time=0)
    assert len(steps) == 10
    for frame, tracks in steps[1:]:
        tracker.update(frame.image, time=frame.time)
        assert tracks[0].box == tracker.result.box


def test_a_loop_steers_its_run(video):
    threads, ids = threading.active_count(), []
    with haartrack.track(str(video), np.array([BOX])) as run:
        for frame, tracks in run:
            ids.append(list(tracks))
            if frame.index == 0:
                run.add((150, 140, 30, 30), "twin")
            elif frame.index == 1:
                run.correct(1, SCENE.lookalike(2))
            elif frame.index == 2:
                run.remove(0)
            elif frame.index == 4:
                break
    assert ids == [[0], [0, 1], [0, 1], [1], [1]]
    assert (frame.labels, tracks[1].state) == ({1: "twin"}, State.TRACKED)
    assert tracks[1].box.overlap(SCENE.lookalike(4)) > 0.5
    assert threading.active_count() == threads


def test_a_runs_own_tracks_serve_as_keyframes(video, tmp_path):
    out = tmp_path / "tracks.csv"
    first = list(haartrack.track(video, [BOX, SCENE.lookalike(0)], end=5, settings={"out.path": out}))
    again = list(haartrack.track(video, keyframes=out, start=2, end=5))
    assert len(again) == 3
    for target in 0, 1:
        assert again[0][1][target].box == pytest.approx(first[2][1][target].box, abs=0.02)
        assert again[2][1][target].box.overlap(first[4][1][target].box) > 0.8
