import re

import numpy as np
import pytest

from haartrack.direct import run_direct
from haartrack.errors import GraphError
from haartrack.graph import load_graph, read_plan, shipped
from haartrack.graph.mermaid import to_mermaid
from support import toys

EXTENDS = f"extends = '{toys.GRAPH}'\n"


@pytest.fixture
def write(tmp_path):
    def write(text, name="graph.toml", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", shipped())
def test_shipped_graphs_start_at_their_source(name):
    graph = load_graph(name)
    assert next(iter(graph.nodes.values())) is graph.source


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[stages.particles]\nparams.cuont = 5", "no parameter 'cuont'; did you mean 'count'?"),
        ("[stages.particles]\nparams.count = 'many'", "parameter 'count': Expected `int`"),
        ("[stages.particles]\ninputs.tracks = 'best.tracks'", "needs `delay = 1`"),
        ("[stages.particles]\ninputs.frame = {from = 'source.frame', delay = 1}", "`Frame | None`"),
        ("[stages.particles]\nworkers = 2", "cannot be divided"),
        ("[stages.particles]\nlossy = true", "only a sink"),
        ("[stages.particles]\nparam.count = 5", "unknown field `param`"),
        ("[stages.particle]\nparams.count = 5", "did you mean 'particles'?"),
        ("[stages.best]\ninputs.scores = 'scoring.score'", "did you mean 'scoring.scores'?"),
        ("[stages.best]\ninputs.score = 'scoring.scores'", "no input 'score'"),
        ("[stages.best]\ninputs.scores = 'particles.windows'", "takes PerTarget[Scores], but"),
        ("[stages.best]\nclass = 'support.toys.Best'", "input 'particles' is not wired"),
        ("[stages.best]\nclass = 'support.toys.Worst'", "cannot import"),
        ("[stages.best]\nclass = 'os.getcwd'", "is not a class"),
        ("[stages.best]\nclass = 'pathlib.Path'", "no `step` method"),
        ("[stages.second]\nclass = 'support.toys.Square'", "exactly one source"),
        ("[stages.'a b']\nclass = 'support.toys.Square'", "a name is a letter"),
        ("[stages.scoring]\nenabled = false", "no stage has the output 'scoring.scores'"),
        ("results = 'scoring.scores'", "takes PerTarget[Track]"),
        ("version = 3\nnovelty = 1", "version 3; this haartrack reads versions 1 to 2"),
        ("[stages\n", "line 2"),
    ],
)
def test_a_wrong_graph_is_refused_in_one_line(write, text, cause):
    with pytest.raises(GraphError, match=re.escape(cause)) as refusal:
        load_graph(write(EXTENDS + text))
    assert "\n" not in str(refusal.value)


def test_an_unknown_pipeline_gets_a_suggestion():
    with pytest.raises(GraphError, match="did you mean 'default'"):
        load_graph("defualt")


def test_extending_in_a_circle_is_refused(write):
    write("extends = 'graph.toml'", "other.toml")
    with pytest.raises(GraphError, match="circle"):
        load_graph(write("extends = 'other.toml'"))


def test_a_file_overrides_what_it_extends_and_a_setting_overrides_both(write):
    write(EXTENDS + "[stages.source]\nparams = {frames = 3, size = [64, 64]}", "base.toml")
    path = write("extends = 'base.toml'\r\n[stages.source]\r\nparams.frames = 4", encoding="utf-8-sig")
    assert load_graph(path).source.params == toys.SquareParams(4, (64, 64))
    for five in ("5", 5, np.int64(5)):
        assert load_graph(path, {"source.frames": five}).source.params == toys.SquareParams(5, (64, 64))


def test_paths_start_at_the_file_that_gives_them(write, tmp_path):
    path = write("extends = 'default'\n[stages.source]\nparams.path = 'clip.mp4'")
    assert load_graph(path).source.params.path == tmp_path / "clip.mp4"
    assert str(load_graph(path, {"source.path": "other.mp4"}).source.params.path) == "other.mp4"
    with pytest.raises(GraphError, match="the path is empty"):
        load_graph(path, {"source.path": ""})


def test_a_parameter_switches_a_sink_on():
    assert "out" not in load_graph("default").nodes
    graph = load_graph("default", {"out.path": "tracks.csv"})
    assert graph.nodes["out"].inputs["tracks"] == graph.results


def test_the_stage_in_the_manual_plugs_in(write, capsys, pytestconfig):
    manual = (pytestconfig.rootpath / "docs/stages.md").read_text("utf-8")
    write(re.search("```python\n(.*?)```", manual, re.DOTALL)[1], "tripwire.py")
    table = re.search(r"```toml\n.*?(\[stages.*?)```", manual, re.DOTALL)[1]
    graph = load_graph(write(EXTENDS + table), {"tripwire.x": 35.5})
    assert len(list(run_direct(graph))) == 20
    assert capsys.readouterr().out == "target 0 crossed at 0.40 s\n"


def test_mermaid_shows_every_edge_and_dots_the_delayed_one():
    chart = to_mermaid(read_plan(toys.GRAPH))
    assert chart.count("-->") == 6
    assert 's4 -.->|"tracks, delay 1"| s1' in chart


def test_a_group_of_parameters_is_set_by_files_and_settings_together(tmp_path):
    heading = "version = 2\nextends = '{}'\n[stages.assess.params.presence]\n"
    (tmp_path / "base.toml").write_text(heading.format("default") + "lose = -3\nlearn = 2")
    (tmp_path / "top.toml").write_text(heading.format("base.toml") + "learn = 3\nrefind = 4")
    params = load_graph(tmp_path / "top.toml", {"assess.presence.refind": "5"}).nodes["assess"].params
    assert (params.presence.lose, params.presence.learn, params.presence.refind) == (-3, 3, 5)
    assert params.mask == load_graph("default").nodes["assess"].params.mask


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"assess.presence.loose": 1}, "group 'presence': .* did you mean 'lose'"),
        ({"assess.mask.figure_rate": 2}, "group 'mask': parameter 'figure_rate': .* <= 1"),
        ({"assess.mask": 2}, "parameter 'mask'"),
        ({"assess.threats.on": 1}, "no parameter 'threats.on'"),
    ],
)
def test_a_mistake_in_a_group_is_named(setting, message):
    with pytest.raises(GraphError, match=message):
        load_graph("default", setting)
