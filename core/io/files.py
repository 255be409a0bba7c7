"""Check, open and lock the files that a run writes."""

import errno
import io
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from haartrack import system
from haartrack.errors import HaartrackError, InputError, StageError

_IN_USE = errno.EBUSY, "another run is writing it"


def is_stdout(path: Path) -> bool:
    return path.name == "-"  # the path may have been joined to a graph file's folder


def names_file(path: Path) -> bool:
    """Whether writing to it gives a regular file, and not standard output, a pipe or a device."""
    return not is_stdout(path) and (path.is_file() or not path.exists())


@contextmanager
def writing(path: Path, kind: type[HaartrackError] = StageError) -> Iterator[None]:
    """Turn an OSError, such as a full disk, into an error that names the file."""
    try:
        yield
    except OSError as error:
        raise kind(f"cannot write {path}: {error.strerror}") from error


def check_writable(path: Path) -> None:
    """Refuse a file that could not be written, or that another run is writing. The file is not changed."""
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
                open_locked(path).close()


def open_locked(path: Path, empty: bool = False) -> io.FileIO:
    """Open or create a file for unbuffered writing, and lock it against other runs until it is closed.

    With `empty`, the file is truncated, but only after the lock has been taken.
    """
    with ExitStack() as stack:
        file = stack.enter_context(io.FileIO(path, "w", opener=_open_without_emptying))
        if is_regular(file):
            _lock(file, path)
            if empty:
                file.truncate(0)
        stack.pop_all()
        return file


def replace_locked(held: io.FileIO, new: Path, path: Path) -> io.FileIO:
    """Atomically replace `path`, which is open as `held`, with `new`. Returns the new file, locked."""
    if not system.POSIX:  # Windows has no such locks, and cannot rename an open file
        held.close()
        new.replace(path)
        return held
    with ExitStack() as stack:
        file = stack.enter_context(open_locked(new))
        new.replace(path)
        stack.pop_all()
    held.close()
    return file


def is_regular(file: io.FileIO) -> bool:
    """Whether it is a regular file, and not a pipe or a device."""
    return stat.S_ISREG(os.fstat(file.fileno()).st_mode)


def _open_without_emptying(path: str, flags: int) -> int:
    return os.open(path, flags & ~os.O_TRUNC, 0o666)


def _lock(file: io.FileIO, path: Path) -> None:
    if not system.POSIX:
        return
    try:
        system.lock(file.fileno())
    except BlockingIOError:
        raise OSError(*_IN_USE) from None
    except OSError:  # some network file systems have no locks
        return
    # Another run may have just put a new version in the file's place, and hold the lock on that one.
    if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
        raise OSError(*_IN_USE)
