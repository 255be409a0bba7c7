"""When the stages that take turns are held on one core. The rates here are made up, not timed."""

import os
import subprocess
import sys
from statistics import mean

import psutil
import pytest

from haartrack.graph import load_graph
from haartrack.processes.supervisor.affinity import CpuAffinity, PinningTrials, feedback_loop

THREADED = "import sys, threading; threading.Thread(target=sys.stdin.read).start(); print(flush=True)"


def play(trials, free, held, periods):
    """Whether the loop was held in each period, if those are its rates."""
    history = []
    for _ in range(periods):
        history.append(trials.pinned)
        trials.observe(held if trials.pinned else free)
    return history


@pytest.mark.parametrize(
    ("pipeline", "more"), [("default", []), ("wang2005", []), ("woodley2007", ["occlusion"])]
)
def test_the_loop_leaves_out_learning_which_overlaps_it(pipeline, more):
    assert feedback_loop(load_graph(pipeline)) == ["particles", "integral", "scoring", "assess", *more]


def test_the_faster_way_is_used_and_a_change_is_noticed():
    trials = PinningTrials()
    assert mean(play(trials, free=800, held=1100, periods=200)) > 0.97
    assert mean(play(trials, free=800, held=500, periods=200)[65:]) < 0.03  # another program takes that core
    assert mean(play(trials, free=800, held=1100, periods=200)[65:]) > 0.97


def test_a_run_at_a_cameras_rate_is_left_to_the_system():
    trials = PinningTrials()
    assert play(trials, free=800, held=1100, periods=3)[-1]
    assert not any(play(trials, free=60, held=61, periods=200)[1:])


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux's cores")
def test_every_thread_of_the_loop_is_moved_and_let_go_and_no_other():
    def cores(child):
        return [os.sched_getaffinity(thread.id) for thread in psutil.Process(child.pid).threads()]

    def threaded():
        return subprocess.Popen(
            [sys.executable, "-c", THREADED], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    allowed, affinity = os.sched_getaffinity(0), CpuAffinity(load_graph("default"))
    with threaded() as scoring, threaded() as source:
        assert scoring.stdout.readline() and source.stdout.readline()
        with subprocess.Popen(["true"]) as dead:
            pids = {"particles": dead.pid, "scoring": scoring.pid, "source": source.pid}
        affinity.observe(0.0, 0, pids)
        affinity.observe(1.0, 1000, pids)
        (first,), (second,) = cores(scoring)
        assert first == second and first in allowed
        assert cores(source) == [allowed] * 2
        affinity.observe(2.0, 1900, pids)  # slower than before
        assert cores(scoring) == [allowed] * 2
