"""Compiled kernels on disk: one file for each, named by its fingerprint.

A file appears whole or not at all, and there is no index, so processes need no lock between them.
"""

import hashlib
import logging
import os
import pickle
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import config, serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

MAX_BYTES = 100_000_000  # past this, the files that were used longest ago are removed
_CHECKSUM_BYTES = hashlib.sha256().digest_size

log = logging.getLogger(__name__)


def cache_folder() -> Path:
    if config.CACHE_DIR:  # NUMBA_CACHE_DIR, which other programs share
        return Path(config.CACHE_DIR, "haartrack-kernels")
    folder = Path(user_cache_dir(), "haartrack")
    # The XDG specification says to ignore an XDG_CACHE_HOME that is empty or relative.
    return folder if folder.is_absolute() else Path.home() / ".cache/haartrack"


class KernelCache(NullCache):  # type: ignore[misc]
    """Replaces a numba dispatcher's cache. Any failure here only causes the kernel to be compiled again."""

    def __init__(self, name: str) -> None:
        self._file_name = f"{name}.nbc"

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled kernel, or None.

        Numba's cache imports the whole compiler first, which is a third of a start. This does not, though a
        kernel that calls NumPy's reductions, such as `array.max()`, still imports much of it, and SciPy.
        """
        rtsys.initialize(context)
        with suppress(Exception):
            path = cache_folder() / self._file_name
            data = path.read_bytes()
            checksum, payload = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(payload).digest():  # damaged machine code could do anything
                with suppress(OSError):  # a read-only cache is still of use
                    os.utime(path)
                return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # it holds addresses that are valid only in this process
            return
        try:
            payload, folder = serialize.dumps(compiled._reduce()), cache_folder()
            folder.mkdir(parents=True, exist_ok=True)
            _write_whole(folder / self._file_name, hashlib.sha256(payload).digest() + payload)
            _remove_oldest(folder)
        except OSError as error:
            _warn_once(f"{folder}: {error.strerror}")
        except Exception as error:
            _warn_once(str(error))


def _write_whole(path: Path, data: bytes) -> None:
    partial = path.with_name(f"{uuid.uuid4().hex}.partial.nbc")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _remove_oldest(folder: Path) -> None:
    with suppress(FileNotFoundError):  # another process is saving, and will do this itself
        files = {path: path.stat() for path in folder.glob("*.nbc")}
        total = 0
        for path in sorted(files, key=lambda path: files[path].st_mtime, reverse=True):
            total += files[path].st_size
            if total > MAX_BYTES:
                path.unlink()


@cache
def _warn_once(cause: str) -> None:
    log.warning(
        "The compiled kernels cannot be saved (%s), so the next start will compile them again. "
        "NUMBA_CACHE_DIR can name another folder.",
        cause,
    )
