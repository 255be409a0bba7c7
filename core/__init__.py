"""Draw a box around anything in a video and follow it.

`api` has the functions and classes that users call. A `graph` of stages (see `stage`) passes `values` along
its edges, and runs in one process (`direct`) or in one process for each stage (`processes`). `runtime` has
what both runners share, `io` reads and writes files, and `jit` compiles kernels.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from haartrack.api.subscriber import subscribe as subscribe
    from haartrack.api.tracker import MultiTracker as MultiTracker
    from haartrack.api.tracker import Tracker as Tracker
    from haartrack.api.video import track as track
    from haartrack.errors import HaartrackError as HaartrackError
    from haartrack.values import Box as Box
    from haartrack.values import Frame as Frame
    from haartrack.values import State as State
    from haartrack.values import Track as Track

# Loaded on first use, so that `haartrack --help` does not wait for NumPy and numba.
_HOMES = dict.fromkeys(("Box", "Frame", "State", "Track"), "values")
_HOMES |= dict.fromkeys(("MultiTracker", "Tracker"), "api.tracker")
_HOMES |= {"HaartrackError": "errors", "subscribe": "api.subscriber", "track": "api.video"}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'haartrack' has no attribute {name!r}")
    return getattr(import_module(f"haartrack.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
