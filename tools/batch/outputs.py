"""The folder of results. Each output has a receipt that says what it was made from."""

import hashlib
import os
import tempfile
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path

from haartrack.errors import InputError
from haartrack.files import writing
from haartrack.graph import Graph
from haartrack.stages.sinks.formats import FORMATS
from haartrack.stages.source import list_images
from haartrack.tools.batch.jobs import Method
from haartrack.tools.batch.manifest import Video

RECEIPTS = ".haartrack"
_VERSION = 1


def check_folder(folder: Path) -> None:
    """Refuse a folder that cannot be written, before any video is tracked for it."""
    with writing(folder, InputError):
        (folder / RECEIPTS).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


class Output:
    """One video's table: whole under its name, or not there."""

    def __init__(self, folder: Path, video: Video, method: Method, graph: Graph) -> None:
        name = video.name + FORMATS[method.format].suffix
        self.path = folder / name
        self._receipt = folder / RECEIPTS / f"{name}.receipt"
        frames = list(map(_state, [video.source] if video.source.is_file() else list_images(video.source)))
        self.source_bytes = sum(size for _, size, _ in frames)
        causes = version("haartrack"), _stages(graph), method.seed, method.format, video.boxes, frames
        self._text = f"version {_VERSION}\n{hashlib.sha256(ascii(causes).encode()).hexdigest()}\n".encode()

    def is_done(self) -> bool:
        """Whether it is there, and came from this very job. A file that no batch wrote is never replaced."""
        if not self.path.exists():
            return False
        if not self._receipt.exists():
            raise InputError(f"{self.path} is in the way, and no batch wrote it")
        return self._receipt.read_bytes() == self._text

    def write(self, table: bytes) -> None:
        """Wherever this is cut off, no table stands beside another job's receipt."""
        with writing(self.path):
            for path in self.path, self._receipt:
                path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._receipt.parent) as scratch:
                new_table, new_receipt = (
                    _save(Path(scratch, "t"), table),
                    _save(Path(scratch, "r"), self._text),
                )
                self.path.unlink(missing_ok=True)
                new_receipt.replace(self._receipt)
                new_table.replace(self.path)


def _stages(graph: Graph) -> list[object]:
    """All that decides what the stages do, down to the state of any file that they read, such as a model."""
    found: list[object] = []
    for node in graph.nodes.values():
        values = [getattr(node.params, field.name) for field in fields(node.params)] if node.params else []
        found += node.name, node.interface.cls, node.inputs
        found += (_state(it) if isinstance(it, Path) and it.is_file() else it for it in values)
    return found


def _state(path: Path) -> tuple[str, int, int]:
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns


def _save(path: Path, data: bytes) -> Path:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file)
    return path
