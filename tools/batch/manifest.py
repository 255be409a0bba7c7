"""The manifest: a table with a row for each target."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from haartrack.errors import InputError
from haartrack.io.tables import Row, read_table
from haartrack.stages.source.addresses import is_stream, redact
from haartrack.values import Box

_HEADINGS = {
    **dict.fromkeys(("video", "file", "path"), "source"),
    **{"left": "x", "top": "y", "width": "w", "height": "h"},
}


@dataclass(frozen=True)
class Video:
    name: str  # of its output, without the extension; it may hold folders
    source: Path
    boxes: tuple[Box, ...]
    manifest: Path | None = field(default=None, compare=False)  # no output may replace it


def read_manifest(path: Path) -> list[Video]:
    """Rows with one source and one name are the targets of one video, with ids in the order of the rows."""
    videos: dict[str, Video] = {}
    for row in read_table(path, ("source", *Box._fields), ("name",), aliases=_HEADINGS):
        if odd := re.search(r"[\x00-\x1f]", row.text("source") + row.text("name")):
            raise row.error(f"a source or a name cannot hold the control character {odd[0]!r}")
        source = _source(row, path.parent)
        name = _name(row, source, path.parent)
        # Some file systems ignore letter case, and two outputs must never share a file.
        video = videos.get(name.casefold(), Video(name, source, (), path))
        if video.source != source:
            raise row.error(f"{video.source} has the output {name!r} too; tell them apart in a column `name`")
        box = Box(*map(row.number, Box._fields))
        videos[name.casefold()] = replace(video, boxes=(*video.boxes, box))
    if not videos:
        raise InputError(f"{path}: it lists no videos")
    return list(videos.values())


def _source(row: Row, folder: Path) -> Path:
    if not (text := row.text("source")):
        raise row.error("source is empty")
    path = _absolute(folder / os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises on "~a.mp4")
    if is_stream(text) and not path.exists():  # a folder of frames may well be called 0001
        raise row.error(f"{redact(text)} is a camera or a stream; a batch takes files, folders and globs")
    return path


def _name(row: Row, source: Path, folder: Path) -> str:
    """The output's name: as given, or else the source's path relative to the manifest."""
    if given := row.text("name"):
        name = PurePosixPath(given.replace("\\", "/"))
        if name.is_absolute() or ":" in given or not name.parts or any(part[0] == "." for part in name.parts):
            raise row.error(f"the name {given!r} must stay in the output folder, and not start with a dot")
        return str(name)
    while re.search(r"[*?]|%\d*d", source.name) and not source.exists():  # a glob is named after its folder
        source = source.parent
    folder = _absolute(folder)
    relative = source.relative_to(folder) if folder in source.parents else Path(source.name)
    return (relative if source.is_dir() else relative.with_suffix("")).as_posix()


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolving a link would rename its output)
