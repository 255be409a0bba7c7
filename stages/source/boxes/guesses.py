"""Distinguish a person's rows from a tracker's guesses, in a run's output that may have been corrected."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from haartrack.io.tables import Row
from haartrack.values import Box

LONGEST_CERTAIN_RUN = 10  # consecutive rows that score 1; more may come from a tracker that always does

_AS_WRITTEN = re.compile(r"-?\d+\.\d\d?")  # how every writer spells a box's numbers
_FEW = 3  # up to this many marked rows are never taken for a program's rounding
_JUMP = 0.4  # overlap by which a row's neighbours match each other better than they match it


class Scored(NamedTuple):
    """A table row that has a box, with its score."""

    target: int | None
    box: Box
    score: float | None  # None if the cell was cleared
    is_lost: bool
    row: Row


class Verdict(NamedTuple):
    """The line numbers of the tracker's guesses."""

    guesses: set[int]
    doubtful: list[int]  # guesses that may be a person's after all


def find_guesses(rows: Sequence[Scored]) -> Verdict:
    """`rows` are in the order of their frames."""
    tracks = defaultdict(list)
    for it in rows:
        tracks[it.target].append(it)
    tracks.pop(None, None)  # a run gives every row an id
    scored = [it for track in tracks.values() for it in track[1:] if it.score is not None]
    # A spreadsheet saves 1.0 as 1 and 128.0 as 128, which then proves nothing.
    keeps_spelling = all("." in it.row.text("score") for it in scored) and all(
        "." in track[0].row.text("score") for track in tracks.values()
    )
    retyped = _unless_usual([it for it in scored if keeps_spelling and _is_retyped(it.row)], scored)
    whole = _unless_usual([it for it in scored if all(number.is_integer() for number in it.box)], scored)
    verdict = Verdict(set(), [])
    for track in tracks.values():
        certain = set(_certain_lines(track))
        for at, it in enumerate(track):
            line, before = it.row.line, track[max(at - 1, 0)]
            if line in certain or line in retyped or (line in whole and it.box != before.box):
                continue
            verdict.guesses.add(line)
            after = track[min(at + 1, len(track) - 1)]
            jump = before.box.overlap(after.box) - max(it.box.overlap(before.box), it.box.overlap(after.box))
            if it.is_lost or jump > _JUMP:
                verdict.doubtful.append(line)
    return verdict


def _certain_lines(track: Sequence[Scored]) -> Iterable[int]:
    """The lines whose score is cleared, or is 1, which a run writes where it was given a box."""
    yield from (it.row.line for it in track if it.score is None)
    for is_certain, group in groupby(track, lambda it: it.score == 1):
        if is_certain and len(run := list(group)) <= LONGEST_CERTAIN_RUN:
            yield from (it.row.line for it in run)


def _is_retyped(row: Row) -> bool:
    return not all(_AS_WRITTEN.fullmatch(row.text(column)) for column in "xywh")


def _unless_usual(marked: Sequence[Scored], rows: Sequence[Scored]) -> set[int]:
    """The marked lines, or none if so many are marked that a program must have written them that way."""
    is_usual = len(marked) > max(_FEW, len(rows) / 2)
    return set() if is_usual else {it.row.line for it in marked}
