"""Read a table of boxes: a detector's output, an annotator's keyframes or an earlier run's tracks."""

import logging
import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from haartrack.errors import InputError, suggest
from haartrack.io.tables import Row, read_table
from haartrack.stages.source.boxes.guesses import Scored, find_guesses
from haartrack.values import Box, Command, State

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
_OPTIONAL = ("id", "w", "h", "x2", "y2", "label", "state", "score", "hidden")
# MOTChallenge's files have no header, and count frames, ids and pixels from 1.
_MOT = ("frame", "id", "x", "y", "w", "h", "score", "mot", "-", "-")
_STATES = [state.value for state in State]
_FORMULA_GUARD = re.compile(r"^'(?='*\s*[-+=@])")  # what the CSV writer puts before such a label
_FRACTION = re.compile(r"0?[.,]\d")
_MOST_LISTED = 5


class Entry(NamedTuple):
    frame: int
    command: Command
    row: Row
    is_guess: bool = False  # a tracker's box: it can start a target, but corrects none

    @property
    def is_mot(self) -> bool:
        return "mot" in self.row.cells


def read_entries(path: Path) -> list[Entry]:
    """The table's commands, in the order of their frames."""
    rows = read_table(path, ("frame", "x", "y"), _OPTIONAL, aliases=_ALIASES, bare={9: _MOT[:9], 10: _MOT})
    entries = sorted(map(_entry, rows), key=lambda entry: (entry.frame, entry.command.target is None))
    entries = [entry for entry in entries if not (entry.is_mot and _score(entry.row) == 0)]  # "ignore"
    if _is_tracker_output(entries):
        entries = _mark_guesses(path, entries)
    else:
        entries = [entry for entry in entries if not _is_lost(entry.row)]
        _warn_of_scores(path, entries)
    if not entries:
        raise InputError(f"{path} has no boxes")
    if "id" not in rows[0].cells and len({entry.frame for entry in entries}) > 1:
        raise InputError(f"{path} needs an id column to tell corrections from new targets (an empty id)")
    lines: dict[tuple[int, int | None], int] = {}
    for frame, command, row, _ in entries:
        line = lines.setdefault((frame, command.target), row.line)
        if line != row.line and command.target is not None:
            raise row.error(f"line {line} already has this target at this frame")
    return entries


def list_some(items: Iterable[object]) -> str:
    """The first few of what may be thousands."""
    some = [str(item) for item in islice(items, _MOST_LISTED + 1)]
    return ", ".join(some[:_MOST_LISTED]) + " and more" * (len(some) > _MOST_LISTED)


def _is_tracker_output(entries: Sequence[Entry]) -> bool:
    """In MOTChallenge's ground truth, every score is 0 or 1."""
    if entries and entries[0].is_mot:
        return any(0 < (_score(entry.row) or 0) < 1 for entry in entries)
    columns = entries[0].row.cells if entries else {}
    return "score" in columns and ("state" in columns or "hidden" in columns)


def _warn_of_scores(path: Path, entries: Sequence[Entry]) -> None:
    """Scored boxes that follow one target may be a detector's corrections, or a tracker's guesses."""
    scored = [entry.command.target for entry in entries if _FRACTION.match(entry.row.text("score"))]
    targets = [target for target in scored if target is not None]
    if len(set(targets)) < len(targets):
        log.warning(
            "%s has scores but no state column, so every row is applied as a certain box. "
            "If they are a tracker's guesses, add that column; if not, delete the scores",
            path,
        )


def _mark_guesses(path: Path, entries: Sequence[Entry]) -> list[Entry]:
    boxes = [
        Scored(command.target, command.box, _score(row), _is_lost(row), row)
        for _, command, row, _ in entries
        if command.box
    ]
    guesses, doubtful = find_guesses(boxes)
    if guesses:
        given = list_some(sorted(it.row.line for it in boxes if it.row.line not in guesses))
        log.warning(
            "%s is a tracker's output: %s, and its %d other boxes are guesses, to be tracked again. "
            "To make a row that you changed hold, %s%s",
            path,
            f"lines taken as a person's are {given}" if given else "no line is marked as a person's",
            len(guesses),
            "set its score to 1" if entries[0].is_mot else "clear its score",
            f" (did you change line {list_some(sorted(doubtful))}?)" if doubtful else "",
        )
    marked = [
        entry._replace(is_guess=entry.row.line in guesses or (not entry.command.box and _is_lost(entry.row)))
        for entry in entries
    ]
    kept = [entry for entry in marked if not (entry.is_guess and _is_lost(entry.row))]
    if not entries[0].is_mot:  # a lost target has rows too, so one whose rows stop was removed
        frames = {entry.frame for entry in marked}
        kept += [
            Entry(last.frame + 1, Command(None, target), last.row)
            for target, last in {entry.command.target: entry for entry in marked}.items()
            if last.is_guess and last.frame + 1 in frames
        ]
    return sorted(kept, key=lambda entry: entry.frame)


def _is_lost(row: Row) -> bool:
    return row.text("state").casefold() == State.LOST


def _score(row: Row) -> float | None:
    return row.number("score") if row.text("score") else None


def _entry(row: Row) -> Entry:
    if (state := row.text("state").casefold()) and state not in _STATES:
        raise row.error(f"state is {row.text('state')!r}; {suggest(state, _STATES)}")
    base = int("mot" in row.cells)
    frame = row.integer("frame") - base
    if frame < 0:
        raise row.error(f"frames count from {base}; got {row.text('frame')}")
    target = row.integer("id") - base if row.text("id") else None
    if target is not None and target < 0:
        raise row.error(f"ids count from {base}; got {row.text('id')}")
    box = _box(row, base)
    if box is None and target is None:
        raise row.error("it has neither a box to add nor an id to remove")
    label = row.text("label") if row.is_json else _FORMULA_GUARD.sub("", row.text("label"))
    return Entry(frame, Command(box, target, label), row)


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
