"""How long a run takes to start, and how much memory it uses."""

import sys
import time
from contextlib import suppress
from statistics import median

import psutil

from haartrack.tools.bench.results import Goal, Measurements, UnavailableError, figure
from haartrack.tools.bench.setup import Setup
from haartrack.tools.bench.timing import HAARTRACK, Child, time_command

_REPEATS = 3
_SAMPLE_SECONDS = 0.1


def start(setup: Setup) -> Measurements:
    """Seconds until `haartrack run` writes its first row, with an empty kernel cache and with a full one."""
    helped = median(time_command([*HAARTRACK, "--help"]).seconds for _ in range(_REPEATS))
    yield Goal("haartrack --help", helped, " s", at_most=0.3)
    command = setup.run_command(setup.small._replace(frames=2), "--out", "-")
    cache = {"NUMBA_CACHE_DIR": str(setup.scratch / "first-cache")}
    first, *warm = (time_command(command, cache, _first_line) for _ in range(1 + _REPEATS))
    cached = median(run.watched for run in warm)
    yield {"empty cache": figure(first.watched), "kernels cached": figure(cached)}
    yield Goal("Time to the first row, with the kernels cached", cached, " s", at_most=2)
    yield Goal("Time to the first row, with an empty cache", first.watched, " s", at_most=30)


def _first_line(child: Child) -> float:
    began = time.perf_counter()
    assert child.stdout is not None
    child.stdout.readline()
    return time.perf_counter() - began


def memory(setup: Setup) -> Measurements:
    """The peak of a run's proportional set size (PSS), summed over its processes, in MB."""
    if sys.platform != "linux":
        raise UnavailableError("only Linux reports PSS")
    for video in setup.small, setup.large:
        peak = time_command(setup.run_command(video), watch=_peak_megabytes).watched
        direct = time_command(setup.run_command(video, "--in-process"), watch=_peak_megabytes).watched
        yield {"input": video.name, "processes": figure(peak), "--in-process": figure(direct)}
    yield Goal("Memory of a run on 1080p, summed PSS", peak, " MB", at_most=700)


def _peak_megabytes(child: Child) -> float:
    """Slightly low: PSS charges this process for part of the library pages that it shares with the run."""
    launcher, peak = psutil.Process(child.pid), 0
    while child.poll() is None:
        with suppress(psutil.Error):  # one of the run's processes has just ended
            processes = [launcher, *launcher.children(recursive=True)]
            peak = max(peak, sum(process.memory_full_info().pss for process in processes))
        time.sleep(_SAMPLE_SECONDS)
    return peak / 1e6
