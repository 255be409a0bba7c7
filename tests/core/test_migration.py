"""Graph files of format version 1 still run. `released/` holds the first release's graphs, unchanged."""

from pathlib import Path

import pytest

from haartrack import Tracker
from haartrack.errors import GraphError
from haartrack.graph import load_graph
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
