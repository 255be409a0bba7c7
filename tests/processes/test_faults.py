"""Signals sent to the processes of a real `haartrack run`."""

import os
import signal

import pytest

from support.screens import wait_for
from support.staging import ENDLESS, Run, assert_exact, rows_in, write_graph

slow = pytest.mark.slow


@pytest.fixture
def running(tmp_path, start):
    def begin(*lines):
        run = start(Run(write_graph(tmp_path, ENDLESS, *lines)))
        run.advance()
        return run

    return begin


def assert_nothing_is_left(run, sockets):
    wait_for(lambda: not run.family())
    assert not list(sockets.glob("*/*"))


def scoring_pids(run):
    """The stage's own process, then its workers."""
    stage = run.stage("scoring")
    return [stage.pid, *(worker.pid for worker in stage.workers)]


@pytest.mark.parametrize("workers", [1, 2])
def test_killed_scoring_processes_are_replaced_and_no_row_changes(running, workers):
    run = running(f"scoring.workers = {workers}", "particles.params.count = 2000")
    wait_for(lambda: len(scoring_pids(run)) == (1 if workers == 1 else 3))
    for kill in range(6):
        wait_for(lambda: all(map(_is_alive, scoring_pids(run))) and len(scoring_pids(run)) == 2 * workers - 1)
        os.kill(scoring_pids(run)[kill % (2 * workers - 1)], signal.SIGKILL)
        wait_for(lambda kill=kill: run.status().restarts == kill + 1)
        run.advance()
    assert run.finish() > 60
    assert run.output.count("a new one takes its place") == 6


def _is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.parametrize("workers", [pytest.param(1, marks=slow), 2])
def test_a_stopped_worker_has_its_share_done_and_is_replaced(running, workers):
    run = running(f"scoring.workers = {workers}")
    wait_for(lambda: len(scoring_pids(run)) == 2 * workers - 1)
    os.kill(scoring_pids(run)[-1], signal.SIGSTOP)
    run.advance()
    wait_for(lambda: run.status().restarts == 1)
    run.advance()
    run.finish()


@pytest.mark.parametrize(
    "stage",
    ["best", *(pytest.param(name, marks=slow) for name in ("source", "particles", "integral", "rows"))],
)
def test_a_killed_stage_ends_the_run_by_name(running, sockets, stage):
    run = running()
    os.kill(run.stage(stage).pid, signal.SIGKILL)
    assert run.wait() == 1
    assert run.output.splitlines() == [f"haartrack: error: stage {stage!r} was killed by signal 9 (Killed)"]
    assert stage == "rows" or assert_exact(run.graph) >= 10
    assert_nothing_is_left(run, sockets)


@slow
def test_a_stage_that_alone_gets_sigterm_ends_the_run_by_name(running):
    run = running()
    os.kill(run.stage("integral").pid, signal.SIGTERM)
    assert run.wait() == 1
    assert "stage 'integral' was ended by SIGTERM" in run.output
    assert_exact(run.graph)


def test_a_killed_launcher_leaves_nothing_even_with_a_stage_stopped(running, sockets):
    run = running("scoring.workers = 2")
    os.kill(run.stage("particles").pid, signal.SIGSTOP)
    os.kill(run.pid, signal.SIGKILL)
    run.wait()
    assert_nothing_is_left(run, sockets)
    assert assert_exact(run.graph) >= 10


@slow
def test_a_killed_supervisor_ends_the_run(running, sockets):
    run = running()
    (supervisor,) = (process for process in run.family() if process.ppid() == run.pid)
    supervisor.kill()
    assert run.wait() == 1
    assert "supervisor process was killed" in run.output
    assert_nothing_is_left(run, sockets)
    assert_exact(run.graph)


@pytest.mark.parametrize("number", [signal.SIGINT, pytest.param(signal.SIGTERM, marks=slow)])
def test_a_signal_to_every_process_ends_the_run_in_order(running, sockets, number):
    run = running("scoring.workers = 2")
    os.killpg(run.pid, number)
    run.wait()
    assert f"Interrupted after {assert_exact(run.graph)} frames" in run.output
    assert "error" not in run.output
    assert_nothing_is_left(run, sockets)


@slow
def test_a_suspended_run_goes_on_as_it_was(running):
    run = running("scoring.workers = 2")
    os.killpg(run.pid, signal.SIGSTOP)
    wait_for(lambda: all(process.status() == "stopped" for process in run.family()))
    os.killpg(run.pid, signal.SIGCONT)
    run.advance()
    assert run.status().restarts == 0
    run.finish()


@slow
def test_the_folder_of_a_run_killed_whole_is_swept_by_the_next(running):
    run = running()
    run.end()
    wait_for(lambda: not run.family())
    run.graph.with_name("rows.txt").unlink()
    running().finish()


@slow
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
def test_a_full_disk_is_named(tmp_path, start):
    run = start(Run(write_graph(tmp_path, ENDLESS), "--out", "/dev/full", "--format", "csv"))
    assert run.wait() != 0
    assert len(run.output.splitlines()) == 1
    assert "/dev/full" in run.output and (
        "full" in run.output.replace("/dev/full", "") or "space" in run.output
    )
    assert rows_in(tmp_path / "rows.txt")[-1] == "closed"
