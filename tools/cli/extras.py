"""Say which extra a command needs, when it is not installed."""

from importlib.util import find_spec

from haartrack.errors import HaartrackError


def require(*modules: str, extra: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise HaartrackError(f"this needs {module}: in haartrack's folder, run pip install '.[{extra}]'")
