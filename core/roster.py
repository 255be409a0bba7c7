"""Who is being tracked: checks commands, gives out ids and stamps frames."""

import math
from dataclasses import dataclass, field

from haartrack.errors import InputError
from haartrack.values import Box, Command, Frame

MAX_TARGETS = 1000
MIN_SIDE = 2  # pixels of a box that must lie in the frame, each way


@dataclass
class Roster:
    labels: dict[int, str] = field(default_factory=dict)
    next_id: int = 0
    step: int = 0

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
        box = _inside(command.box, width=frame.image.shape[1], height=frame.image.shape[0])
        self.labels[target] = command.label or self.labels.get(target, "")
        self.next_id = max(self.next_id, target + 1)
        return Command(box, target, self.labels[target])

    def stamp(self, frame: Frame, admitted: list[Command]) -> Frame:
        """Make the frame the next step."""
        self.step += 1
        stamps = tuple(admitted), frame.total, self.step - 1, dict(self.labels)
        return Frame(frame.image, frame.index, frame.time, *stamps, frame.paused, frame.preview, frame.live)


def _inside(box: Box, width: int, height: int) -> Box:
    """The part of a box that lies in the frame. A negative side means that it was dragged backwards."""
    if not all(map(math.isfinite, box)):
        raise InputError(f"box {box} must be four finite numbers")
    if box.w == 0 or box.h == 0:
        raise InputError(f"box {box} is empty: give it a width and a height")
    left, right = (min(max(x, 0), width) for x in sorted((box.x, box.x + box.w)))
    top, bottom = (min(max(y, 0), height) for y in sorted((box.y, box.y + box.h)))
    if left == right or top == bottom:
        raise InputError(f"box {box} lies outside the {width}x{height} frame")
    if min(right - left, bottom - top) < MIN_SIDE:
        raise InputError(f"box {box} is too small: each side needs {MIN_SIDE} pixels in the frame")
    return Box(float(left), float(top), float(right - left), float(bottom - top))
