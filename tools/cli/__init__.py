"""The `haartrack` command. Each module of `commands` is one subcommand."""

import logging
import os
import sys
from typing import NoReturn

import typer

from haartrack.errors import HaartrackError, InputError
from haartrack.tools.cli.app import build_app
from haartrack.tools.cli.exits import Exit, explain

# Each library reads its variable when it loads, and child processes inherit them.
_THREAD_COUNTS = (
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "VECLIB_MAXIMUM_THREADS",
)


def main() -> NoReturn:
    """Run one command. A failure that has an explanation becomes one line and an exit code."""
    # The work is many small calls, spread over processes: thread pools only get in each other's way.
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    if logging.lastResort:  # it follows sys.stderr, so a warning appears above a progress bar
        logging.lastResort.setFormatter(logging.Formatter("haartrack: warning: %(message)s"))
    try:
        sys.exit(build_app()(sys.argv[1:] or ["--help"], prog_name="haartrack", standalone_mode=False))
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
    except (HaartrackError, typer.TyperException, ImportError, OSError) as error:
        if os.environ.get("HAARTRACK_TRACEBACK"):
            raise
        print(f"haartrack: error: {explain(error)}", file=sys.stderr)
        sys.exit(Exit.BAD_INPUT if isinstance(error, InputError | typer.TyperException) else Exit.FAILED)
