import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from haartrack.errors import InputError
from haartrack.runtime.targets import MAX_TARGETS, MAX_WARNINGS, TargetRegistry
from haartrack.values import Box, Command, Frame

FRAME = Frame(np.zeros((60, 80, 3), np.uint8), 0, 0.0)
BOX = Box(10, 10, 20, 20)


def test_ids_count_up_survive_corrections_and_are_not_reused():
    registry = TargetRegistry()
    assert [registry.admit(Command(BOX, label=name), FRAME).target for name in "ab"] == [0, 1]
    assert registry.admit(Command(BOX, 0), FRAME) == Command(BOX, 0, "a")
    registry.admit(Command(None, 1), FRAME)
    assert registry.admit(Command(BOX), FRAME).target == 2
    assert registry.stamp(FRAME, []).labels == {0: "a", 2: ""}


@pytest.mark.parametrize(
    ("box", "kept"), [(Box(30, 30, -20, -20), BOX), (Box(70, -5, 20, 15), Box(70, 0, 10, 10))]
)
def test_a_box_is_turned_round_and_clipped(box, kept):
    assert TargetRegistry().admit(Command(box), FRAME).box == kept


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        (Box(1, 1, 0, 5), "empty"),
        (Box(80, 0, 9, 9), "outside the 80x60 frame"),
        (Box(79, 0, 9, 9), "too small"),
        (Box(0, 0, math.nan, 9), "finite"),
        (None, "no target"),
    ],
)
def test_a_refused_command_changes_nothing(box, cause):
    registry = TargetRegistry()
    with pytest.raises(InputError, match=cause):
        registry.admit(Command(box), FRAME)
    assert registry == TargetRegistry()


def test_targets_are_limited():
    registry = TargetRegistry(dict.fromkeys(range(MAX_TARGETS), ""), MAX_TARGETS)
    with pytest.raises(InputError, match="too many"):
        registry.admit(Command(BOX), FRAME)


@given(st.builds(Box, *[st.floats(-100, 100) | st.floats()] * 4))
def test_any_box_is_refused_or_lies_in_the_frame(box):
    try:
        x, y, w, h = TargetRegistry().admit(Command(box), FRAME).box
    except InputError:
        return
    assert 0 <= x < x + w <= 80 + 1e-9 and 0 <= y < y + h <= 60 + 1e-9


def play(registry, *commands):
    registry.stamp(FRAME, [registry.admit(command, FRAME) for command in commands])


def test_a_box_that_loses_a_real_share_is_reported_and_corners_are_recognised(caplog):
    play(
        TargetRegistry(),
        Command(Box(50, 30, 70, 50)),
        Command(Box(70, 0, 20, 20)),
        Command(Box(-1, 0, 20, 20)),
    )
    assert caplog.messages == [
        "target 0: 74% of box 50,30,70,50 lies outside the 80x60 frame, so it is clipped to 50,30,30,30; "
        "a box is x,y,w,h, so if those are corners, give 50,30,20,20",
        "target 1: 50% of box 70,0,20,20 lies outside the 80x60 frame, so it is clipped to 70,0,10,20",
    ]


def test_clipping_is_not_reported_for_a_trial_nor_at_every_frame_nor_without_end(caplog):
    edge, registry = Box(70, 0, 20, 20), TargetRegistry()
    TargetRegistry().admit(Command(edge), FRAME)
    for _ in range(5):
        play(registry, Command(edge, 0))
    assert len(caplog.messages) == 1
    play(registry, *[Command(edge)] * 50)
    assert len(caplog.messages) == MAX_WARNINGS
    assert "not reported" in caplog.messages[-1]
