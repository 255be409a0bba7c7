"""`run_processes`, called as a library."""

import multiprocessing
import os
import subprocess
from queue import SimpleQueue

import pytest

from haartrack import system
from haartrack.direct import run_direct
from haartrack.errors import GraphError, InputError, StageError
from haartrack.graph import StagePlan, check, load_graph
from haartrack.processes import RunOptions, run_processes
from haartrack.processes.pool import dispatcher
from haartrack.processes.supervisor import launcher
from haartrack.processes.topology import WINDOW
from haartrack.processes.wire.shared_memory import SLOTS
from haartrack.tools.dev.laps import on_laps
from haartrack.values import Playback
from support import spawn
from support.staging import ENDLESS, assert_exact, direct_rows, row, rows_in, write_graph


@pytest.fixture(autouse=True)
def nothing_is_left(sockets):
    yield
    assert not multiprocessing.active_children()
    assert not list(sockets.glob("*/*"))


@pytest.mark.parametrize("workers", [1, 2, 3, 8])
def test_any_number_of_workers_gives_the_rows_of_direct_calls(tmp_path, workers):
    graph = write_graph(tmp_path, 25, f"scoring.workers = {workers}", "source.params.extra = 2")
    steps = []
    report = run_processes(load_graph(graph), seed=7, on_step=steps.append)
    assert rows_in(tmp_path / "rows.txt") == [*direct_rows(graph, 25, seed=7), "closed"]
    assert [(it.index, it.total, it.targets, it.lost) for it in steps] == [(n, 25, 3, 0) for n in range(25)]
    assert (report.steps, report.rows, report.restarts) == (25, 75, 0)
    assert all(times.steps == 25 and times.work > 0 for times in report.stages.values())
    assert sum(worker.jobs > 0 for worker in report.workers.get("scoring", ())) == (workers > 1) * workers


@pytest.mark.slow
def test_spawned_processes_find_a_stage_beside_its_graph_file(tmp_path, monkeypatch):
    monkeypatch.setattr(system, "START_METHOD", "spawn")
    (tmp_path / "beside.py").write_text("from support import toys\nclass Mine(toys.Best): pass\n")
    inputs = '{ particles = "particles.particles", scores = "scoring.scores" }'
    graph = write_graph(
        tmp_path, 10, "scoring.workers = 2", f'best = {{ class = "beside.Mine", inputs = {inputs} }}'
    )
    run_processes(load_graph(graph))
    assert assert_exact(graph) == 10


@pytest.mark.skipif(system.START_METHOD != "fork", reason="memory is shared by forking")
def test_frames_are_shared_and_not_sent(tmp_path):
    report = run_processes(load_graph(write_graph(tmp_path, 3 * SLOTS, "source.params.size = [640, 480]")))
    assert report.stages["source"].sent_bytes < 640 * 480


def test_delayed_inputs_start_empty(tmp_path, capfd):
    lines = [
        'back.class = "support.staging.Lookback"',
        'back.inputs.frame = "source.frame"',
        'back.inputs.earlier = { from = "source.frame", delay = 2 }',
        'back.inputs.tracks = { from = "results", delay = 3 }',
    ]
    run_processes(load_graph(write_graph(tmp_path, 5, *lines)))
    assert capfd.readouterr().out.splitlines() == ["0 None 0", "1 None 0", "2 0 0", "3 1 1", "4 2 1"]


def test_a_source_reads_standard_input(tmp_path):
    graph = write_graph(tmp_path, 1, 'source.class = "support.staging.Echo"')
    command = [*spawn.COMMAND, "run", "--pipeline", graph]
    done = subprocess.run(
        command,
        input=b"hello",
        env=os.environ | {"PYTHONPATH": spawn.ENVIRONMENT["PYTHONPATH"]},
        capture_output=True,
    )
    assert done.stdout == b"hello", done.stderr


@pytest.mark.parametrize("workers", [1, 2, *(pytest.param(n, marks=pytest.mark.slow) for n in (3, 8))])
def test_the_default_pipeline_gives_the_boxes_of_direct_calls(tmp_path, workers):
    plan = on_laps("default", frames=12, targets=2)
    inputs = {"frame": "source.frame", "tracks": "results"}
    plan.stages["rows"] = StagePlan("support.staging.Rows", {"path": tmp_path / "rows.txt"}, inputs)
    plan.stages["scoring"].workers = workers
    run_processes(graph := check(plan))
    assert rows_in(tmp_path / "rows.txt")[:-1] == [row(*step) for step in run_direct(graph.without_sinks())]


def test_a_stage_may_keep_every_frame(tmp_path):
    graph = write_graph(tmp_path, 3 * SLOTS, "rows.params.hoard = true", "source.params.size = [48, 48]")
    run_processes(load_graph(graph))
    assert assert_exact(graph) == 3 * SLOTS


def test_the_source_waits_for_a_slow_sink(tmp_path):
    ahead = []
    graph = load_graph(write_graph(tmp_path, 20, "rows.params.pause = 0.02"))
    run_processes(graph, on_step=lambda it: ahead.append(it.step - len(rows_in(tmp_path / "rows.txt"))))
    assert max(ahead) < WINDOW


def test_a_stuck_lossy_sink_holds_nothing_up(tmp_path):
    graph = write_graph(tmp_path, 60, "rows.lossy = true", 'rows.params.gate = "gate"')
    run_processes(load_graph(graph), on_step=lambda it: it.step == 30 and (tmp_path / "gate").touch())
    rows, all_rows = rows_in(tmp_path / "rows.txt")[:-1], direct_rows(graph, 60)
    assert set(rows) < set(all_rows)
    assert all_rows[20] not in rows


def test_a_sink_can_steer_the_run_see_its_status_and_log(tmp_path, caplog):
    inputs = '{ frame = "source.frame", scores = "scoring.scores" }'
    sink = f'meddler = {{ class = "support.staging.Meddler", inputs = {inputs} }}'
    steps = []
    run_processes(load_graph(write_graph(tmp_path, ENDLESS, sink)), on_step=steps.append)
    assert (steps[0].targets, steps[-1].targets) == (1, 2)
    assert "stages: 7" in caplog.messages


def test_requests_made_before_the_start_apply_to_the_first_frame(tmp_path):
    requests = SimpleQueue()
    requests.put(Playback.STEP)
    graph = write_graph(tmp_path, ENDLESS)
    run_processes(load_graph(graph), requests=requests, on_step=lambda _: requests.put(Playback.STOP))
    assert assert_exact(graph) == 1


@pytest.mark.parametrize("blocks", ["false", "true"])
def test_a_stop_ends_a_run_whose_source_is_silent(tmp_path, blocks):
    requests = SimpleQueue()
    graph = write_graph(tmp_path, ENDLESS, f"source.params = {{ silent_at = 5, blocks = {blocks} }}")
    run_processes(
        load_graph(graph), requests=requests, on_step=lambda it: it.step == 4 and requests.put(Playback.STOP)
    )
    assert assert_exact(graph) == 5


@pytest.mark.slow
def test_a_sink_that_has_to_be_killed_after_a_stop_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(launcher, "_CLOSING_GRACE", 1)
    requests = SimpleQueue()
    graph = write_graph(
        tmp_path, 1, 'bad = { class = "support.staging.NeverCloses", inputs.frame = "source.frame" }'
    )
    with pytest.raises(StageError, match="stage 'bad' did not close within 1 s"):
        run_processes(load_graph(graph), requests=requests, on_step=lambda _: requests.put(Playback.STOP))


def test_a_failing_source_keeps_its_error_and_loses_no_row(tmp_path):
    graph = write_graph(tmp_path, 30, "source.params.fail_at = 12", "rows.params.pause = 0.01")
    with pytest.raises(InputError) as raised:
        run_processes(load_graph(graph))
    assert str(raised.value) == "the tape is torn"
    assert assert_exact(graph) == 12


def test_a_failing_constructor_ends_the_run_before_any_step(tmp_path):
    sink = 'bad = { class = "support.staging.Refusing", inputs.frame = "source.frame" }'
    with pytest.raises(InputError, match="this sink cannot write"):
        run_processes(load_graph(write_graph(tmp_path, 30, sink)))
    assert not (tmp_path / "rows.txt").exists()


def test_a_failure_to_close_is_raised(tmp_path):
    sink = 'bad = { class = "support.staging.FailsToClose", inputs.frame = "source.frame" }'
    with pytest.raises(StageError, match="stage 'bad' failed: OSError: the lid is stuck"):
        run_processes(load_graph(write_graph(tmp_path, 3, sink)))


@pytest.mark.parametrize(
    ("fault", "workers", "message"),
    [
        ("raise", 1, "stage 'scoring' failed: ZeroDivisionError: no luck"),
        ("raise", 2, "stage 'scoring' failed: ZeroDivisionError: no luck"),
        ("die", 1, r"stage 'scoring' was killed by signal 9 .*5 times on one frame"),
        ("die", 2, r"stage 'scoring.\d' was killed by signal 9 .*5 times on one frame"),
        ("list", 1, "output scoring.scores does not have its declared type"),
        ("double", 2, "worker .scoring.\\d.: .*array of float32, got float64"),
        ("short", 2, "rows for target 0 are not those of its job"),
    ],
)
def test_a_faulty_stage_is_named(tmp_path, fault, workers, message):
    graph = write_graph(tmp_path, 30, f'scoring = {{ workers = {workers}, params.fault = "{fault}" }}')
    with pytest.raises(StageError, match=message):
        run_processes(load_graph(graph))


@pytest.mark.skipif(system.START_METHOD != "fork", reason="the shorter wait reaches the pool by forking")
def test_a_worker_that_hangs_has_its_share_done_and_is_replaced(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(dispatcher, "_STUCK", 0.2)
    monkeypatch.chdir(tmp_path)
    requests = SimpleQueue()
    graph = write_graph(tmp_path, ENDLESS, 'scoring = { workers = 2, params.fault = "hang" }')
    report = run_processes(
        load_graph(graph), requests=requests, on_step=lambda _: caplog.text and requests.put(Playback.STOP)
    )
    assert report.restarts >= 1
    assert assert_exact(graph) > 1


def test_an_interrupt_in_the_caller_closes_the_sinks(tmp_path):
    def interrupt(progress):
        if progress.step == 5:
            raise KeyboardInterrupt

    graph = write_graph(tmp_path, ENDLESS)
    with pytest.raises(KeyboardInterrupt):
        run_processes(load_graph(graph), on_step=interrupt)
    assert assert_exact(graph) > 5


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("scoring.workers = 0", {}, "no local workers, so the run needs --listen"),
        ('best.host = "attic"', {}, "on the host 'attic', so the run needs --listen"),
        ("", {"listen": "tcp://127.0.0.1:7700"}, "--listen needs --keys"),
        ("", {"listen": "127.0.0.1"}, "tcp://HOST:PORT"),
        ("", {"name": "../x"}, "a run's name"),
    ],
)
def test_bad_options_are_refused(tmp_path, line, options, message):
    with pytest.raises(InputError, match=message):
        run_processes(load_graph(write_graph(tmp_path, 3, line)), options=RunOptions(**options))


def test_a_lossy_sink_cannot_look_back(tmp_path):
    line = 'rows = { lossy = true, inputs.tracks = { from = "results", delay = 1 } }'
    with pytest.raises(GraphError, match="cannot have a delayed input"):
        run_processes(load_graph(write_graph(tmp_path, 3, line)))


def test_sockets_are_private_and_a_name_is_taken_once(tmp_path, sockets):
    graph, options = load_graph(write_graph(tmp_path, 1)), RunOptions(name="door")

    def look(_):
        (root,) = sockets.iterdir()
        assert [path.stat().st_mode & 0o777 for path in (root, root / "door")] == [0o700, 0o700]
        with pytest.raises(InputError, match="'door' is running already"):
            run_processes(graph, options=options)

    assert run_processes(graph, options=options, on_step=look).steps == 1


def test_a_folder_that_others_can_open_is_refused(tmp_path, sockets):
    (root := sockets / f"haartrack-{os.getuid()}").mkdir()
    root.chmod(0o755)
    with pytest.raises(InputError, match="other users can open"):
        run_processes(load_graph(write_graph(tmp_path, 1)))
