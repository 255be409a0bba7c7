"""Tracks as text. Each format is a small writer over a text stream: `write` every step, then `finish`."""

import csv
import errno
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from html import escape
from typing import ClassVar, NamedTuple, Self, TextIO

from haartrack.errors import InputError
from haartrack.values import Box, Frame, PerTarget, State, Track


class Row(NamedTuple):
    target: int
    box: Box | None
    score: float
    state: State
    hidden: float
    label: str


class Step(NamedTuple):
    """One frame's results without its pixels: small enough to keep for a whole run."""

    frame: int
    time: float
    size: tuple[int, int]
    rows: tuple[Row, ...]

    @classmethod
    def of(cls, frame: Frame, tracks: PerTarget[Track]) -> Self:
        rows = tuple(
            Row(target, track.box, track.score, track.state, track.hidden, frame.labels.get(target, ""))
            for target, track in sorted(tracks.items())
        )
        return cls(frame.index, frame.time, frame.size, rows)


class Writer:
    """Writes one format as text. The stream must not translate line ends."""

    suffix: ClassVar[str]  # of the files that `batch` and the viewer's downloads name
    selected_by: ClassVar[tuple[str, ...]] = ()  # the extensions of `--out` that choose this format
    media_type: ClassVar[str] = "text/plain"  # of a download
    lossless: ClassVar[bool] = False  # every column of every row is written as the run goes
    single_target: ClassVar[bool] = False

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    @classmethod
    def check_targets(cls, count: int) -> None:
        if cls.single_target and count > 1:
            *others, last = (name for name, writer in FORMATS.items() if not writer.single_target)
            advice = f"use {', '.join(others)} or {last} for several"
            raise InputError(f"the {cls.__name__.lower()} format holds one target: {advice}")

    def write(self, step: Step) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Write whatever had to wait for the last step."""

    def close(self) -> None:
        """Free what the writer holds. The stream stays open."""


class DocumentWriter(Writer):
    """For a format that cannot be appended to. It collects the steps, and can write them out at any time."""

    def write_document(self, stream: TextIO) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        self.write_document(self._stream)


COLUMNS = ("frame", "time", "id", "x", "y", "w", "h", "score", "state", "hidden", "label")


class Csv(Writer):
    suffix = ".csv"
    selected_by = (".csv",)
    media_type = "text/csv"
    lossless = True

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._table = csv.writer(stream, lineterminator="\n")
        self._table.writerow(COLUMNS)

    def write(self, step: Step) -> None:
        for row in step.rows:
            # A spreadsheet runs a cell that starts with one of these as a formula. A label that has
            # apostrophes before one gets another too, so that a reader can always take one off.
            label = re.sub(r"^(?='*\s*[-+=@])", "'", _printable(row.label))
            self._table.writerow(_values(step, row._replace(label=label)))


class JsonLines(Writer):
    suffix = ".jsonl"
    selected_by = (".jsonl", ".ndjson")
    media_type = "application/jsonl"
    lossless = True

    def write(self, step: Step) -> None:
        for row in step.rows:
            print(json.dumps(dict(zip(COLUMNS, _values(step, row), strict=True))), file=self._stream)


class Mot(Writer):
    """MOTChallenge counts frames, ids and pixels from 1. A lost target has no row."""

    suffix = ".txt"

    def write(self, step: Step) -> None:
        for row in step.rows:
            if row.box is not None:
                line = f"{step.frame + 1},{row.target + 1},{_from_one(row.box)},{row.score:.3f},-1,-1,-1"
                print(line, file=self._stream)


class Otb(Writer):
    """One target, a line for each step, pixels from 1. OTB cannot say "lost", so the last box is repeated."""

    suffix = ".txt"
    single_target = True

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._line = "NaN,NaN,NaN,NaN"

    def write(self, step: Step) -> None:
        self.check_targets(len(step.rows))
        if step.rows and (box := step.rows[0].box):
            self._line = _from_one(box)
        print(self._line, file=self._stream)


@dataclass
class _CvatTrack:
    label: str = "target"
    visible: Box | None = None
    seen: bool = False

    def element(self, frame: int, row: Row | None) -> str | None:
        """The frame's `box` element, if any. When a target disappears, one last box is marked `outside`."""
        now = row.box if row else None
        box, self.visible = now or self.visible, now
        if box is None:
            return None
        self.seen = True
        occluded = row is not None and row.state is State.OCCLUDED
        corners = f'xtl="{box.x:.2f}" ytl="{box.y:.2f}" xbr="{box.x + box.w:.2f}" ybr="{box.y + box.h:.2f}"'
        # CVAT's importer drops every box that is not a keyframe.
        flags = f'outside="{now is None:d}" occluded="{occluded:d}" keyframe="1"'
        return f'    <box frame="{frame}" {corners} {flags} z_order="0"/>\n'


class Cvat(DocumentWriter):
    """CVAT for video 1.1. It groups boxes by track, so they wait in a temporary database, not in memory."""

    suffix = ".xml"
    selected_by = (".xml",)
    media_type = "application/xml"

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._tracks: PerTarget[_CvatTrack] = {}
        self._last = Step(0, 0.0, (0, 0), ())
        # A database without a name goes to a temporary file when it outgrows SQLite's cache.
        self._boxes = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self._boxes.executescript(
            "CREATE TABLE boxes (target, element); CREATE INDEX by_target ON boxes (target)"
        )

    def write(self, step: Step) -> None:
        rows: PerTarget[Row | None] = {row.target: None for row in self._last.rows}
        rows |= {row.target: row for row in step.rows}
        with _as_os_errors():
            for target, row in rows.items():
                track = self._tracks.setdefault(target, _CvatTrack())
                track.label = (row and _printable(row.label)) or track.label
                if element := track.element(step.frame, row):
                    self._boxes.execute("INSERT INTO boxes VALUES (?, ?)", (target, element))
        self._last = step

    def write_document(self, stream: TextIO) -> None:
        tracks = {target: track for target, track in sorted(self._tracks.items()) if track.seen}
        names = dict.fromkeys(track.label for track in tracks.values())
        labels = "".join(f"<label><name>{escape(name)}</name></label>" for name in names)
        width, height = self._last.size
        stream.write(
            '<?xml version="1.0" encoding="utf-8"?>\n'
            "<annotations>\n"
            "  <version>1.1</version>\n"
            "  <meta><task>\n"
            f"    <size>{self._last.frame + 1}</size>\n"
            "    <mode>interpolation</mode>\n"
            f"    <labels>{labels}</labels>\n"
            f"    <original_size><width>{width}</width><height>{height}</height></original_size>\n"
            "  </task></meta>\n"
        )
        query = "SELECT element FROM boxes WHERE target = ? ORDER BY rowid"
        with _as_os_errors():
            for target, track in tracks.items():
                stream.write(f'  <track id="{target}" label="{escape(track.label)}" source="semi-auto">\n')
                stream.writelines(element for (element,) in self._boxes.execute(query, (target,)))
                stream.write("  </track>\n")
        stream.write("</annotations>\n")

    def close(self) -> None:
        self._boxes.close()


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """A full temporary folder is reported as any other full disk is."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise OSError(errno.EIO, f"in the temporary folder, {error}") from error


FORMATS: dict[str, type[Writer]] = {"csv": Csv, "jsonl": JsonLines, "mot": Mot, "otb": Otb, "cvat": Cvat}


def write_all(name: str, steps: Iterable[Step], stream: TextIO) -> None:
    """Write a whole run in one of the `FORMATS`."""
    with closing(FORMATS[name](stream)) as writer:
        for step in steps:
            writer.write(step)
        writer.finish()


def _values(step: Step, row: Row) -> tuple[float | str | None, ...]:
    """One value for each of the `COLUMNS`."""
    box = [round(float(number), 2) for number in row.box] if row.box else [None] * 4
    time, score, hidden = round(float(step.time), 6), round(float(row.score), 3), round(row.hidden, 2)
    return step.frame, time, row.target, *box, score, row.state, hidden, row.label


def _from_one(box: Box) -> str:
    return f"{box.x + 1:.2f},{box.y + 1:.2f},{box.w:.2f},{box.h:.2f}"


def _printable(label: str) -> str:
    """Replace what would split a row, or what XML and UTF-8 cannot hold."""
    return re.sub("[\x00-\x1f\ud800-\udfff\ufffe\uffff]", " ", label)
