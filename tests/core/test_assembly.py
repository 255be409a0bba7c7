"""Every entry point guards a run's files and wires its sinks in the same way."""

import av
import numpy as np
import pytest

import haartrack
from haartrack.direct import run_direct
from haartrack.errors import InputError
from haartrack.graph import Plan, StagePlan, apply_settings, assembly, load_graph, read_plan
from haartrack.graph.plan import InputPlan
from haartrack.processes import run_processes
from haartrack.tools.cli.app import run_command
from support.toys import square_at
from support.videos import toy_graph, write_video


@pytest.fixture
def graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "a.mp4")
    (tmp_path / "keys.csv").write_text("frame,x,y,w,h\n0,20,30,12,12\n")
    return toy_graph(tmp_path)


def by_track(graph, settings):
    haartrack.track("a.mp4", pipeline=graph, settings=settings)


def by_direct_calls(graph, settings):
    run_direct(load_graph(graph, settings))


def by_processes(graph, settings):
    run_processes(load_graph(graph, settings))


@pytest.mark.parametrize("run", [by_track, by_direct_calls, by_processes])
@pytest.mark.parametrize(
    "output",
    [
        {"record.path": "a.mp4"},
        {"out.path": "keys.csv"},
        {"out.path": "toy_video.toml", "out.format": "csv"},
    ],
)
def test_no_entry_point_overwrites_an_input(run, output, graph, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="would overwrite"):
        run(graph, {"source.path": "a.mp4", "source.keyframes": "keys.csv", **output})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_track_draws_the_layers_that_the_command_does(graph):
    def pictures(name):
        with av.open(name) as video:
            return np.array([frame.to_ndarray() for frame in video.decode(video=0)])

    for name, draw in ("plain.mp4", ()), ("python.mp4", "particles"):
        settings = {"record.path": name, "record.draw": draw}
        list(haartrack.track("a.mp4", square_at(0), pipeline=graph, settings=settings))
    options = ["--box", str(square_at(0)), "--pipeline", str(graph), "--layers", "particles", "--in-process"]
    assert run_command(["run", "a.mp4", *options, "--record", "command.mp4"]) == 0
    assert np.array_equal(pictures("python.mp4"), pictures("command.mp4"))
    assert not np.array_equal(pictures("python.mp4"), pictures("plain.mp4"))


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        (["out.path=tracks.csv"], 0),
        (["web.port=0", "web.pace=false", "out.path=tracks.csv"], 0),
        (["record.path=a.mp4"], 2),
        (["out.path=a.txt", "out.format=otb", "source.boxes=[[1,1,9,9],[20,30,9,9]]"], 2),
    ],
)
def test_check_and_run_accept_the_same(settings, code, graph):
    given = ["source.path=a.mp4", "source.boxes=[[20,30,12,12]]", *settings]
    options = [word for setting in given for word in ("--set", setting)]
    assert run_command(["check", str(graph), *options]) == code
    assert run_command(["run", "--pipeline", str(graph), "--in-process", *options]) == code


def test_a_standard_sink_brings_its_declared_inputs_to_any_graph(monkeypatch):
    default = read_plan("default")
    earlier = InputPlan("source.frame", delay=1)
    inputs = {"picture": "source.frame", "earlier": earlier, "found": "results"}
    default.stages["alarm"] = StagePlan("alarms.Bell", {"volume": 1}, inputs, enabled=False, lossy=True)
    monkeypatch.setattr(assembly, "read_plan", lambda name: default)
    plan = Plan("mine", stages={"camera": StagePlan("cameras.Usb")})
    apply_settings(plan, {"alarm.pitch": 2})
    alarm = plan.stages["alarm"]
    assert (alarm.enabled, alarm.lossy, alarm.params) == (True, True, {"volume": 1, "pitch": 2})
    assert alarm.wiring() == {
        "picture": InputPlan("camera.frame"),
        "earlier": InputPlan("camera.frame", delay=1),
        "found": InputPlan("results"),
    }
