"""The folder that holds a run's sockets, inside a root folder that only the user can open.

A run holds a lock on its folder, so an unlocked folder was left by a run that has died.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from haartrack import system
from haartrack.errors import InputError, suggest

_MAX_ROOT_BYTES = 56  # leaves room for a run's and a socket's name in the 103 bytes that macOS allows


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    def address(self, socket: str) -> str:
        return f"ipc://{self.path / socket}"

    def is_live(self) -> bool:
        with _locked_root():
            return _is_held(self.path)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)


@contextmanager
def claim(name: str | None) -> Iterator[RunFolder]:
    """Make the folder of a new run, and remove it afterwards."""
    if name is not None and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,31}", name):
        raise InputError(f"a run's name is up to 32 letters, digits, dots, - or _; got {name!r}")
    with _locked_root() as root:
        taken = _sweep(root)
        if name in taken:
            raise InputError(f"a run named {name!r} is running already")
        spare = (f"run-{os.getpid()}{f'.{number}' if number else ''}" for number in range(len(taken) + 1))
        folder = RunFolder(root / (name or next(name for name in spare if name not in taken)))
        folder.path.mkdir(0o700)
        lock = os.open(folder.path, os.O_RDONLY)
        system.lock(lock, wait=True)
    try:
        yield folder
    finally:
        folder.remove()
        os.close(lock)


def live_folders() -> dict[str, RunFolder]:
    with _locked_root() as root:
        return {name: RunFolder(root / name) for name in _sweep(root)}


def find(name: str) -> RunFolder:
    folders = live_folders()
    if name not in folders:
        raise InputError(f"no run of yours is named {name!r}; {suggest(name, folders)}")
    return folders[name]


@contextmanager
def _locked_root() -> Iterator[Path]:
    if not system.POSIX:
        raise InputError("stages cannot run as processes on Windows; use --in-process")
    # Not XDG_RUNTIME_DIR, which goes at logout, nor TMPDIR, which a shell and a service may not agree on.
    root = Path(os.environ.get("HAARTRACK_SOCKETS", "/tmp")).absolute() / f"haartrack-{system.user_id()}"
    advice = "set HAARTRACK_SOCKETS to another folder"
    if len(os.fsencode(root)) > _MAX_ROOT_BYTES:
        raise InputError(f"{root} is too long a path for sockets; {advice}")
    try:
        lock = system.open_private_folder(root)
    except OSError as error:
        raise InputError(f"cannot keep sockets in {root}: {error.strerror}; {advice}") from None
    try:
        system.lock(lock, wait=True)
        yield root
    finally:
        system.unlock(lock)  # closing is not enough if another thread has forked meanwhile
        os.close(lock)


def _sweep(root: Path) -> list[str]:
    """Remove the folders of dead runs, and return the names of the live ones."""
    live = []
    for path in sorted(root.iterdir()):
        if _is_held(path):
            live.append(path.name)
        else:
            RunFolder(path).remove()
    return live


def _is_held(path: Path) -> bool:
    with suppress(FileNotFoundError):
        probe = os.open(path, os.O_RDONLY)
        try:
            system.lock(probe, shared=True)
        except BlockingIOError:
            return True
        finally:
            os.close(probe)
    return False
