"""Run a program as a user would, and watch it from outside."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter

from haartrack.errors import HaartrackError

HAARTRACK = (sys.executable, "-m", "haartrack.tools.cli")

_PATIENCE = 600  # seconds

Child = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Timing:
    seconds: float  # from start to exit
    watched: float  # what `watch` returned
    messages: str  # standard error

    @property
    def rate(self) -> float:
        """The frames a second that `haartrack run` reports, which leave out its start."""
        if not (found := re.search(r"at ([\d.]+) fps", self.messages)):
            raise HaartrackError(f"a run reported no frame rate: {self.messages}")
        return float(found[1])


def time_command(
    command: Sequence[object],
    variables: Mapping[str, str] = {},
    watch: Callable[[Child], float] = lambda _: 0,
) -> Timing:
    """`watch` gets the child as soon as it has started."""
    # This process has limited its libraries' threads. A child must decide that for itself.
    inherited = {name: value for name, value in os.environ.items() if "_THREADS" not in name}
    with tempfile.TemporaryFile() as errors:
        start = perf_counter()
        with subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env={**inherited, **variables},
        ) as child:
            (deadline := threading.Timer(_PATIENCE, child.kill)).start()
            try:
                watched = watch(child)
                child.communicate()
            finally:
                deadline.cancel()
        seconds = perf_counter() - start
        errors.seek(0)
        messages = errors.read().decode(errors="replace").strip()
    if child.returncode and seconds >= _PATIENCE:
        raise HaartrackError(f"a timed command had not ended after {_PATIENCE} s")
    if child.returncode:
        cause = messages.rpartition("\n")[-1].removeprefix("haartrack: error: ")
        raise HaartrackError(cause or f"a timed command ended with status {child.returncode}")
    return Timing(seconds, watched, messages)
