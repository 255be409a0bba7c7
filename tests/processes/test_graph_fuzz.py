"""Whatever a graph file holds, it is refused with a message, or it can be laid out as processes."""

import json
import random
import tomllib
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from haartrack.errors import InputError
from haartrack.graph import load_graph
from haartrack.processes import RunOptions
from haartrack.processes.run_folder import RunFolder
from haartrack.processes.topology import Topology
from support import toys

TEXT = toys.GRAPH.read_text()
STAGES = [*tomllib.loads(TEXT)["stages"], "new"]
KEYS = ["class", "enabled", "host", "lossy", "workers", "params", "params.count", "params.size", "inputs"]
KEYS += [f"inputs.{port}" for port in ("frame", "tracks", "particles", "tables", "windows", "scores")]
edges = st.sampled_from(
    ["results", "source.frame", "best.tracks", "particles.windows", "scoring.scores", "."]
)
classes = st.sampled_from(
    [f"support.toys.{name}" for name in ("Square", "Best", "Table", "SIDE", "Brightness")]
)
scalars = st.booleans() | st.integers(-2, 300) | st.integers() | st.floats() | edges | classes
wires = st.fixed_dictionaries(
    {"from": edges}, optional={"delay": st.integers(-1, 9), "recompute": st.booleans()}
)
values = st.recursive(scalars | wires, lambda inner: st.lists(inner, max_size=2), max_leaves=3)


def lay_out(path):
    Topology(load_graph(path), 0, RunOptions(listen="tcp://127.0.0.1:1"), RunFolder(path.parent), shared=True)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return repr(value) if isinstance(value, float) else json.dumps(value)


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(st.tuples(st.sampled_from(STAGES), st.sampled_from(KEYS)), values, min_size=1, max_size=2)
)
def test_any_value_under_any_key(tmp_path, changes):
    lines = [f"stages.{stage}.{key} = {toml(value)}" for (stage, key), value in changes.items()]
    (path := tmp_path / "graph.toml").write_text("\n".join([f'extends = "{toys.GRAPH}"', *lines]))
    with suppress(InputError):
        lay_out(path)


@pytest.mark.parametrize("rounds", [300, pytest.param(5_000, marks=pytest.mark.slow)])
def test_mangled_bytes(tmp_path, rounds):
    chance, path, refused = random.Random(rounds), tmp_path / "graph.toml", 0
    for _ in range(rounds):
        data = bytearray(TEXT.encode())
        for _ in range(chance.randint(1, 2)):
            at, other, size = (
                chance.randrange(len(data)),
                chance.randrange(len(data)),
                chance.choice([1, 1, 4, 30]),
            )
            data[at : at + size] = chance.choice([b"", chance.randbytes(1), data[other : other + size]])
        path.write_bytes(data)
        try:
            lay_out(path)
        except InputError:
            refused += 1
    assert rounds / 2 < refused < rounds
