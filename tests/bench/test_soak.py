"""The soak test, on a small input."""

import pytest

from haartrack.tools.dev import soak
from support import toys

pytestmark = pytest.mark.slow


def test_a_short_soak_passes(capsys):
    with pytest.raises(SystemExit) as ended:
        soak.main(["--frames", "1500", "--kills", "10", "--pipeline", str(toys.GRAPH)])
    printed = capsys.readouterr().out
    assert not ended.value.code, printed
    assert "1500 rows, 0 unlike" in printed and "10 kills of 10, 10 restarts" in printed
