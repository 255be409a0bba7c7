"""Subscribers, and the commands that watch and steer a run."""

import csv
import json
import os
import re
import signal
from contextlib import closing
from itertools import islice, pairwise

import av
import msgpack
import psutil
import pytest
import zmq

from haartrack.api.subscriber import Subscription, subscribe
from haartrack.errors import InputError
from haartrack.processes import send_request
from haartrack.stage import Port
from haartrack.values import Frame, Playback
from support import toys
from support.pages import Client
from support.screens import virtual_screen, wait_for
from support.staging import ENDLESS, Program, Run, rows_in, write_graph

slow = pytest.mark.slow


@pytest.fixture
def run(tmp_path, start):
    run = start(Run(write_graph(tmp_path, ENDLESS, "source.params = { pause = 0.01, size = [320, 240] }")))
    run.advance()
    return run


def haartrack(run, *arguments):
    program = Program(run.graph.parent, *arguments)
    return program.wait(), program.output


def test_a_subscriber_reads_every_step_to_the_end(run):
    updates = []
    for update in subscribe("test"):
        updates.append(update)
        if len(updates) == 20:
            send_request("test", Playback.STOP)
    assert run.wait() == 0
    rows = rows_in(run.graph.with_name("rows.txt"))[:-1]
    assert [update.step for update in updates] == list(range(updates[0].step, len(rows)))
    assert all(str(tuple(it.tracks[0].box)) in rows[it.step] and it.missed == 0 for it in updates)


def test_a_subscriber_that_never_reads_costs_no_memory_and_learns_what_it_missed(run):
    def memory():
        return sum(process.memory_info().rss for process in [psutil.Process(), *run.family()])

    with Subscription("test") as subscription:
        subscription.start({"source.frame": Port(Frame)}, backlog=4)
        run.advance(20)
        before = memory()
        run.advance(150)
        assert memory() - before < 150 * 320 * 240 * 3 / 2
        updates = list(islice(subscription, 8))
    assert [b.missed for _, b in pairwise(updates)] == [b.step - a.step - 1 for a, b in pairwise(updates)]
    assert subscription.missed > 150
    x, y, w, h = toys.square_at(updates[-1].index).rounded()
    assert updates[-1].values["source.frame"].image[y : y + h, x : x + w].all()
    run.finish()


def test_the_documented_wire_format_needs_only_zeromq_and_messagepack(run, sockets):
    with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
        socket.linger, socket.rcvtimeo = 0, 60_000
        socket.connect(f"ipc://{sockets}/haartrack-{os.getuid()}/test/results")

        def ask(kind, **message):
            socket.send(msgpack.packb({"version": 1} | message))
            while (answer := msgpack.unpackb(socket.recv(), strict_map_key=False))["type"] != kind:
                pass
            return answer

        assert "version 9 was sent to a haartrack that speaks version 1" in ask("failure", version=9)["text"]
        assert "no output 'x'" in ask("failure", type="subscribe", edges=["x"], credit=1)["text"]
        assert ask("offer", type="query")["types"]["source.frame"].endswith(".Frame")
        first = ask("update", type="subscribe", edges=["source.frame"], credit=1)
        second = ask("update", type="credit")
    assert second["step"] == first["step"] + second["missed"] + 1
    assert (first["tracks"][0]["state"], len(first["tracks"][0]["box"])) == ("tracked", 4)
    image = first["values"]["source.frame"]["image"]
    assert (image.code, image.data[:4], len(image.data)) == (1, b"u1\0\3", 32 + 320 * 240 * 3)


def test_sinks_attach_and_detach(run, start, tmp_path):
    own = ("--sink", "support.staging.Rows", "--set", "sink.path=own.txt")
    attached = start(Program(tmp_path, "attach", "test", "--out", "late.csv", "--record", "late.mp4", *own))
    wait_for(lambda: len(rows_in(tmp_path / "own.txt")) > 10)
    attached.process.send_signal(signal.SIGINT)
    assert attached.wait() == 0
    run.advance()
    run.finish()
    *rows, last = rows_in(tmp_path / "own.txt")
    assert last == "closed" and set(rows) < set(rows_in(tmp_path / "rows.txt"))
    assert f"Detached after {len(rows)} frames" in attached.output
    table = csv.DictReader((tmp_path / "late.csv").read_text().splitlines())
    assert [row["frame"] for row in table] == [row.split()[0] for row in rows]
    with av.open(tmp_path / "late.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) == len(rows)


@slow
def test_an_attached_sink_that_is_stuck_or_killed_holds_nothing_up(run, start, tmp_path):
    attached = start(Program(tmp_path, "attach", "test", "--out", "late.csv"))
    wait_for(lambda: rows_in(tmp_path / "late.csv"))
    os.kill(attached.pid, signal.SIGSTOP)
    run.advance(150)
    os.kill(attached.pid, signal.SIGCONT)
    wait_for(lambda: "frames missed so far" in attached.output)
    attached.end()
    run.advance()
    run.finish()


@slow
def test_an_attached_sink_steers_the_run_but_its_stop_only_detaches(run):
    code, output = haartrack(run, "attach", "test", "--sink", "support.staging.Meddler")
    assert code == 0 and "stages: 6" in output
    run.advance()
    assert (run.status().state, run.status().targets) == ("running", {0: "", 1: "added"})


@slow
def test_an_attached_window_pauses_the_run_and_quitting_it_lets_the_run_go_on(run, start, tmp_path):
    with virtual_screen(tmp_path) as screen:
        attached = start(Program(tmp_path, "attach", "test", "--view", DISPLAY=screen.display))
        screen.window("space: pause")
        screen.xdotool("key", "space")
        wait_for(lambda: run.status().state == "paused")
        screen.xdotool("key", "q")
        assert attached.wait() == 0
    run.advance()
    run.finish()


@slow
def test_a_hung_up_attach_lets_the_run_go_on(run, start, tmp_path):
    attached = start(Program(tmp_path, "attach", "test", "--web", 0))
    with closing(Client(wait_for(lambda: re.search(r"http\S+", attached.output))[0])) as client:
        client.until("phase", "running")
        client.send(do="pause")
        client.until("phase", "paused")
        assert run.status().state == "paused"
        attached.process.send_signal(signal.SIGHUP)
        client.until("last", True)
    assert attached.wait() == 0
    assert run.status().state == "running"
    run.advance()


@pytest.mark.parametrize(
    ("victim", "cause"),
    [("best", "stage 'best' was killed by signal 9"), pytest.param(None, "", marks=slow, id="every process")],
)
def test_attach_fails_when_the_run_does_and_keeps_its_rows(run, start, tmp_path, victim, cause):
    attached = start(Program(tmp_path, "attach", "test", "--out", "late.csv"))
    wait_for(lambda: len(rows_in(tmp_path / "late.csv")) > 3)
    if victim:
        os.kill(run.stage(victim).pid, signal.SIGKILL)
    else:
        run.end()
    assert attached.wait() == 1
    assert f"haartrack: error: the run 'test' failed: {cause}" in attached.output
    assert f"Detached after {len(rows_in(tmp_path / 'late.csv')) - 1} frames" in attached.output


@slow
def test_attach_refuses_what_cannot_work(run):
    for arguments, message in [
        (["tset", "--out", "a.csv"], "did you mean 'test'"),
        (["test"], "say what to attach"),
        (["test", "--sink", "support.toys.Best"], "is not a sink"),
        (["test", "--out", "rows.txt", "--format", "csv"], "would overwrite a file that the run"),
    ]:
        code, output = haartrack(run, "attach", *arguments)
        assert code == 2 and message in output
    run.finish()


def test_control_steers_a_run_and_ps_shows_it(run):
    def control(*arguments):
        code, output = haartrack(run, "control", "test", *arguments)
        assert code == 0, output

    wait_for(lambda: run.stage("rows").steps)
    status = json.loads(haartrack(run, "ps", "--json")[1])["test"]
    assert [stage["name"] for stage in status["stages"]][::5] == ["source", "rows"]
    assert all(stage["rate"] > 0 and stage["latency_ms"] > 0 for stage in status["stages"])

    with subscribe("test") as subscription:
        control("add", "--box", "200,100,20,20", "--label", "cat")
        assert next(it for it in subscription if 1 in it.tracks).labels == {0: "", 1: "cat"}
        control("pause")
        assert "test: paused" in haartrack(run, "ps")[1]
        control("correct", "--id", "1", "--box", "100,150,30,30")
        control("remove", "--id", "0")
        control("resume")
        update = next(it for it in subscription if 0 not in it.tracks)
        assert (update.labels, update.tracks[1].box.w) == ({1: "cat"}, 30)
    control("stop")
    assert run.wait() == 0
    with pytest.raises(InputError, match="no run of yours is named 'test'"):
        subscribe("test")


@slow
def test_control_refuses_what_the_run_would(run):
    for arguments, message in [
        (["add"], "add needs --box"),
        (["stop", "--id", "0"], "stop takes no --id"),
        (["add", "--box", "900,900,5,5"], "outside the 320x240 frame"),
        (["add", "--box", "9,9,5,5", "--label", "\udcff"], "is not valid text"),
        (["add", "--id", "0", "--box", "9,9,5,5"], "there is a target 0 already"),
        (["correct", "--id", "4", "--box", "9,9,5,5"], "no target 4 to correct; the run has 0"),
    ]:
        code, output = haartrack(run, "control", "test", *arguments)
        assert code == 2 and message in output
    run.finish()
