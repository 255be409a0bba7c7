import shutil

import pytest

from haartrack.tools.scene import Scene
from support.runs import write_graph


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    return Scene((320, 180), 30, rate=25).write(tmp_path_factory.mktemp("clip") / "clip.mp4")


@pytest.fixture
def folder(tmp_path, clip):
    """A user's folder, with clip.mp4 (30 frames of 320x180) and toy.toml."""
    shutil.copy(clip, tmp_path)
    write_graph(tmp_path / "toy.toml")
    return tmp_path
