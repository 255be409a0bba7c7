"""Run the real command line in a process that can import the toy stages."""

import os
import subprocess
import sys
from pathlib import Path

COMMAND = [sys.executable, "-m", "haartrack.tools.cli"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}


def haartrack(*arguments, cwd):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, check=False)
