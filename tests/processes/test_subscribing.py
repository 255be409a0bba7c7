"""How far a subscriber may lag, and what it learns of the run's end."""

import os
import signal
import time
from itertools import pairwise

import pytest

from haartrack.api import subscriber
from haartrack.api.subscriber import subscribe
from haartrack.processes import send_request
from haartrack.values import Playback
from support.screens import wait_for
from support.staging import ENDLESS, Run, write_graph


@pytest.fixture
def run(tmp_path, start):
    run = start(Run(write_graph(tmp_path, ENDLESS, "source.params.pause = 0.005")))
    run.advance()
    return run


@pytest.mark.parametrize("backlog_overflows", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_slow_subscriber_skips_to_recent_updates_and_is_told_so(run, monkeypatch, backlog_overflows):
    monkeypatch.setattr(subscriber, "_MAX_LAG", 0.1)
    updates = []
    with subscribe("test") as subscription:
        for update in subscription:
            updates.append(update)
            if len(updates) == 3:
                break
            run.advance(300 if backlog_overflows else 40)
            time.sleep(0.1)  # now all of those are overdue
    for earlier, later in pairwise(updates):
        assert later.missed == later.step - earlier.step - 1 >= 19  # the sink may be ahead of the updates
    assert subscription.missed == sum(update.missed for update in updates)


def test_the_last_update_of_a_paused_run_is_never_skipped(run, monkeypatch):
    monkeypatch.setattr(subscriber, "_MAX_LAG", 0.0)
    with subscribe("test") as subscription:
        run.advance()
        send_request("test", Playback.STEP)
        wait_for(lambda: (steps := run.steps(), time.sleep(0.3)) and steps == run.steps())
        assert next(iter(subscription)).step == run.steps() - 1


@pytest.mark.parametrize(
    ("victim", "failure"),
    [
        (None, ""),
        ("best", "stage 'best' was killed by signal 9 (Killed)"),
        ("launcher", "the run was killed"),
    ],
)
def test_a_subscriber_learns_how_the_run_ended(run, victim, failure):
    with subscribe("test") as subscription:
        if victim is None:
            send_request("test", Playback.STOP)
        else:
            os.kill(run.pid if victim == "launcher" else run.stage(victim).pid, signal.SIGKILL)
        list(subscription)
    assert (subscription.ended, subscription.failure) == (True, failure)
