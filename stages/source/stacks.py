"""TIFF files of many pages, classic or BigTIFF.

OpenCV finds a page by reading every page before it, so a stack would take quadratic time. Here the pages are
listed once, and each is copied out as a small TIFF of its own for OpenCV to decode.
"""

import logging
import os
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from haartrack.errors import InputError

log = logging.getLogger(__name__)

_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SUBFILE_TYPE, _DESCRIPTION, _STRIP_SIZES = 254, 270, 279
_THUMBNAIL_OR_MASK = 0b101  # in the subfile type
_PIECES = {273: 279, 324: 325}  # the tags for where strips or tiles lie, and for their sizes
# The other tags that decoding needs: size, depth, compression, colours, orientation and layout.
_NEEDED = {256, 257, 258, 259, 262, 266, 274, 277, 278, 284, 292, 293, 317, 320, 322, 323, 332, 338, 339, 347}
_NEEDED |= {529, 530, 531, 532}  # for YCbCr
_INTEGERS = {1: "B", 3: "H", 4: "I", 16: "Q"}  # by field type
_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 7: 1, 16: 8}  # bytes of one value, by field type
_SECONDS = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "msec": 1e-3, "min": 60.0, "h": 3600.0, "hr": 3600.0}


class _Field(NamedTuple):
    kind: int
    length: int
    data: bytes


class _Page(NamedTuple):
    directory: int  # where its tags lie
    shift: int = 0  # bytes by which its pixels lie beyond where the tags say


@dataclass(frozen=True)
class Stack:
    path: Path
    pages: Sequence[_Page]
    interval: float | None  # seconds between pages, if the file says

    def extract(self, number: int) -> bytes:
        """One page as a TIFF file. It is empty if the page is damaged."""
        with self.path.open("rb") as file:
            try:
                return _Tiff(file).extract(self.pages[number])
            except (EOFError, KeyError, ValueError, struct.error):
                return b""


def read_stack(path: Path) -> Stack | None:
    """The pages of a TIFF file, or None if it is another kind of file or has only one."""
    with path.open("rb") as file:
        if file.read(4) not in _SIGNATURES:
            return None
        pages: list[_Page] = []
        description = ""
        try:
            tiff = _Tiff(file)
            for page in tiff.pages():
                if not pages and (field := tiff.fields(page, {_DESCRIPTION}).get(_DESCRIPTION)):
                    description = field.data.decode(errors="replace")
                pages.append(page)
            # Past 4 GiB, ImageJ writes tags for the first page only, and the others' pixels right after it.
            if len(pages) == 1 and (stated := _stated(description, "images")) > 1:
                size = sum(tiff.integers(tiff.fields(pages[0], {_STRIP_SIZES})[_STRIP_SIZES]))
                for number in range(1, stated):
                    tiff.check((number + 1) * size if size else -1)
                    pages.append(_Page(pages[0].directory, number * size))
        except (EOFError, KeyError, struct.error):
            if pages:
                log.warning("%s is damaged or cut short after page %d", path, len(pages))
    if len(pages) < 2:
        return None
    names = "channels", "slices", "frames", "SizeC", "SizeZ", "SizeT"
    axes = {name: _stated(description, name) for name in names}
    mixed = [f"{name}={size}" for name, size in axes.items() if size > 1]
    # OME also counts the colours within a page as channels, so check that the pages outnumber each axis.
    if len(mixed) > 1 and len(pages) > max(axes.values()):
        raise InputError(f"{path} interleaves {' and '.join(mixed)}; save one channel and slice as a stack")
    return Stack(path, pages, _interval(description))


def _stated(description: str, name: str) -> int:
    """A count in ImageJ's or OME's description of a stack, or 0."""
    found = re.search(rf'\b{name}="?(\d{{1,9}})', description)
    return int(found[1]) if found else 0


def _interval(description: str) -> float | None:
    found = re.search(r'\b(?:finterval|TimeIncrement)="?(\d+\.?\d*(?:[eE]-?\d)?)', description)
    unit = re.search(r'\b(?:tunit|TimeIncrementUnit)="?(\w+)', description)
    return float(found[1]) * _SECONDS.get(unit[1] if unit else "s", 0) or None if found else None


class _Tiff:
    """Raises EOFError wherever the file points outside itself."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = os.fstat(file.fileno()).st_size
        signature = self._read(0, 4)
        self._order = "<" if signature.startswith(b"II") else ">"
        is_big = b"+" in signature
        self._header = self._read(0, 8 if is_big else 4)  # up to the place of the first page's tags
        self._offset = struct.Struct(self._order + ("Q" if is_big else "I"))
        self._count = struct.Struct(self._order + ("Q" if is_big else "H"))
        self._entry = struct.Struct(self._order + ("HHQ8s" if is_big else "HHI4s"))

    def pages(self) -> Iterator[_Page]:
        seen = {0}
        directory = self._number(self._offset, len(self._header))
        while directory not in seen:
            seen.add(directory)
            kind = self.fields(page := _Page(directory), {_SUBFILE_TYPE}).get(_SUBFILE_TYPE)
            if kind is None or not sum(self.integers(kind)) & _THUMBNAIL_OR_MASK:
                yield page
            entries = self._number(self._count, directory) * self._entry.size
            directory = self._number(self._offset, directory + self._count.size + entries)

    def fields(self, page: _Page, tags: set[int]) -> dict[int, _Field]:
        size = self._number(self._count, page.directory) * self._entry.size
        fields = {}
        entries = self._read(page.directory + self._count.size, size)
        for tag, kind, length, data in self._entry.iter_unpack(entries):
            if tag in tags:
                size = length * _SIZES[kind]
                data = data[:size] if size <= len(data) else self._read(self._offset.unpack(data)[0], size)
                fields[tag] = _Field(kind, length, data)
        return fields

    def integers(self, field: _Field) -> tuple[int, ...]:
        return struct.unpack(f"{self._order}{field.length}{_INTEGERS[field.kind]}", field.data)

    def extract(self, page: _Page) -> bytes:
        """Write the header, the pixels, the values too long for their entries, and then the entries."""
        fields = self.fields(page, {*_NEEDED, *_PIECES, *_PIECES.values()})
        out = bytearray(self._header + self._offset.pack(0))
        for tag in _PIECES.keys() & fields.keys():
            sizes, places = self.integers(fields[_PIECES[tag]]), []
            self.check(sum(sizes))
            for place, size in zip(self.integers(fields[tag]), sizes, strict=True):
                places.append(len(out))
                out += self._read(place + page.shift, size)
            fields[tag] = _Field(4, len(places), struct.pack(f"{self._order}{len(places)}I", *places))
        entries = []
        for tag, (kind, length, data) in sorted(fields.items()):
            is_long = len(data) > self._offset.size
            entries.append(
                self._entry.pack(tag, kind, length, self._offset.pack(len(out)) if is_long else data)
            )
            out += data * is_long
        self._offset.pack_into(out, len(self._header), len(out))
        return b"".join([out, self._count.pack(len(entries)), *entries, self._offset.pack(0)])

    def check(self, position: int) -> None:
        if not 0 <= position <= self._size:
            raise EOFError

    def _number(self, layout: struct.Struct, position: int) -> int:
        return int(layout.unpack(self._read(position, layout.size))[0])

    def _read(self, position: int, size: int) -> bytes:
        self.check(position + size)
        self._file.seek(position)
        return self._file.read(size)
