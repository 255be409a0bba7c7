"""Boxes at later frames: a detector's output, an annotator's keyframes or an earlier run's tracks."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from haartrack.errors import InputError, suggest
from haartrack.roster import Roster
from haartrack.tables import Row, read_table
from haartrack.values import Box, Command, Frame, State

log = logging.getLogger(__name__)

_ALIASES = {
    alias: name
    for name, aliases in {
        "frame": "frame_id frame_index frame_idx frame_number frame_no",
        "id": "track track_id tracker_id target target_id object_id",
        "x": "left x1 xmin x_min xtl",
        "y": "top y1 ymin y_min ytl",
        "w": "width",
        "h": "height",
        "x2": "right xmax x_max xbr",
        "y2": "bottom ymax y_max ybr",
        "label": "class_name",
    }.items()
    for alias in aliases.split()
}
_OPTIONAL = ("id", "w", "h", "x2", "y2", "label", "state")
# MOTChallenge's files have no header, and count frames, ids and pixels from 1.
_MOT = ("frame", "id", "x", "y", "w", "h", "conf", "-", "-", "-")
_STATES = [state.value for state in State]


class _Entry(NamedTuple):
    frame: int
    command: Command
    row: Row


class Keyframes:
    """Hands out each command at its frame or, if a live source dropped that one, at the next."""

    def __init__(self, path: Path | None, boxes: Iterable[Box]) -> None:
        self._opening = [Command(box) for box in boxes]
        self._entries = deque(_read(path) if path else ())
        self._started = False

    def due(self, frame: Frame) -> tuple[Command, ...]:
        commands = []
        if not self._started:
            self._started = True
            self._entries = deque(self._rehearse(frame))
            commands += self._opening
        while self._entries and self._entries[0].frame <= frame.index:
            commands.append(self._entries.popleft().command)
        return tuple(commands)

    def report_unused(self) -> None:
        if self._entries:
            first = self._entries[0]
            log.warning("%s", first.row.error(f"frame {first.frame} lies beyond the end of the video"))

    def _rehearse(self, first: Frame) -> Iterator[_Entry]:
        """Try every command on the first frame, so that a wrong row stops the run before it begins."""
        roster = Roster()
        for command in self._opening:
            roster.admit(command, first)
        known = set(roster.labels)
        for entry in self._entries:
            box, target = entry.command.box, entry.command.target
            if entry.frame >= first.index and (box or target not in known or target in roster.labels):
                try:
                    target = roster.admit(entry.command, first).target
                except InputError as error:
                    raise entry.row.error(str(error)) from None
                yield entry
            if target is not None:  # to remove it again, or after a start that passed it by, does nothing
                known.add(target)
        if self._entries and not roster.next_id:
            raise InputError(f"{self._entries[0].row.path} has no box at or after frame {first.index}")


def _read(path: Path) -> list[_Entry]:
    rows = read_table(path, ("frame", "x", "y"), _OPTIONAL, aliases=_ALIASES, bare={9: _MOT[:9], 10: _MOT})
    entries = [entry for row in rows if (entry := _entry(row))]
    if not entries:
        raise InputError(f"{path} has no boxes")
    if "id" not in rows[0].cells and len({entry.frame for entry in entries}) > 1:
        raise InputError(f"{path} needs an id column to tell corrections from new targets (an empty id)")
    lines: dict[tuple[int, int | None], int] = {}
    for frame, command, row in entries:
        line = lines.setdefault((frame, command.target), row.line)
        if line != row.line and command.target is not None:
            raise row.error(f"line {line} already has this target at this frame")
    return sorted(entries, key=lambda entry: (entry.frame, entry.command.target is None))


def _entry(row: Row) -> _Entry | None:
    """The row's command, or None if it says only that a tracker had lost its target."""
    if (state := row.text("state").casefold()) and state not in _STATES:
        raise row.error(f"state is {row.text('state')!r}; {suggest(state, _STATES)}")
    base = int("conf" in row.cells)
    if state == State.LOST or (base and row.number("conf") == 0):
        return None
    frame = row.integer("frame") - base
    if frame < 0:
        raise row.error(f"frames count from {base}; got {row.text('frame')}")
    target = row.integer("id") - base if row.text("id") else None
    if target is not None and target < 0:
        raise row.error(f"ids count from {base}; got {row.text('id')}")
    box = _box(row, base)
    if box is None and target is None:
        raise row.error("it has neither a box to add nor an id to remove")
    return _Entry(frame, Command(box, target, row.text("label")), row)


def _box(row: Row, base: int) -> Box | None:
    corners = {"x2", "y2"} <= row.cells.keys()
    if not corners and not {"w", "h"} <= row.cells.keys():
        raise InputError(f"{row.path} needs the columns w and h, or x2 and y2")
    columns = ("x", "y", "x2", "y2") if corners else ("x", "y", "w", "h")
    if not any(map(row.text, columns)):
        return None
    x, y, w, h = numbers = [row.number(column) for column in columns]
    if all(map(math.isnan, numbers)):
        return None
    return Box(x, y, w - x, h - y) if corners else Box(x - base, y - base, w, h)
