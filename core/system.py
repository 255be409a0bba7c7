"""Every call that only Linux or only POSIX systems have. A port to another system starts here."""

import ctypes
import errno
import mmap
import os
import platform
import signal
import stat
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

POSIX = sys.platform != "win32"
LINUX = sys.platform == "linux"
START_METHOD = "fork" if LINUX else "spawn"

if POSIX:
    import fcntl

_MAP_NORESERVE = 0x4000  # Linux's value; `mmap` has this constant from Python 3.13
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from <malloc.h>


def lock(descriptor: int, *, shared: bool = False, wait: bool = False) -> None:
    """Lock an open file or folder. Without `wait`, a lock that is taken raises BlockingIOError."""
    fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))


def unlock(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)


def user_id() -> int:
    return os.getuid()


def open_private_folder(path: Path) -> int:
    """Create the folder if need be, and open it. Raises OSError if other users can open it too."""
    path.mkdir(0o700, exist_ok=True)
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    status = os.fstat(descriptor)
    if status.st_uid != user_id() or stat.S_IMODE(status.st_mode) & 0o077:
        os.close(descriptor)
        raise OSError(errno.EPERM, "other users can open it")
    return descriptor


def hangup_signals() -> list[int]:
    """SIGHUP, unless the system lacks it or `nohup` has set it to be ignored."""
    return [signal.SIGHUP] if POSIX and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []


def block_shutdown_signal() -> None:
    """Keep the signal pending in each child process until the child calls `on_shutdown_signal`."""
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})


def on_shutdown_signal(handler: Callable[..., None]) -> None:
    signal.signal(signal.SIGUSR1, handler)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGUSR1})


def send_shutdown_signal(pid: int) -> None:
    os.kill(pid, signal.SIGUSR1)


def is_suspended(child: int) -> bool:
    try:
        return os.waitid(os.P_PID, child, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None
    except (ChildProcessError, AttributeError):  # it has just died; macOS has no waitid before Python 3.13
        return False


def reserve_shared_memory(size: int) -> mmap.mmap:
    """On Linux, address space that forked processes share. A page takes memory only once it is written."""
    return mmap.mmap(-1, size, mmap.MAP_SHARED | _MAP_NORESERVE)


def allowed_cores() -> set[int]:
    """The cores that this process may run on. Empty where processes cannot be pinned to cores."""
    return os.sched_getaffinity(0) if LINUX else set()


def current_core() -> int:
    return int(ctypes.CDLL(None).sched_getcpu())


def pin_process(pid: int, cores: Collection[int]) -> None:
    """Restrict every thread of a process to these cores, ZeroMQ's I/O threads included."""
    with suppress(OSError):  # it has just died, or the system forbids it
        for thread in Path(f"/proc/{pid}/task").iterdir():
            os.sched_setaffinity(int(thread.name), cores)


def keep_freed_memory() -> None:
    """Stop glibc from returning freed frames to the system, which makes each new frame cause page faults."""
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_MMAP_THRESHOLD, 32 << 20)  # the most that it allows
        set_option(_M_TRIM_THRESHOLD, 64 << 20)
