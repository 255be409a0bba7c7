from haartrack.direct import run_direct
from haartrack.graph import load_graph
from support import toys


def test_a_graph_with_a_back_edge_follows_the_square():
    steps = list(run_direct(load_graph(toys.GRAPH)))
    assert [frame.step for frame, _ in steps] == list(range(20))
    assert all(tracks[0].box.overlap(toys.square_at(frame.index)) > 0.8 for frame, tracks in steps)
