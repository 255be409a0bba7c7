"""The `haartrack` command. Each module of `commands` is one subcommand."""

import atexit
import gc
import logging
import os
import re
import signal
import sys
from typing import NoReturn

from haartrack import system

# Each library reads its variable when it loads, and child processes inherit them.
_THREAD_COUNTS = (
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "VECLIB_MAXIMUM_THREADS",
)
# A login, a URL's query or password, or a stream's options.
_MAY_HOLD_SECRET = re.compile(r":.*@|://.*(\?|pass|pwd)|\.options=", re.IGNORECASE | re.DOTALL)


def main() -> NoReturn:
    """Set the process up, and run the command that its arguments name."""
    _hide_secrets()
    # The work is many small calls spread over processes, which thread pools would only slow down.
    os.environ.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    # Importing numba makes many permanent objects. Keep the garbage collector from scanning them often.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    system.keep_freed_memory()
    if logging.lastResort:  # it follows sys.stderr, so a warning appears above a progress bar
        logging.lastResort.setFormatter(logging.Formatter("haartrack: warning: %(message)s"))
    try:
        from haartrack.tools.cli.app import run_command  # here, so that Ctrl+C is quiet while it loads

        sys.exit(run_command(sys.argv[1:] or ["--help"]))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def _hide_secrets() -> None:
    """Mask passwords in the command line, which every user can read. Call this before the slow imports."""
    shown = ["***" if _MAY_HOLD_SECRET.search(argument) else argument for argument in sys.argv[1:]]
    if shown != sys.argv[1:]:
        from setproctitle import setproctitle

        setproctitle(ascii(" ".join(["haartrack", *shown]))[1:-1])
