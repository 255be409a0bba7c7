"""The folder of results. Each output has a receipt that says what it was made from.

A receipt has three lines: `version 2`, a digest of the job, and the job's warnings as a JSON list.
Version 1 has no third line.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Hashable, Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from haartrack.annotations import field_values
from haartrack.errors import InputError
from haartrack.graph import Graph
from haartrack.graph.outputs import file_identity, input_files
from haartrack.io.files import writing
from haartrack.stages.sinks.formats import FORMATS
from haartrack.stages.source import list_images
from haartrack.tools.batch.jobs import Method
from haartrack.tools.batch.manifest import Video

RECEIPTS = ".haartrack"
_VERSION = 2


def check_folder(folder: Path) -> None:
    """Refuse a folder that cannot be written, before any video is tracked for it."""
    with writing(folder, InputError):
        (folder / RECEIPTS).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


def batch_inputs(videos: Iterable[Video], graph: Graph) -> dict[Hashable, Path]:
    """The files that a batch reads, by their identity. A folder's images cannot have a table's name."""
    paths = {*graph.files, *input_files(graph)}
    paths.update(path for video in videos for path in (video.source, video.manifest) if path)
    return {identity: path for path in paths if (identity := file_identity(path)) is not None}


class Output:
    """One video's table and its receipt. The table is written atomically."""

    def __init__(self, folder: Path, video: Video, method: Method, graph: Graph) -> None:
        name = video.name + FORMATS[method.format].suffix
        self.path = folder / name
        self._receipt = folder / RECEIPTS / f"{name}.receipt"
        frames = list(map(_state, [video.source] if video.source.is_file() else list_images(video.source)))
        self.source_bytes = sum(size for _, size, _ in frames)
        causes = version("haartrack"), _stages(graph), method.seed, method.format, video.boxes, frames
        self._heading = f"version {_VERSION}\n{hashlib.sha256(ascii(causes).encode()).hexdigest()}\n".encode()

    def check_spares(self, inputs: Mapping[Hashable, Path]) -> None:
        """Refuse to replace an input. A table that a batch wrote may now be one, such as keyframes."""
        for path in self.path, self._receipt:
            if taken := inputs.get(file_identity(path)):
                raise InputError(f"the output {path} would overwrite the input {taken}")

    def earlier_warnings(self) -> list[str] | None:
        """The warnings of the run that did this very job, or None if it is still to do.

        A receipt of version 1 does not say whether the video was damaged, so its job is done again.
        A file that no batch wrote is never replaced.
        """
        if not self.path.exists():
            return None
        if not self._receipt.exists():
            raise InputError(f"{self.path} is in the way, and no batch wrote it")
        receipt = self._receipt.read_bytes()
        if not receipt.startswith(self._heading):
            return None
        try:
            return [str(warning) for warning in json.loads(receipt.removeprefix(self._heading))]
        except (ValueError, TypeError):
            raise InputError(f"{self._receipt} is damaged; delete {self.path} to track again") from None

    def write(self, table: bytes, warnings: Sequence[str]) -> None:
        """Write in such an order that an interruption never leaves a table beside another job's receipt."""
        with writing(self.path):
            for path in self.path, self._receipt:
                path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._receipt.parent) as scratch:
                new_table = _save(Path(scratch, "t"), table)
                new_receipt = _save(Path(scratch, "r"), self._heading + f"{json.dumps(warnings)}\n".encode())
                self.path.unlink(missing_ok=True)
                new_receipt.replace(self._receipt)
                new_table.replace(self.path)


def _stages(graph: Graph) -> list[object]:
    """What affects the results: classes, wiring, parameters, and the state of files such as a model."""
    found: list[object] = []
    for node in graph.nodes.values():
        values = field_values(node.params).values()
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
