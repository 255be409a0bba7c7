"""Find the ground-truth files under a folder, and tell from their names how each is to be read."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from haartrack.errors import InputError
from haartrack.tools.evaluation import starts

_TRUTH_FILE = re.compile(
    r"groundtruth(?P<otb>_rect)?([._](?P<target>\w+))?\.txt|(?P<tld>gt)\.txt|[^.].*_gt\.txt"
)
_PICTURE_FOLDERS = ("img", "imgs", "images", "color", ".")


@dataclass(frozen=True)
class Listing:
    """Where a clip's files are, and how to read them."""

    name: str
    truth: Path
    folders: tuple[Path, ...]  # where its pictures or its video may be
    corners: bool = False
    origin: int = 0  # the benchmarks made in MATLAB count pixels from 1
    start: int | None = None  # the number in the name of row 1's picture, if that is not the first
    shared: bool = False  # other clips use the rest of its pictures


def list_clips(root: Path) -> list[Listing]:
    """Every clip at any depth. Clips with the same name get their relative path as a prefix."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    root = Path(os.path.abspath(root))  # noqa: PTH100 (resolving a link would rename its clip)
    found = list(_uav123(root) if root.parent.name == "anno" else _walk(root, frozenset()))
    uses = Counter(listing.name for listing in found)
    return [
        replace(one, name=one.truth.relative_to(root).parent.with_name(one.name).as_posix())
        if uses[one.name] > 1
        else one
        for one in found
    ]


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Listing]:
    entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    if (folder / "anno").is_dir() and (folder / "data_seq").is_dir():
        # UAV20L labels the same pictures as whole flights. It is read only if the user points at its folder.
        for labels in sorted((folder / "anno").iterdir()):
            if (folder / "data_seq" / labels.name).is_dir():
                yield from _uav123(labels)
    elif clips := list(_clips_in(folder, entries)):
        yield from clips
    elif (real := folder.resolve()) not in above:  # a symbolic link may form a cycle
        for entry in filter(Path.is_dir, entries):
            yield from _walk(entry, above | {real})


def _clips_in(folder: Path, entries: list[Path]) -> Iterator[Listing]:
    """One clip for each target that is labelled in this folder."""
    matches = {path: match for path in entries if (match := _TRUTH_FILE.fullmatch(path.name.lower()))}
    if len(matches) > 1:  # OTB's Human4 has an empty file for a target that is no longer used
        matches = {path: match for path, match in matches.items() if path.read_bytes().strip()}
    for path, match in matches.items():
        if match["tld"] and not (folder / "init.txt").exists():
            raise InputError(
                f"{path} may hold corners, as TLD's do, or x,y,w,h: "
                "for corners put TLD's init.txt beside it; otherwise name it groundtruth.txt"
            )
        yield Listing(
            name=folder.name if len(matches) == 1 else f"{folder.name}.{match['target'] or path.stem}",
            truth=path,
            folders=tuple(folder / name for name in _PICTURE_FOLDERS),
            corners=bool(match["tld"]),
            origin=int(bool(match["otb"] or match["tld"])),
            start=starts.OTB.get(folder.name.capitalize()) if match["otb"] else None,
        )


def _uav123(labels: Path) -> Iterator[Listing]:
    """`anno/SET/NAME_PART.txt` labels a range of the pictures in `data_seq/SET/NAME`."""
    pictures = labels.parent.parent / "data_seq" / labels.name.replace("UAV20L", "UAV123")
    for path in sorted(labels.glob("[!.]*.txt")):
        start = starts.UAV123.get(path.stem)
        if start and labels.name.endswith("_10fps"):
            start = (start - 1) // 3 + 1
        folders = pictures / path.stem, pictures / re.sub(r"_\d+$", "", path.stem)
        yield Listing(path.stem, path, folders, origin=1, start=start, shared=True)
