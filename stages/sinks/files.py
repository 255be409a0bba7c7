"""Output files that stay valid while a run goes on, even if it is killed."""

import io
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from haartrack.io.files import is_stdout, open_locked, replace_locked

SYNC_SECONDS = 1.0
_SAVING_SHARE = 0.05  # the largest share of a run's time that is spent on saving a document


class GrowingFile:
    """A file where each append is complete or absent. It is visible at once, and synced within a second."""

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
        """Runs on a thread, so that tracking never waits for the disk, nor syncing for the next frame."""
        synced = 0
        while self._on_disk and not self._closing.wait(SYNC_SECONDS):
            if synced < self._length:
                synced = self._length
                try:
                    os.fsync(self._file)
                except OSError as error:
                    self._failure = error


class SavedDocument:
    """A file that is atomically rewritten now and then. If a save fails, the previous version stays."""

    def __init__(self, path: Path, write: Callable[[TextIO], None]) -> None:
        self._path = path.resolve()  # a link stays a link
        self._write = write
        existed = self._path.exists()
        self._locked = open_locked(self._path)
        # Keep an earlier run's results for a moment longer, but fill a new, empty file at once.
        self._due = time.monotonic() + SYNC_SECONDS * existed

    def save_if_due(self) -> None:
        if (began := time.monotonic()) >= self._due:
            self._save()
            self._due = began + max(SYNC_SECONDS, (time.monotonic() - began) / _SAVING_SHARE)

    def close(self) -> None:
        try:
            self._save()
        finally:
            self._locked.close()

    def _save(self) -> None:
        draft = self._path.with_name(f".{self._path.name[:60]}.{os.getpid()}.part")
        try:
            with draft.open("w", encoding="utf-8", newline="") as stream:
                self._write(stream)
                stream.flush()
                os.fsync(stream)
            with suppress(FileNotFoundError):  # the user may have moved the last one
                shutil.copymode(self._path, draft)
            self._locked = replace_locked(self._locked, draft, self._path)
        finally:
            draft.unlink(missing_ok=True)
