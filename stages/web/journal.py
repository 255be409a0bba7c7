"""A run's results on disk, so that downloads cost no memory however long it lasts."""

import io
import logging
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import msgpack
import msgspec

from haartrack.stages.sinks.formats import Step, write_all

log = logging.getLogger(__name__)


class Journal:
    """One thread appends while others export. Once closed it can be pickled, and still exports."""

    def __init__(self, path: Path) -> None:
        self.steps = 0
        self.most_targets = 0  # in any one step
        self.failure: str | None = None  # why it stopped growing
        self._path = path
        self._file: io.FileIO | None = path.open("wb", buffering=0)

    def append(self, step: Step) -> None:
        if self._file is None:
            return
        rest = memoryview(msgpack.packb(step, default=float, unicode_errors="surrogatepass"))
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:  # a full temporary folder is no reason to stop tracking
            self.failure = f"Downloads stop before frame {step.frame}: {error.strerror}."
            log.warning("cannot write %s. %s", self._path, self.failure)
            self.close()
        else:
            self.most_targets = max(self.most_targets, len(step.rows))
            self.steps += 1

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None

    def export(self, format: str) -> BinaryIO:
        """The steps so far in one of the `FORMATS`, as a file that vanishes when it is closed."""
        with ExitStack() as stack:
            file = stack.enter_context(tempfile.TemporaryFile(dir=self._path.parent))
            text = io.TextIOWrapper(file, "utf-8", newline="")
            write_all(format, self._read(), text)
            text.detach().seek(0)
            stack.pop_all()
            return file

    def _read(self) -> Iterator[Step]:
        with self._path.open("rb") as file:
            for plain in islice(msgpack.Unpacker(file, unicode_errors="surrogatepass"), self.steps):
                yield msgspec.convert(plain, Step)
