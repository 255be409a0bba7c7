"""Get the kernels ready before the work starts, and say so if that takes a while."""

from haartrack.jit import load_kernels
from haartrack.tools.cli.interrupts import default_sigint
from haartrack.tools.cli.progress import say

COMPILING = "Compiling the kernels for this machine. It happens once."


def ready_kernels() -> None:
    """Compile or load the kernels of every graph that has been loaded."""
    with default_sigint():
        load_kernels(lambda: say(COMPILING))
