"""The ways in which a sink keeps a file whole while a run goes on."""

import io
import os
import threading
from contextlib import suppress
from pathlib import Path

from haartrack.files import is_stdout, open_locked

SYNC_SECONDS = 1.0


class GrowingFile:
    """A file that holds whole appends only. Readers see each at once, and the disk has it within a second."""

    def __init__(self, path: Path) -> None:
        self._file = io.FileIO(1, "w", closefd=False) if is_stdout(path) else open_locked(path, empty=True)
        self._on_disk = not is_stdout(path) and path.is_file()
        self._length = 0
        self._failure: OSError | None = None
        self._closing = threading.Event()
        self._syncer = threading.Thread(target=self._sync, name=f"sync {path.name}", daemon=True)
        self._syncer.start()

    def append(self, data: bytes) -> None:
        if self._failure:
            raise self._failure
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            self._failure = error
            if self._on_disk:
                with suppress(OSError):
                    self._file.truncate(self._length)
            raise
        self._length += len(data)

    def close(self) -> None:
        self._closing.set()
        self._syncer.join()
        with self._file:
            if self._on_disk:
                os.fsync(self._file)

    def _sync(self) -> None:
        """On a thread, so that a slow disk does not delay tracking and a stalled source not the disk."""
        synced = 0
        while self._on_disk and not self._closing.wait(SYNC_SECONDS):
            if synced < self._length:
                synced = self._length
                try:
                    os.fsync(self._file)
                except OSError as error:
                    self._failure = error
