"""Real `haartrack worker` processes, over loopback and from hosts made of network namespaces."""

import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from importlib.metadata import version

import pytest
import zmq

from haartrack.direct import run_direct
from haartrack.errors import InputError
from haartrack.graph import StagePlan, check, load_graph
from haartrack.processes import RunOptions, run_processes
from haartrack.processes.remote.keys import add_worker, make_keys, worker_options
from haartrack.processes.remote.worker import serve_remotely
from haartrack.processes.wire import messages, sockets
from haartrack.processes.wire.codec import pack
from haartrack.tools.dev.laps import on_laps
from support import spawn
from support.screens import wait_for
from support.staging import ENDLESS, Program, Run, assert_exact, direct_rows, row, rows_in, write_graph

slow = pytest.mark.slow
HEAVY = "scoring.params.row_seconds = 0.0002"  # 40 ms a step


class Cluster:
    def __init__(self, folder, keys, address, start):
        self.folder, self.keys, self.address, self.start = folder, keys, address, start

    def graph(self, *lines, frames=ENDLESS):
        return write_graph(self.folder, frames, *lines)

    def run(self, *arguments, address=None):
        listening = ("--listen", address or self.address, "--keys", self.keys)
        return self.start(Run(self.folder / "graph.toml", *listening, *arguments))

    def worker(self, *arguments, address=None, keys=None, **more):
        known = ("--keys", keys or self.keys, "--pipeline", self.folder / "graph.toml")
        return self.start(Program(self.folder, "worker", address or self.address, *known, *arguments, **more))


@pytest.fixture
def cluster(tmp_path, keys, address, start):
    return Cluster(tmp_path, keys, address, start)


def seen_as(run, worker):
    """The worker's line in the run's status."""
    return next((it for it in run.stage("scoring").workers if it.name.endswith(f":{worker.pid}")), None)


def wait_until_it_works(run, worker):
    before = wait_for(lambda: seen_as(run, worker)).jobs
    wait_for(lambda: (now := seen_as(run, worker)) and now.jobs >= before + 3)


def test_a_worker_started_first_does_all_the_scoring_from_pixels(cluster):
    graph = cluster.graph("source.params.extra = 1", frames=20)
    worker = cluster.worker()
    checked = load_graph(cluster.graph("scoring.workers = 0", "source.params.extra = 1", frames=20))
    report = run_processes(checked, options=RunOptions(listen=cluster.address, keys=cluster.keys))
    assert assert_exact(graph) == 20
    (status,) = report.workers["scoring"]
    assert (status.remote, status.jobs) == (True, 20)
    assert status.sent_bytes / 20 < 2 * 48 * 48 * 8  # the two targets' integral images alone
    assert worker.wait() == 0


@slow
def test_a_remote_worker_rebuilds_the_default_pipeline_s_integral_images_exactly(cluster):
    cluster.start(Program(cluster.folder, "worker", cluster.address, "--keys", cluster.keys))
    plan = on_laps("default", frames=40, targets=2)
    inputs = {"frame": "source.frame", "tracks": "results"}
    plan.stages["rows"] = StagePlan("support.staging.Rows", {"path": cluster.folder / "rows.txt"}, inputs)
    plan.stages["scoring"].workers = 0
    run_processes(graph := check(plan), options=RunOptions(listen=cluster.address, keys=cluster.keys))
    assert rows_in(cluster.folder / "rows.txt")[:-1] == [row(*it) for it in run_direct(graph.without_sinks())]


@pytest.mark.slow
def test_workers_join_and_die_during_a_run(cluster):
    cluster.graph(HEAVY)
    run, first, second = cluster.run("--workers", 0), cluster.worker(), cluster.worker()
    wait_until_it_works(run, first)
    wait_until_it_works(run, second)
    os.kill(first.pid, signal.SIGKILL)
    run.advance()
    second.process.terminate()
    assert second.wait() == 0
    wait_for(lambda: seen_as(run, second) is None)
    run.finish()  # with steps in flight and nobody to score them


@slow
def test_a_stopped_worker_is_dropped_and_joins_again_when_it_wakes(cluster):
    cluster.graph(HEAVY)
    run, worker = cluster.run(), cluster.worker()
    wait_until_it_works(run, worker)
    os.kill(worker.pid, signal.SIGSTOP)
    run.advance()
    wait_for(lambda: seen_as(run, worker) is None)
    os.kill(worker.pid, signal.SIGCONT)
    wait_until_it_works(run, worker)
    run.finish()


@slow
def test_shares_follow_speed_and_a_distant_or_wrong_worker_gets_none(cluster):
    cluster.graph(HEAVY)
    run = cluster.run()
    third, distant, wrong = (
        cluster.worker(**it) for it in ({"SLOWNESS": "3"}, {"DELAY": "1"}, {"FAULT": "wrong"})
    )
    wait_until_it_works(run, third)
    wait_for(lambda: "gets no more work: its results differ" in run.output)
    wait_for(lambda: (it := seen_as(run, distant)) and it.sent_bytes)
    run.advance(40)
    wait_for(lambda: 0.1 < seen_as(run, third).share < 0.3)
    assert seen_as(run, distant).jobs == seen_as(run, wrong).jobs == 0
    run.finish()


@slow
def test_a_staying_worker_serves_one_run_after_another(cluster):
    graph = cluster.graph(frames=5)
    cluster.worker("--stay")
    for _ in range(2):
        assert cluster.run("--workers", 0).wait() == 0
        assert assert_exact(graph) == 5
        graph.with_name("rows.txt").unlink()


def test_any_stage_can_be_on_another_host(cluster):
    graph = cluster.graph(*(f'{name}.host = "attic"' for name in ("source", "best", "rows")), frames=15)
    worker = cluster.worker("--host", "attic")
    report = run_processes(load_graph(graph), options=RunOptions(listen=cluster.address, keys=cluster.keys))
    assert assert_exact(graph) == 15
    assert {name: workers[0].jobs for name, workers in report.workers.items() if workers[0].remote} == {
        "source": 16,
        "best": 15,
        "rows": 15,
    }
    assert worker.wait() == 0


@slow
def test_losing_a_stage_s_host_ends_the_run_by_name(cluster):
    graph = cluster.graph('best.host = "attic"', 'rows.host = "attic"')
    run, worker = cluster.run(), cluster.worker("--host", "attic")
    run.advance()
    attached = cluster.start(
        Program(cluster.folder, "attach", "test", "--out", "rows.txt", "--format", "csv")
    )
    assert attached.wait() == 2 and "would overwrite" in attached.output  # hosts may share a disk
    worker.end()
    assert run.wait() == 1
    assert re.search("stage '(best|rows)' lost its host 'attic'", run.output)
    rows = rows_in(graph.with_name("rows.txt"))
    assert rows == direct_rows(graph, len(rows))


@contextmanager
def raw_worker(cluster):
    """Sends one body with a worker's keys, and returns the run's answer."""
    with sockets.open_context() as context:
        socket = sockets.connected(context, zmq.DEALER, cluster.address, **worker_options(cluster.keys))

        def say(body):
            socket.send_multipart([b"", body])
            while True:
                assert socket.poll(60_000)
                if not isinstance(answer := messages.decode(socket.recv_multipart()[1]), messages.Beat):
                    return answer

        yield say


def test_only_allowed_keys_get_in_and_bad_messages_get_answers(cluster, tmp_path):
    graph = cluster.graph('source.params.secret = "hunter2"')
    run = cluster.run()
    run.advance()

    make_keys(stranger := tmp_path / "stranger")
    with pytest.raises(InputError, match="is not a run with the key in"):
        serve_remotely(cluster.address, stranger)
    shutil.copy(cluster.keys / "run.key", stranger)  # a public key is no secret
    with pytest.raises(InputError, match="its key is not allowed"):
        serve_remotely(cluster.address, stranger)
    added = add_worker(cluster.keys, "attic")
    with pytest.raises(InputError, match=r"class 'support\.toys\.Integrate' is not known here"):
        serve_remotely(cluster.address, added)
    with pytest.raises(InputError, match="no stage of the run is placed on the host 'cellar'"):
        serve_remotely(cluster.address, added, "cellar", [graph])
    (cluster.keys / "allowed" / "attic.key").unlink()
    with pytest.raises(InputError, match="its key is not allowed"):
        serve_remotely(cluster.address, added)

    with raw_worker(cluster) as say:
        assert "version 2 was sent to a haartrack that speaks version 1" in say(pack({"version": 2})).text
        assert "malformed" in say(b"\xc1").text
        assert "haartrack '0.0'" in say(messages.encode(messages.Hello("old", "0.0"))).text
        welcome = say(messages.encode(messages.Hello("new", version("haartrack"))))
        assert [recipe.name for recipe in welcome.assignments[0].recipes] == ["integral", "scoring"]
        assert "hunter2" not in repr(welcome) + repr(run.status())
    run.advance()
    run.finish()
    assert "refused a worker at 127.0.0.1: its key is not in" in run.output


def test_a_port_in_use_is_named(cluster):
    with sockets.open_context() as context, sockets.bound(context, zmq.PULL, cluster.address):
        options = RunOptions(listen=cluster.address, keys=cluster.keys)
        with pytest.raises(InputError, match=r"cannot listen on .*in use"):
            run_processes(load_graph(cluster.graph()), options=options)


def test_a_host_name_that_means_loopback_is_refused(cluster, monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *a, **k: resolve("127.0.1.1", *a, **k))
    options = RunOptions(listen="tcp://attic:7700", keys=cluster.keys)
    with pytest.raises(InputError, match=r"'attic' means 127.0.1.1, which no other host can reach"):
        run_processes(load_graph(cluster.graph()), options=options)


def test_localhost_is_taken_at_its_word(cluster):
    options = RunOptions(listen=cluster.address.replace("127.0.0.1", "localhost"), keys=cluster.keys)
    assert run_processes(load_graph(cluster.graph(frames=3)), options=options).steps == 3


def test_keys_are_private_and_never_replaced(tmp_path):
    assert spawn.haartrack("keys", "made", cwd=tmp_path).returncode == 0
    secrets = {path: path.read_text() for path in (tmp_path / "made").glob("*.key_secret")}
    assert [path.stat().st_mode & 0o777 for path in secrets] == [0o600, 0o600]
    with pytest.raises(InputError, match="has keys already"):
        make_keys(tmp_path / "made")
    assert secrets == {path: path.read_text() for path in secrets}


@pytest.mark.parametrize(
    "text", [b"", b"\xff\xfe\0", b'public-key = "abc"', b"public-key", b'public-key = "~~~~~"']
)
def test_a_damaged_key_file_is_named(keys, text):
    (keys / "run.key").write_bytes(text)
    with pytest.raises(InputError, match=r"run\.key is not a key file"):
        worker_options(keys)


def ip(*words):
    subprocess.run(["ip", *words], check=True, capture_output=True)


@pytest.fixture
def hosts():
    """Two network namespaces, joined by a cable and to nothing else."""
    names = [f"haartrack-{os.getpid()}-{side}" for side in ("run", "worker")]
    try:
        ip("netns", "add", names[0])
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs `ip netns add`: iproute2, and root")
    try:
        ip("netns", "add", names[1])
        ip("-n", names[0], "link", "add", "cable", "type", "veth", "peer", "name", "cable", "netns", names[1])
        for number, name in enumerate(names, 1):
            ip("-n", name, "address", "add", f"192.0.2.{number}/24", "dev", "cable")
            ip("-n", name, "link", "set", "cable", "up")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], check=False, capture_output=True)


@slow
def test_a_worker_on_another_host_loses_its_link_freezes_and_dies(cluster, hosts, tmp_path):
    address, (near, far) = "tcp://192.0.2.1:7700", (("ip", "netns", "exec", name) for name in hosts)
    run = cluster.start(Run(cluster.graph(HEAVY), "--listen", address, "--keys", cluster.keys, prefix=near))
    worker = cluster.worker(address=address, prefix=far)
    wait_until_it_works(run, worker)

    ip("-n", hosts[1], "link", "set", "cable", "down")
    run.advance()
    wait_for(lambda: seen_as(run, worker) is None)
    ip("-n", hosts[1], "link", "set", "cable", "up")
    wait_until_it_works(run, worker)

    os.kill(worker.pid, signal.SIGSTOP)
    run.advance()
    os.kill(worker.pid, signal.SIGCONT)
    wait_until_it_works(run, worker)
    worker.end()
    run.advance()

    make_keys(stranger := tmp_path / "stranger")
    shutil.copy(cluster.keys / "run.key", stranger)
    refused = cluster.worker(address=address, keys=stranger, prefix=far)
    assert refused.wait() == 2
    assert "its key is not allowed" in refused.output
    run.finish()
