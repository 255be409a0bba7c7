"""Values reach their readers at the right step, over as few links as can be."""

from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from haartrack.graph import Edge, load_graph
from haartrack.processes import RunOptions
from haartrack.processes.run_folder import RunFolder
from haartrack.processes.topology import Hop, Topology, route

stages = st.sampled_from("abcdef")
# As in a checked graph, only a delayed edge leads back.
wishes = st.lists(
    st.tuples(st.builds(Edge, stages, st.sampled_from("xy"), st.integers(0, 2)), stages).filter(
        lambda wish: wish[0].delay or wish[0].stage < wish[1]
    ),
    max_size=16,
)


@given(wishes, st.booleans())
def test_each_value_arrives_once_from_a_stage_that_has_it(wanted, forwarding):
    routes = route(wanted, forwarding)
    arrivals = [
        (Edge(edge.stage, edge.port, edge.delay + hop.delay), hop.receiver)
        for hop, payload in routes.items()
        for edge in payload
    ]
    assert len(set(arrivals)) == len(arrivals)
    assert set(wanted) <= set(arrivals)
    assert set(routes) <= {Hop(edge.stage, reader, edge.delay) for edge, reader in wanted}
    for hop, payload in routes.items():
        for edge in payload:
            own = (edge.stage, edge.delay) == (hop.sender, 0)
            assert own or (forwarding and (edge, hop.sender) in arrivals)


def test_the_default_pipeline_is_one_chain_with_two_ways_back(tmp_path):
    graph = load_graph("default", {"out.path": tmp_path / "tracks.csv"})
    topology = Topology(graph, 0, RunOptions(), RunFolder(tmp_path), shared=True)
    chain = ["source", "particles", "integral", "scoring", "assess", "occlusion", "reselect"]
    assert {(link.sender, link.receiver) for link in topology.links} == {
        *pairwise(chain),
        ("assess", "particles"),
        ("reselect", "integral"),
        ("occlusion", "out"),
    }
    assert topology.acknowledging_stages == ["out"]
