import logging
from queue import SimpleQueue

import numpy as np
import pytest

from haartrack.runtime import pacing
from haartrack.runtime.feed import FrameFeed
from haartrack.values import Box, Command, Frame, Playback

BOX = Box(1.0, 1.0, 4.0, 4.0)
IMAGE = np.zeros((8, 8, 3), np.uint8)


class Paused(Exception):
    """The feed would have waited for a request."""


class Requests(SimpleQueue):
    def get(self):
        if self.empty():
            raise Paused
        return super().get()


class Run:
    """A feed on 100 frames at 25 a second. Raising `index` drops frames, as a live source does."""

    def __init__(self, *requests, total=100, opening=()):
        self.index, self._total, self._opening = 0, total, opening
        self.requests = Requests()
        self.feed = FrameFeed(self._read, self.requests)
        self.ask(*requests)

    def _read(self):
        index, self.index = self.index, self.index + 1
        commands = () if index else self._opening
        return (
            Frame(IMAGE, index, index / 25, commands, self._total, live=not self._total)
            if index < 100
            else None
        )

    def ask(self, *requests):
        for request in requests:
            self.requests.put(request)

    def until_paused(self, *requests):
        self.ask(*requests)
        frames = []
        with pytest.raises(Paused):
            while True:
                frames.append(self.feed.next_step())
        return frames


class Clock:
    now = 1000.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(pacing, "time", clock := Clock())
    return clock


@pytest.mark.parametrize("total", [100, None])
def test_boxes_drawn_on_a_preview_apply_to_that_very_frame(total):
    run = Run(total=total, opening=(Command(BOX, label="given"),))
    (shown,) = run.until_paused(Playback.PREVIEW)
    assert (shown.index, shown.preview, shown.paused, shown.labels) == (0, True, True, {0: "given"})

    run.ask(Command(BOX, label="drawn"), Playback.RESUME)
    frames = list(iter(run.feed.next_step, None))
    assert frames[0].commands == (Command(BOX, 0, "given"), Command(BOX, 1, "drawn"))
    assert [(it.index, it.step, it.revised) for it in frames] == [(n, n + 1, n == 0) for n in range(100)]
    assert not any(frame.preview or frame.paused for frame in frames)


@pytest.mark.parametrize("total", [100, None])
@pytest.mark.parametrize("index", [34, 99])
@pytest.mark.parametrize("then", [Playback.RESUME, Playback.STOP])
def test_a_box_drawn_mid_run_belongs_to_the_frame_shown(total, index, then):
    run = Run(total=total)
    for _ in range(index):
        run.feed.next_step()
    (shown,) = run.until_paused(Playback.PREVIEW)
    run.index += 0 if total else 30  # the camera went on while the user drew
    run.ask(Command(BOX), then)
    revised = run.feed.next_step()
    assert (shown.index, revised.index, revised.time) == (index, index, shown.time)
    assert (revised.commands, revised.revised, revised.preview) == ((Command(BOX, 0),), True, False)


def test_a_preview_that_nobody_draws_on_is_tracked_once():
    run = Run()
    frames = run.until_paused(Playback.PREVIEW) + run.until_paused(Playback.PREVIEW)
    run.ask(Playback.RESUME)
    frames += iter(run.feed.next_step, None)
    assert [(it.index, it.step, it.preview) for it in frames] == [(n, n, n < 2) for n in range(100)]


def test_a_step_gives_one_frame_that_says_it_is_the_last():
    run = Run(Playback.PAUSE)
    for index in range(3):
        assert [(it.index, it.paused) for it in run.until_paused(Playback.STEP)] == [(index, True)]


def test_a_box_drawn_in_a_pause_of_a_live_source_applies_next_to_the_picture_seen():
    run = Run(total=None)
    (seen,) = run.until_paused(Playback.STEP)
    for _ in range(2):
        run.index += 30  # the camera went on while the user drew
        present = run.index
        applied, seen_next = run.until_paused(Command(BOX), Playback.STEP)
        assert (applied.index, len(applied.commands)) == (seen.index + 1, 1)
        assert (seen_next.index, seen_next.paused) == (present, True)
        seen = seen_next


def test_stepping_through_a_pipe_loses_no_frame_and_adds_none():
    run = Run(total=None)
    assert [[it.index for it in run.until_paused(Playback.STEP)] for _ in range(3)] == [[0], [1], [2]]


@pytest.mark.parametrize("first", [Playback.PAUSE, Playback.PREVIEW])
def test_a_stop_ends_a_paused_run(first):
    run = Run()
    run.until_paused(first)
    run.ask(Playback.STOP)
    assert run.feed.next_step() is None


def test_a_silent_source_still_hears_a_stop():
    requests = SimpleQueue()

    def read():
        requests.put(Playback.STOP)
        raise BlockingIOError

    assert FrameFeed(read, requests).next_step() is None


def test_a_bad_command_is_dropped_and_the_next_applies(caplog):
    with caplog.at_level(logging.WARNING):
        frame = Run(Command(Box(50, 50, 4, 4)), Command(BOX)).feed.next_step()
    assert frame.commands == (Command(BOX, 0),)
    assert "outside the 8x8 frame" in caplog.text


@pytest.mark.parametrize(
    ("requests", "total", "seconds"),
    [
        ([Playback.PACE], 100, 99 / 25),
        ([], 100, 0),
        ([Playback.PACE, Playback.RUSH], 100, 0),
        ([Playback.PACE], None, 0),
    ],
)
def test_only_a_paced_file_takes_its_own_time(clock, requests, total, seconds):
    began = clock.now
    assert len(list(iter(Run(*requests, total=total).feed.next_step, None))) == 100
    assert clock.now - began == pytest.approx(seconds, abs=1 / 25 + 1e-6)


def test_pacing_makes_up_for_a_hiccup_but_not_for_a_pause(clock):
    run = Run(Playback.PACE)

    def seconds_for_ten(after):
        began, clock.now = clock.now, clock.now + after
        for _ in range(10):
            run.feed.next_step()
        return clock.now - began

    seconds_for_ten(after=0)
    assert seconds_for_ten(after=0.09) == pytest.approx(0.4)
    assert seconds_for_ten(after=60) == pytest.approx(60.36)
