"""What it costs to start, what a run holds in memory, and what the processor's vectors are worth."""

import json
import sys
import time
from contextlib import suppress
from statistics import median

import psutil
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from haartrack.errors import HaartrackError
from haartrack.tools.bench.children import HAARTRACK, Child, time_command
from haartrack.tools.bench.findings import Findings, Goal, figure
from haartrack.tools.bench.interfaces import run_command
from haartrack.tools.bench.setup import Setup
from haartrack.tools.cli.compiling import COMPILING

_REPEATS = 3
_SAMPLE_SECONDS = 0.1


def start(setup: Setup) -> Findings:
    """Seconds to the help, and to the first row: with the kernels cached, and with an empty cache."""
    helped = median(time_command([*HAARTRACK, "--help"]).seconds for _ in range(_REPEATS))
    yield Goal("haartrack --help", helped, " s", at_most=0.3)
    command = run_command(setup, setup.small._replace(frames=2), "--out", "-")
    cache = {"NUMBA_CACHE_DIR": str(setup.scratch / "first-cache")}
    first, *warm = (time_command(command, cache, _first_line) for _ in range(1 + _REPEATS))
    yield Goal("A warm start to the first row", median(run.watched for run in warm), " s", at_most=2)
    yield Goal("The first start ever to the first row", first.watched, " s", at_most=30)
    for name, runs in {"first ever": [first], "warm": warm}.items():
        yield {
            "start": name,
            "first row": figure(median(run.watched for run in runs)),
            "messages that it compiles": str(sum(run.messages.count(COMPILING) for run in runs)),
        }


def _first_line(child: Child) -> float:
    began = time.perf_counter()
    assert child.stdout is not None
    child.stdout.readline()
    return time.perf_counter() - began


def memory(setup: Setup) -> Findings:
    """The peak of a run's proportional set size, summed over its processes, in MB."""
    if sys.platform != "linux":
        raise HaartrackError("only Linux reports PSS")
    for video in setup.small, setup.large:
        peak = time_command(run_command(setup, video), watch=_peak_megabytes).watched
        direct = time_command(run_command(setup, video, "--in-process"), watch=_peak_megabytes).watched
        yield {"input": video.name, "processes": figure(peak), "--in-process": figure(direct)}
    yield Goal("Memory of a run on 1080p, summed PSS", peak, " MB", at_most=700)


def _peak_megabytes(child: Child) -> float:
    """Pages that the run shares with this process, such as libraries, are partly charged to this one."""
    launcher, peak = psutil.Process(child.pid), 0
    while child.poll() is None:
        with suppress(psutil.Error):  # one of them has just ended
            family = [launcher, *launcher.children(recursive=True)]
            peak = max(peak, sum(process.memory_full_info().pss for process in family))
        time.sleep(_SAMPLE_SECONDS)
    return peak / 1e6


def processors(setup: Setup) -> Findings:
    """Accuracy and an update's ms on the small scene, with the kernels compiled for other processors."""
    targets: dict[str, str | None] = {f"this one ({get_host_cpu_name()})": None}
    if get_host_cpu_features().get("avx2"):
        targets["AVX2 (haswell)"] = "haswell"
    targets["generic"] = "generic"
    out = setup.scratch / "processors"
    for name, cpu in targets.items():
        # Unless its features are set too, numba adds this processor's to those that the name implies.
        other = (
            {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(out / cpu)}
            if cpu
            else {}
        )
        time_command([*HAARTRACK, "eval", setup.labelled, "--tracker", setup.pipeline, "--out", out], other)
        (figures,) = json.loads((out / "results.json").read_text())["trackers"].values()
        yield {"compiled for": name, "auc": figure(figures["auc"]), "ms": figure(figures["ms_all"])}
