"""Query the status of this user's runs, and send them requests."""

from contextlib import suppress

import zmq

from haartrack.errors import HaartrackError
from haartrack.processes.reports import RunStatus
from haartrack.processes.run_folder import RunFolder, find, live_folders
from haartrack.processes.wire import sockets
from haartrack.processes.wire.messages import Ask, Failure, Message, Query, Status, decode, encode
from haartrack.values import Request

_TIMEOUT = 5.0  # seconds
_current: str | None = None


def run_status(name: str) -> RunStatus:
    """Each stage's rate, times and workers, as `haartrack ps` shows them."""
    return _call(find(name), Query())


def send_request(name: str, request: Request) -> RunStatus:
    """Send a run a request, which it applies at its next frame."""
    return _call(find(name), Ask(request))


def list_runs() -> dict[str, RunStatus | None]:
    """This user's runs by name. One that does not answer, because it is suspended say, has None."""
    runs: dict[str, RunStatus | None] = {}
    for name, folder in live_folders().items():
        try:
            runs[name] = _call(folder, Query(), timeout=2.0)
        except HaartrackError:
            if folder.is_live():
                runs[name] = None
    return runs


def current_status() -> RunStatus | None:
    """For a sink, from any thread: its run's status. None under direct calls, or once the run is over."""
    with suppress(HaartrackError):
        return run_status(_current) if _current else None
    return None


def enter_run(name: str) -> None:
    """Record which run this process belongs to, for `current_status`."""
    global _current
    _current = name


def exchange(
    socket: sockets.Socket, folder: RunFolder, message: Message, timeout: float = _TIMEOUT
) -> Message:
    """Send a message to one of a run's sockets, and wait for the answer."""
    socket.send(encode(message))
    for _ in range(round(timeout / sockets.TICK)):
        with suppress(zmq.Again):
            answer = decode(socket.recv())
            if isinstance(answer, Failure):
                raise answer.error()
            return answer
        if not folder.is_live():
            raise HaartrackError(f"the run {folder.name!r} has ended")
    raise HaartrackError(f"the run {folder.name!r} does not answer")


def _call(folder: RunFolder, message: Message, timeout: float = _TIMEOUT) -> RunStatus:
    with sockets.open_context() as context:
        socket = sockets.connected(context, zmq.DEALER, folder.address(sockets.CONTROL))
        answer = exchange(socket, folder, message, timeout)
    assert isinstance(answer, Status)
    return answer.status
