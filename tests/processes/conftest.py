import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from haartrack.processes.remote.keys import make_keys
from haartrack.system import POSIX

collect_ignore_glob = [] if POSIX else ["test_*.py"]


@pytest.fixture(autouse=True)
def sockets(monkeypatch):
    """Keep the tests' runs apart from the user's. Pytest's own folders are too deep for sockets."""
    folder = Path(tempfile.mkdtemp(dir="/tmp"))
    monkeypatch.setenv("HAARTRACK_SOCKETS", str(folder))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def start():
    """Takes a program that has been started, and sees that it does not outlive the test."""
    programs = []
    yield lambda program: programs.append(program) or program
    for program in programs:
        program.end()


@pytest.fixture
def keys(tmp_path):
    make_keys(tmp_path / "keys")
    return tmp_path / "keys"


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"tcp://127.0.0.1:{server.getsockname()[1]}"
