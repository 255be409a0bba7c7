"""Read delimited text as people save it: box files, manifests and ground truth.

The separator, letter case, byte-order mark, line ends, blank rows and a title above the header make no
difference. Anything ambiguous is refused, with its file and line.
"""

import csv
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from haartrack.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

MAX_FILE_BYTES = 256 << 20
MAX_TITLE_LINES = 100

_SEPARATORS = ",;\t| "
_COMMENT = "# "
_COMMA_DECIMAL = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table, by column name."""

    path: str
    line: int  # from 1, as an editor counts
    cells: Mapping[str, str]  # only the columns that were asked for and that the file has
    decimal_comma: bool = False
    is_json: bool = False

    def text(self, column: str) -> str:
        """The cell without surrounding space. It is empty if the file has no such column."""
        return self.cells.get(column, "")

    def number(self, column: str) -> float:
        """The cell as a number, which may be NaN or infinite."""
        text = self.text(column)
        if not text:
            raise self.error(f"{column} is empty")
        if self.decimal_comma and "." in text and _MAYBE_THOUSANDS.fullmatch(text):
            raise self.error(
                f"{column} is {text!r} among decimal commas; use one mark, and none for thousands"
            )
        plain = text.replace(",", ".") if self.decimal_comma else text
        if not _NUMBER.fullmatch(plain):
            raise self.error(f"{column} is {text[:40]!r}, not a number like 1234.5")
        return float(plain)

    def integer(self, column: str) -> int:
        """The cell as a whole number; `12.0` counts."""
        if not (number := self.number(column)).is_integer():
            raise self.error(f"{column} is {self.text(column)!r}, not a whole number")
        return int(number)

    def error(self, cause: str) -> InputError:
        """An error to raise about this row."""
        return _error(self.path, self.line, cause)


class Numbers(NamedTuple):
    line: int
    values: tuple[float, ...]


class _Line(NamedTuple):
    number: int
    cells: list[str]
    separator: str


def read_table(
    path: str | os.PathLike[str],
    required: Collection[str],
    optional: Collection[str] = (),
    *,
    aliases: Mapping[str, str] | None = None,
    bare: Mapping[int, Sequence[str]] | None = None,
) -> list[Row]:
    """Read the rows under a header that names the `required` columns. Unknown columns are ignored.

    Give names in lower case with underscores: `track_id` also finds `Track ID`. `aliases` maps other
    headings to them. `bare` admits rows of numbers without a header, and names their columns by how
    many a row has: `{4: ("x", "y", "w", "h")}`. JSON Lines are read too, with keys for headings.
    """
    path = os.fspath(path)
    lines = _read_lines(path)
    known = {name: name for name in (*required, *optional)} | dict(aliases or {})
    if lines and lines[0].startswith('{"'):
        return _json_rows(path, lines, required, known)
    header = _likeliest_header(lines, known)
    missing = [name for name in required if header is None or name not in header.cells]
    if header is not None and not missing:
        return _named_rows(path, lines, header)
    complaint = f"it needs a header that names {', '.join(missing or known)}"
    if bare is None:
        raise InputError(f"{path}: {complaint}")

    titles, body = _bare_lines(path, lines)
    # An unknown header, so the column order is unknown.
    if titles and (not body or len(titles[-1].cells) in bare):
        raise _error(path, titles[-1].number, complaint)
    decimal_comma = _has_decimal_commas(body)
    rows = []
    for number, cells, _ in body:
        if len(cells) not in bare:
            layouts = " or ".join(",".join(names) for names in bare.values())
            raise _error(path, number, f"it has {len(cells)} values; without a header, a row is {layouts}")
        rows.append(Row(path, number, dict(zip(bare[len(cells)], cells, strict=True)), decimal_comma))
    return rows


def read_numbers(path: str | os.PathLike[str]) -> list[Numbers]:
    """Read rows of numbers, which may differ in length. Lines of words above the first are skipped."""
    path = os.fspath(path)
    titles, body = _bare_lines(path, _read_lines(path))
    if titles and not body:
        raise InputError(f"{path}: it has no rows of numbers")
    decimal_comma = _has_decimal_commas(body)
    rows = []
    for number, cells, _ in body:
        row = Row(path, number, {f"value {n}": cell for n, cell in enumerate(cells, 1)}, decimal_comma)
        rows.append(Numbers(number, tuple(map(row.number, row.cells))))
    return rows


def _error(path: str, line: int, cause: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause}")


def _read_lines(path: str) -> list[str]:
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise InputError(f"{path}: it is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
            return file.readlines()
    except UnicodeDecodeError:
        raise InputError(f"{path}: a table must be text, saved as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _reader(lines: Sequence[str], separator: str) -> "Reader":
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _tidy(cells: list[str]) -> list[str]:
    """Drop the space around cells, and the empty ones at the end."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _split(line: str, separator: str) -> list[str]:
    try:
        return _tidy(next(_reader([line], separator)))
    except csv.Error:  # a title may hold a stray quote
        return _tidy(line.split(separator))


def _likeliest_header(lines: Sequence[str], known: Mapping[str, str]) -> _Line | None:
    """The line and separator that give the most known column names. Unknown headings become empty cells."""
    best, most = None, (0, 0)
    for number, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        for separator in _SEPARATORS:
            headings = _split(line.lstrip("# "), separator)  # NumPy writes its header as a comment
            names = [known.get("_".join(re.findall(r"[^\W_]+", text.casefold())), "") for text in headings]
            merit = len(set(names) - {""}), -names.count("")
            if merit[0] and merit > most:
                best, most = _Line(number, names, separator), merit
    return best


def _json_rows(
    path: str, lines: Sequence[str], required: Collection[str], known: Mapping[str, str]
) -> list[Row]:
    rows = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, parse_int=str, parse_float=str)
            cells = {
                known[key]: "" if value is None else str(value)
                for key, value in record.items()
                if key in known
            }
        except (ValueError, AttributeError, RecursionError):
            raise _error(path, number, "it is not a JSON object on one line") from None
        if missing := [name for name in required if name not in cells]:
            raise _error(path, number, f"it needs the key {missing[0]}")
        rows.append(Row(path, number, cells, is_json=True))
    return rows


def _named_rows(path: str, lines: Sequence[str], header: _Line) -> list[Row]:
    columns = {name: column for column, name in enumerate(header.cells) if name}
    if twice := [name for name in columns if header.cells.count(name) > 1]:
        raise _error(path, header.number, f"two columns mean {twice[0]}")
    body = list(_lines_under(path, lines, header))
    decimal_comma = _has_decimal_commas(body)
    width = len(header.cells)
    rows = []
    for number, cells, separator in body:
        if len(cells) > width:
            cause = f"it has {len(cells)} values under {width} headings; quote any that hold {separator!r}"
            raise _error(path, number, cause)
        cells += [""] * (width - len(cells))
        rows.append(Row(path, number, {name: cells[at] for name, at in columns.items()}, decimal_comma))
    return rows


def _lines_under(path: str, lines: Sequence[str], header: _Line) -> Iterator[_Line]:
    body = ["" if line.startswith(_COMMENT) else line for line in lines[header.number :]]
    reader = _reader(body, header.separator)
    number = header.number + 1
    try:
        for cells in map(_tidy, reader):
            if cells:
                yield _Line(number, cells, header.separator)
            number = header.number + reader.line_num + 1
    except csv.Error as error:
        raise _error(path, number, f"its quotes are out of place ({error})") from None


def _bare_lines(path: str, lines: Sequence[str]) -> tuple[list[_Line], list[_Line]]:
    """The lines of words at the top, and the lines of numbers after them."""
    titles: list[_Line] = []
    body: list[_Line] = []
    hollow = None
    for number, text in enumerate(map(str.strip, lines), 1):
        if not text or (body and text.startswith(_COMMENT)):
            continue
        separators = [separator for separator in ";," if separator in text] + [" "]
        readings = (_Line(number, _split(text.lstrip("# "), it), it) for it in separators)
        line = max(readings, key=lambda reading: _count_numbers(reading.cells))
        if not line.cells:
            hollow = number if body else None
        elif hollow:  # each row is a frame, so a wrong guess would shift all later frames
            raise _error(path, hollow, "it has only separators; delete it, or write nan for missing values")
        elif body or (2 * _count_numbers(line.cells) > len(line.cells) and not text.startswith("#")):
            body.append(line)  # a first row with one typo must be reported, not taken for a title
        else:
            titles.append(line)
    return titles, body


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell.replace(",", "."))) for cell in cells)


def _has_decimal_commas(body: Sequence[_Line]) -> bool:
    """Whether numbers have decimal commas. Unless cells are split by semicolons, 1,234 is no evidence."""
    return any(
        _COMMA_DECIMAL.fullmatch(cell) and (line.separator == ";" or not _MAYBE_THOUSANDS.fullmatch(cell))
        for line in body
        for cell in line.cells
        if "," in cell
    )
