"""Graph files of format version 1 still run. `released/` holds the first release's graphs, unchanged."""

from pathlib import Path

import pytest

from haartrack import Tracker
from haartrack.errors import GraphError
from haartrack.graph import StagePlan, load_graph, read_plan
from haartrack.graph.migration import migrate
from haartrack.tools.scene import Scene

RELEASED = Path(__file__).with_name("released")


def rows(pipeline):
    scene = Scene((320, 180), 8)
    with Tracker(pipeline) as tracker:
        tracker.init(scene.frame(0), scene.box(0))
        return [(tracker.update(scene.frame(index)), repr(tracker.result)) for index in range(1, 8)]


@pytest.mark.parametrize("name", ["default", "wang2005", "woodley2007"])
def test_a_released_graph_gives_the_rows_of_the_shipped_one(name):
    released = rows(RELEASED / f"{name}.toml")
    assert released == rows(name)
    assert all(found for (found, _), _ in released)


def with_integral(folder, heading, cls):
    lines = [heading, "extends = 'wang2005'", "[stages.integral]", f"class = '{cls}'"]
    (path := folder / "graph.toml").write_text("\n".join([*lines, "inputs.windows = 'particles.windows'"]))
    return load_graph(path).nodes["integral"].interface.cls


@pytest.mark.parametrize("heading", ["", "version = 1"])
@pytest.mark.parametrize("rest", [".GreyIntegral", ":GreyIntegral", ".integral:GreyIntegral"])
def test_every_spelling_of_a_moved_class_is_migrated(tmp_path, heading, rest):
    shipped = load_graph("wang2005").nodes["integral"].interface.cls
    assert with_integral(tmp_path, heading, f"haartrack.stages.grey{rest}") is shipped


def test_a_file_of_version_2_is_not_migrated(tmp_path):
    with pytest.raises(GraphError, match="cannot import"):
        with_integral(tmp_path, "version = 2", "haartrack.stages.grey.GreyIntegral")


def test_a_renamed_port_is_migrated_in_a_file_that_extends_a_shipped_graph(tmp_path):
    origin = '{ from = "reselect.looks", delay = 1 }'
    (path := tmp_path / "graph.toml").write_text(
        f"extends = 'default'\nstages.assess.inputs.looks = {origin}"
    )
    assert load_graph(path).nodes["assess"].inputs == load_graph("default").nodes["assess"].inputs


def test_a_port_of_that_name_on_a_users_own_stage_is_left_alone():
    stages = {"mine": StagePlan("mine.Stage", inputs={"looks": "reselect.looks", "other": "mine.looks"})}
    migrate(stages, read_plan("default").stages, 1)
    assert stages["mine"].inputs == {"looks": "reselect.templates", "other": "mine.looks"}
