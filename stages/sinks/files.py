"""What the sinks that write files have in common."""

import errno
import os
import stat
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from haartrack.errors import HaartrackError, InputError, StageError

SYNC_SECONDS = 1.0


def is_stdout(path: Path) -> bool:
    return path.name == "-"  # a graph file's folder may stand before it


@contextmanager
def writing(path: Path, kind: type[HaartrackError] = StageError) -> Iterator[None]:
    """Explain a refusal by the system, such as a full disk."""
    try:
        yield
    except OSError as error:
        raise kind(f"cannot write {path}: {error.strerror}") from error


def check_writable(path: Path) -> None:
    """Refuse a file that could not be written, without creating or changing it."""
    with writing(path, InputError):
        try:
            mode = path.stat().st_mode
        except FileNotFoundError:
            folder = path.resolve().parent
            if not folder.is_dir():
                raise OSError(errno.ENOENT, f"there is no folder {folder}") from None
            tempfile.TemporaryFile(dir=folder).close()
        else:
            if not stat.S_ISFIFO(mode):  # closing a pipe would end its reader
                os.close(os.open(path, os.O_WRONLY))


class GrowingFile:
    """A file that holds whole appends only. Readers see each at once, and the disk has it within a second."""

    def __init__(self, path: Path) -> None:
        self._file = open(1, "wb", 0, closefd=False) if is_stdout(path) else path.open("wb", 0)  # noqa: SIM115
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
