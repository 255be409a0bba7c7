"""How every section takes a time: a command in a child process, and repeated trials."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, TypeVar

from haartrack.errors import HaartrackError

HAARTRACK = (sys.executable, "-m", "haartrack.tools.cli")
_TIMEOUT = 600  # seconds
_ROUNDS = 3
_Result = TypeVar("_Result")

Child = subprocess.Popen[str]


@dataclass(frozen=True)
class Timing:
    seconds: float  # from start to exit
    watched: Any  # what `watch` returned
    messages: str  # standard error

    @property
    def fps(self) -> float:
        """The frame rate that `haartrack run` reports, which leaves out its start-up."""
        if not (found := re.search(r"at ([\d.]+) fps", self.messages)):
            raise HaartrackError(f"a run reported no frame rate: {self.messages}")
        return float(found[1])


def time_command(
    command: Sequence[object],
    variables: Mapping[str, str] = {},
    watch: Callable[[Child], object] = lambda _: None,
) -> Timing:
    """Run a command to its end, with extra environment `variables`. `watch` is called while it runs."""
    # This process has limited its libraries' threads. The child must start as it would from a shell.
    environment = {name: value for name, value in os.environ.items() if "_THREADS" not in name} | {
        **variables
    }
    pipes: dict[str, Any] = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
    }
    start = perf_counter()
    with subprocess.Popen(list(map(str, command)), env=environment, errors="replace", **pipes) as child:
        (timeout := threading.Timer(_TIMEOUT, child.kill)).start()
        try:
            watched = watch(child)
            messages = child.communicate()[1].strip()
        finally:
            timeout.cancel()
            child.terminate()  # if `watch` raised, it is still running
    seconds = perf_counter() - start
    if child.returncode and seconds >= _TIMEOUT:
        raise HaartrackError(f"a timed command had not ended after {_TIMEOUT} s")
    if child.returncode:
        cause = messages.rpartition("\n")[-1].removeprefix("haartrack: error: ")
        raise HaartrackError(cause or f"a timed command ended with status {child.returncode}")
    return Timing(seconds, watched, messages)


def interleaved(
    trials: Mapping[str, Callable[[], _Result]], key: Callable[[Any], float] = float
) -> dict[str, _Result]:
    """Each trial's median result by `key`. The trials alternate, so a change in load affects them all."""
    rounds = [{name: trial() for name, trial in trials.items()} for _ in range(_ROUNDS)]
    return {name: sorted((results[name] for results in rounds), key=key)[_ROUNDS // 2] for name in trials}
