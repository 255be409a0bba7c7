"""Tracks as text. Each format is a small writer over a text stream: `write` every step, then `finish`."""

import csv
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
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
        return cls(frame.index, frame.time, (frame.image.shape[1], frame.image.shape[0]), rows)


class Writer:
    """The stream must not translate line ends."""

    suffix: ClassVar[str]
    media_type: ClassVar[str] = "text/plain"

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, step: Step) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Write whatever had to wait for the last step."""


COLUMNS = ("frame", "time", "id", "x", "y", "w", "h", "score", "state", "hidden", "label")


class Csv(Writer):
    suffix = ".csv"
    media_type = "text/csv"

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._table = csv.writer(stream, lineterminator="\n")
        self._table.writerow(COLUMNS)

    def write(self, step: Step) -> None:
        for row in step.rows:
            # A spreadsheet runs a cell that starts with one of these as a formula.
            label = re.sub(r"^(?=\s*[-+=@])", "'", _printable(row.label))
            self._table.writerow(_values(step, row._replace(label=label)))


class JsonLines(Writer):
    suffix = ".jsonl"
    media_type = "application/jsonl"

    def write(self, step: Step) -> None:
        for row in step.rows:
            print(json.dumps(dict(zip(COLUMNS, _values(step, row), strict=True))), file=self._stream)


class Mot(Writer):
    """MOTChallenge counts frames, ids and pixels from 1. It scores every row, so a lost target has none."""

    suffix = ".txt"

    def write(self, step: Step) -> None:
        for row in step.rows:
            if row.box is not None:
                line = f"{step.frame + 1},{row.target + 1},{_from_one(row.box)},{row.score:.3f},-1,-1,-1"
                print(line, file=self._stream)


class Otb(Writer):
    """One target, a line for each step, pixels from 1. OTB knows no loss: the last box stands in."""

    suffix = ".txt"
    ONE_TARGET = "the otb format holds one target: use csv, jsonl, mot or cvat for several"

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._line = "NaN,NaN,NaN,NaN"

    def write(self, step: Step) -> None:
        if len(step.rows) > 1:
            raise InputError(self.ONE_TARGET)
        if step.rows and (box := step.rows[0].box):
            self._line = _from_one(box)
        print(self._line, file=self._stream)


@dataclass
class _CvatTrack:
    label: str = "target"
    visible: Box | None = None
    boxes: list[str] = field(default_factory=list)

    def add(self, frame: int, row: Row | None) -> None:
        """A visible run ends with an `outside` box, which still needs corners."""
        now = row.box if row else None
        if (box := now or self.visible) is not None:
            occluded = row is not None and row.state is State.OCCLUDED
            corners = (
                f'xtl="{box.x:.2f}" ytl="{box.y:.2f}" xbr="{box.x + box.w:.2f}" ybr="{box.y + box.h:.2f}"'
            )
            # CVAT's importer drops every box that is not a keyframe.
            flags = f'outside="{now is None:d}" occluded="{occluded:d}" keyframe="1"'
            self.boxes.append(f'    <box frame="{frame}" {corners} {flags} z_order="0"/>\n')
        self.visible = now


class Cvat(Writer):
    """CVAT for video 1.1. It groups boxes by track, so nothing can be written before the end."""

    suffix = ".xml"
    media_type = "application/xml"

    def __init__(self, stream: TextIO) -> None:
        super().__init__(stream)
        self._tracks: PerTarget[_CvatTrack] = {}
        self._last = Step(0, 0.0, (0, 0), ())

    def write(self, step: Step) -> None:
        rows = {row.target: row for row in step.rows}
        for row in self._last.rows:
            if row.target not in rows:
                self._tracks[row.target].add(step.frame, None)
        for row in step.rows:
            track = self._tracks.setdefault(row.target, _CvatTrack())
            track.label = _printable(row.label) or track.label
            track.add(step.frame, row)
        self._last = step

    def finish(self) -> None:
        tracks = {target: track for target, track in sorted(self._tracks.items()) if track.boxes}
        names = dict.fromkeys(track.label for track in tracks.values())
        labels = "".join(f"<label><name>{escape(name)}</name></label>" for name in names)
        width, height = self._last.size
        self._stream.write(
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
        for target, track in tracks.items():
            self._stream.write(f'  <track id="{target}" label="{escape(track.label)}" source="semi-auto">\n')
            self._stream.writelines(track.boxes)
            self._stream.write("  </track>\n")
        self._stream.write("</annotations>\n")


FORMATS: dict[str, type[Writer]] = {"csv": Csv, "jsonl": JsonLines, "mot": Mot, "otb": Otb, "cvat": Cvat}


def write_all(name: str, steps: Iterable[Step], stream: TextIO) -> None:
    """Write a whole run in one of the `FORMATS`."""
    writer = FORMATS[name](stream)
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
