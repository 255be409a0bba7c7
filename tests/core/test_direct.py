import pytest

from haartrack.direct import run_direct
from haartrack.errors import StageError
from haartrack.graph import load_graph
from support import toys


def test_a_graph_with_a_back_edge_follows_the_square():
    steps = list(run_direct(load_graph(toys.GRAPH)))
    assert [frame.step for frame, _ in steps] == list(range(20))
    assert all(tracks[0].box.overlap(toys.square_at(frame.index)) > 0.75 for frame, tracks in steps)


def test_the_seed_alone_decides_the_boxes():
    def boxes(seed):
        return [tracks[0].box for _, tracks in run_direct(load_graph(toys.GRAPH), seed)]

    assert boxes(1) == boxes(1) != boxes(2)


def test_a_stage_that_raises_is_named(monkeypatch):
    graph = load_graph(toys.GRAPH)
    monkeypatch.setattr(toys.Best, "step", lambda *_, **__: 1 / 0)
    with pytest.raises(StageError, match="stage 'best' failed: ZeroDivisionError"):
        list(run_direct(graph))
