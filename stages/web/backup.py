"""The table that the viewer writes as the run goes, so that the page never holds the only copy."""

import secrets
import time
from contextlib import suppress
from pathlib import Path

from haartrack.errors import InputError
from haartrack.io.files import check_writable, names_file, writing
from haartrack.stages.sinks.formats import FORMATS
from haartrack.stages.sinks.table import TableParams, TableSink
from haartrack.values import Frame, PerTarget, Track


def is_full_copy(params: object) -> bool:
    """Whether a sink with these parameters puts every column of every row in a file, as the run goes."""
    return (
        isinstance(params, TableParams) and FORMATS[params.chosen_format].lossless and names_file(params.path)
    )


def new_backup_path() -> Path:
    """An unused name in the working folder or, if that cannot be written to, in the home folder."""
    name = f"haartrack-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}.csv"
    for folder in Path(), Path.home():
        with suppress(InputError):
            check_writable(folder / name)
            return folder.absolute() / name
    raise InputError("neither the working folder nor the home folder can take the tracks: give --out FILE")


class Backup:
    """A CSV table that is created with its first row, and never replaces a file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._table: TableSink | None = None

    def step(self, frame: Frame, tracks: PerTarget[Track]) -> None:
        if self._table is None and tracks and not frame.preview:
            with writing(self._path):
                self._path.touch(exist_ok=False)
            self._table = TableSink(TableParams(self._path, "csv"))
        if self._table is not None:
            self._table.step(frame, tracks)

    def close(self) -> None:
        if self._table is not None:
            try:
                self._table.close()
            finally:
                with suppress(FileNotFoundError):  # the user may have moved it
                    if not self._path.stat().st_size:  # the disk had no room for the first row
                        self._path.unlink()
