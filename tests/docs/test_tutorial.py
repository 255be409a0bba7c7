"""The tutorial's commands, run as they are written."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from haartrack import Box
from haartrack.tools.scene import Scene


def box_at(path, frame):
    with path.open(newline="") as file:
        row = list(csv.DictReader(file))[frame]
    return Box(*(float(row[column]) for column in "xywh"))


@pytest.mark.slow
def test_the_tutorial_does_what_it_says(tmp_path, pytestconfig):
    page = (pytestconfig.rootpath / "docs/tutorial.md").read_text("utf-8")
    # The environment of the tests stands in for the one that the first block makes. CI tests installing.
    install, *blocks = re.findall(r"^```(\w*)\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    assert "pip install" in install[1]
    wrappers = {"sh": "{}", "python": "python - <<'END'\n{}END\n"}
    script = "".join(wrappers[language].format(code) for language, code in blocks)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
    )

    assert done.returncode == 0, done.stderr
    rough, corrected = (tmp_path / "haartrack-demo" / name for name in ("rough.csv", "corrected.csv"))
    truth = Scene().box(100)
    assert box_at(corrected, 39) == box_at(rough, 39)
    assert box_at(corrected, 40) == Box(135, 171, 63, 83)
    assert box_at(rough, 100).overlap(truth) < 0.75 < box_at(corrected, 100).overlap(truth)
    states = re.findall(r"^frame \d+: (\w+)$", done.stdout, re.MULTILINE)
    assert states[0] == states[-1] == "tracked" and {"occluded", "lost"} <= set(states)
    assert "last frame: True" in done.stdout
