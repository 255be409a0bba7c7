"""The soak and the scaling benchmark, on small inputs."""

import pytest

from haartrack.tools.bench import workers
from haartrack.tools.dev import soak
from support import toys

pytestmark = pytest.mark.slow


def test_a_short_soak_passes(capsys):
    with pytest.raises(SystemExit) as ended:
        soak.main(["--frames", "1500", "--kills", "10", "--pipeline", str(toys.GRAPH)])
    printed = capsys.readouterr().out
    assert not ended.value.code, printed
    assert "1500 rows, 0 unlike" in printed and "10 kills of 10, 10 restarts" in printed


def test_the_model_is_built_from_measurements_of_the_default_pipeline(capsys):
    workers.main(["--seconds", "0.05", "--particles", "20000", "--only", "model"])
    rows = [line.split("|")[1:-1] for line in capsys.readouterr().out.strip().splitlines()[2:]]
    cores, slow_link, fast_link = (float(row[1]) for row in rows)
    assert 0 < cores < fast_link <= slow_link
