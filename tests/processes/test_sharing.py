"""Cutting rows into shares, and deciding who gets them."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from haartrack.processes.pool import shares
from haartrack.processes.pool.load_balancer import LoadBalancer, WorkerState
from haartrack.values import Scores

ROWS = 400_000
ALONE = 0.1  # seconds that the local worker takes for them


@given(st.dictionaries(st.integers(0, 50), st.integers(0, 6), max_size=5), st.sets(st.integers(1, 30)))
def test_shares_join_into_what_was_cut(counts, cuts):
    whole = {target: Scores(np.arange(n, dtype=np.float32) + 100 * target) for target, n in counts.items()}
    total = sum(counts.values())
    spans = pairwise([0, *sorted(cut for cut in cuts if cut < total), total])
    pieces = [shares.take(whole, shares.share_of(counts, *span)) for span in spans]
    joined = shares.join(pieces, shares.row_counts(whole))
    assert list(joined) == list(whole)
    assert shares.identical(joined, whole)


@given(st.integers(0, 1000), st.lists(st.tuples(st.booleans(), st.floats(1, 1e7)), min_size=1, max_size=8))
def test_every_row_is_given_once(rows, workers):
    balancer = LoadBalancer()
    balancer.workers = [WorkerState("", remote, standby=False, speed=speed) for remote, speed in workers]
    spans = balancer.divide(rows, balancer.free(now=0))
    assert [row for _, start, stop in spans for row in range(start, stop)] == list(range(rows))


def simulate(latency, slowness, steps=200):
    """Each step's seconds, with a local worker and one remote."""
    balancer, now, durations = LoadBalancer(), 0.0, []
    local, remote = balancer.workers = [
        WorkerState("", False, standby=False),
        WorkerState("", True, standby=True),
    ]

    def seconds(worker, rows):
        return rows / ROWS * ALONE if worker is local else latency + slowness * rows / ROWS * ALONE

    for _ in range(steps):
        jobs = [(worker, stop - start) for worker, start, stop in balancer.divide(ROWS, balancer.free(now))]
        trials = list(balancer.trials(ROWS, now))
        for worker, rows in jobs:
            worker.measure(rows, seconds(worker, rows))
        balancer.step_seconds = max(seconds(*job) for job in jobs)
        for _, rows in trials:
            if seconds(remote, rows) < balancer.step_seconds:
                balancer.pass_trial(remote, rows, seconds(remote, rows), now)
        now += balancer.step_seconds
        durations.append(balancer.step_seconds)
    return durations


@given(st.floats(0, 0.3), st.floats(0.1, 200))
def test_no_remote_worker_makes_any_step_slower(latency, slowness):
    assert max(simulate(latency, slowness)) <= ALONE


@pytest.mark.parametrize(("latency", "slowness"), [(0, 1), (0, 0.25), (0, 4), (0.02, 1), (0.05, 1)])
def test_shares_settle_near_the_best_split(latency, slowness):
    best = (latency + slowness * ALONE) / (1 + slowness)  # where both finish together
    assert simulate(latency, slowness)[-1] == pytest.approx(best, rel=0.1)
