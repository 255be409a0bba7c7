import pytest

from haartrack.tools.dev import bench_sources


@pytest.mark.slow
@pytest.mark.parametrize(("table", "rows"), [("costs", 11), ("rate", 3), ("lag", 8)])
def test_the_benchmark_fills_each_table(capsys, table, rows):
    bench_sources.main(["--size", "160x90", "--frames", "30", "--only", table])
    lines = capsys.readouterr().out.strip().splitlines()[2:]
    assert len(lines) >= rows
    assert all(any(map(str.isdigit, line)) for line in lines if "Window" not in line)
