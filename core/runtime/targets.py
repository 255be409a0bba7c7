"""The current targets of a run: validates commands, assigns ids and labels frames."""

import logging
import math
from dataclasses import dataclass, field

from haartrack.errors import InputError
from haartrack.values import Box, Command, Frame

log = logging.getLogger(__name__)

MAX_TARGETS = 1000
MIN_SIDE = 2  # pixels of a box that must lie in the frame, each way
NOTABLE_LOSS = 0.1  # the share of a box that clipping may take without a warning
MAX_WARNINGS = 10  # about clipping, in one run: a detector may give boxes at the edge all day


class NoPixelsError(InputError):
    """A box has too little inside the frame to track."""


@dataclass
class TargetRegistry:
    labels: dict[int, str] = field(default_factory=dict)
    next_id: int = 0
    step: int = 0
    # `stamp` logs these, so a registry that is only used to validate commands logs nothing.
    _unreported: list[tuple[int, str]] = field(default_factory=list)
    # For each target, the step of its last clipping.
    _last_clipped: dict[int, int] = field(default_factory=dict)
    _warnings: int = 0

    def admit(self, command: Command, frame: Frame) -> Command:
        """Return the command with its id set and its box clipped, or raise and change nothing."""
        target = self.next_id if command.target is None else command.target
        if command.box is None:
            if target not in self.labels:
                raise InputError(f"there is no target {command.target} to remove")
            del self.labels[target]
            return command
        if not 0 <= target < 2**31:
            raise InputError(f"a target's id counts from 0 and stays under 2^31; got {target}")
        if target not in self.labels and len(self.labels) == MAX_TARGETS:
            raise InputError(f"too many targets: the limit is {MAX_TARGETS}")
        box = _inside(command.box, *frame.size)
        if loss := describe_clipping(command.box, box, frame):
            self._unreported.append((target, loss))
        self.labels[target] = command.label or self.labels.get(target, "")
        self.next_id = max(self.next_id, target + 1)
        return Command(box, target, self.labels[target])

    def stamp(self, frame: Frame, admitted: list[Command]) -> Frame:
        """Return the frame with its step number, its admitted commands and the current targets' labels."""
        if self._unreported:
            self._report_clipping()
        self.step += 1
        stamps = tuple(admitted), frame.total, self.step - 1, dict(self.labels)
        return Frame(frame.image, frame.index, frame.time, *stamps, frame.paused, frame.preview, frame.live)

    def _report_clipping(self) -> None:
        """A target that is clipped in consecutive frames is reported only once."""
        for target, loss in self._unreported:
            if self._warnings < MAX_WARNINGS and self._last_clipped.get(target) != self.step - 1:
                self._warnings += 1
                last = " (further clipping is not reported)" * (self._warnings == MAX_WARNINGS)
                log.warning("target %d: %s%s", target, loss, last)
        self._last_clipped = {target: self.step for target, _ in self._unreported}
        self._unreported.clear()


def describe_clipping(given: Box, kept: Box, frame: Frame) -> str:
    """What a user should know about a box that was clipped to `kept`. Empty if it lost little."""
    lost = 1 - kept.area / abs(given.area)
    if lost <= NOTABLE_LOSS:
        return ""
    width, height = frame.size
    text = f"{lost:.0%} of box {given} lies outside the {width}x{height} frame, so it is clipped to {kept}"
    left, top, right, bottom = given
    if 0 <= left < right <= width and 0 <= top < bottom <= height:
        as_sides = Box(left, top, right - left, bottom - top)
        text += f"; a box is x,y,w,h, so if those are corners, give {as_sides}"
    return text


def _inside(box: Box, width: int, height: int) -> Box:
    """The part of a box that lies in the frame. A negative side means that it was dragged backwards."""
    if not all(map(math.isfinite, box)):
        raise InputError(f"box {box} must be four finite numbers")
    if box.w == 0 or box.h == 0:
        raise NoPixelsError(f"box {box} is empty: give it a width and a height")
    left, right = (min(max(x, 0), width) for x in sorted((box.x, box.x + box.w)))
    top, bottom = (min(max(y, 0), height) for y in sorted((box.y, box.y + box.h)))
    if left == right or top == bottom:
        raise NoPixelsError(f"box {box} lies outside the {width}x{height} frame")
    if min(right - left, bottom - top) < MIN_SIDE:
        raise NoPixelsError(f"box {box} is too small: each side needs {MIN_SIDE} pixels in the frame")
    return Box(float(left), float(top), float(right - left), float(bottom - top))
