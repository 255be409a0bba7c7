"""Optional abilities of stages and their parameters. A class needs only the members, not to inherit."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol, runtime_checkable

from haartrack.values import Box


@runtime_checkable
class Closable(Protocol):
    """A stage that holds a file, a window or a connection."""

    def close(self) -> None:
        """Called once, however the run ends."""


@runtime_checkable
class ReadsVideo(Protocol):
    """The parameters of a source that can be told which video to read, and which boxes to track."""

    @property
    def boxes(self) -> tuple[Box, ...]:
        """The targets in the first frame."""

    @staticmethod
    def locate(video: str | os.PathLike[str] | int) -> dict[str, Path | str]:
        """Turn a file name, URL or camera number into the parameter `path` or `stream`."""

    def input_files(self) -> Iterable[Path]:
        """The files that it reads and that no `Path` parameter names, such as the images of a folder."""


@runtime_checkable
class SelectsInputs(Protocol):
    """The parameters of a sink that needs only some of its optional inputs."""

    @property
    def reads(self) -> set[str]:
        """The optional inputs to wire. The others are not sent to its process."""


@runtime_checkable
class LimitsTargets(Protocol):
    """The parameters of a sink that cannot take any number of targets."""

    def check_targets(self, count: int) -> None:
        """Raise an `InputError` if these are too many."""
