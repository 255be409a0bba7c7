"""What the viewer keeps of a run."""

import resource
from itertools import accumulate, pairwise

from hypothesis import given
from hypothesis import strategies as st

from haartrack.stages.sinks.formats import Row, Step
from haartrack.stages.web.journal import Journal
from haartrack.stages.web.timeline import BINS, MAX_LANES, Timeline
from haartrack.values import Box, State


def step(index, targets=(0,), lost=False):
    found = (None, 0.1, State.LOST) if lost else (Box(1, 2, 3, 4), 0.9, State.TRACKED)
    return Step(index, index / 25, (64, 48), tuple(Row(target, *found, 0.0, "") for target in targets))


@given(st.integers(1, 5 * BINS), st.floats(0, 1, exclude_max=True))
def test_one_lost_frame_stays_in_sight_however_long_the_run(length, share):
    timeline, lost = Timeline(), int(length * share)
    for index in range(length):
        timeline.add(step(index, lost=index == lost))
    described = timeline.describe()
    (lane,), place = described["lanes"], lost // described["stride"]
    assert min(length, BINS // 2) <= len(lane["scores"]) <= BINS
    assert lane["scores"] == [10 if bin == place else 90 for bin in range(len(lane["scores"]))]
    assert lane["states"].replace("t", " ").rstrip() == " " * place + "l"


@given(st.lists(st.integers(1, 3 * BINS), min_size=2, max_size=20), st.integers(0, 10**6), st.data())
def test_an_event_lies_at_its_frame_however_many_were_dropped(gaps, first, data):
    frames = list(accumulate(gaps, initial=first))
    lost, found = data.draw(st.sampled_from(list(pairwise(frames))))
    timeline = Timeline()
    for index in frames:
        timeline.add(step(index, lost=index == lost))
    described = timeline.describe()
    (lane,), stride = described["lanes"], described["stride"]
    assert (described["first"], described["last"]) == (first, frames[-1])
    assert len(lane["states"]) == (frames[-1] - first) // stride + 1 <= BINS
    assert None not in lane["scores"]
    start, end = ((index - first) // stride for index in (lost, found - 1))
    assert lane["states"].rstrip("t") == "t" * start + "l" * (end - start + 1)


def test_new_targets_take_the_lanes_of_removed_ones():
    timeline = Timeline()
    for index in range(1, 100):
        timeline.add(step(index, targets=(0, index)))
    lanes = timeline.describe()["lanes"]
    assert [lane["id"] for lane in lanes] == [0, *range(101 - MAX_LANES, 100)]
    assert lanes[-1]["scores"] == [None] * 98 + [90]


def test_a_full_disk_cuts_the_journal_short_and_says_so(tmp_path):
    journal = Journal(tmp_path / "journal")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        for index in range(100):
            journal.append(step(index))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert 0 < journal.steps < 100
    assert journal.failure == f"Downloads stop before frame {journal.steps}: File too large."
    with journal.export("mot") as file:
        assert len(file.readlines()) == journal.steps
