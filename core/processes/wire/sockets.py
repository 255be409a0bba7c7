"""Create ZeroMQ sockets with the settings that every process of a run uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import zmq

Socket: TypeAlias = zmq.Socket[bytes]
Context: TypeAlias = zmq.Context[Socket]

# As plain numbers: arithmetic on pyzmq's flags is slow.
MORE, _READABLE = int(zmq.SNDMORE), int(zmq.POLLIN)
TICK = 0.1  # seconds that a process waits for a message before it does its periodic checks
TICK_MS = round(TICK * 1000)

# The names of the sockets in a run's folder. Links and worker pools have numbered ones.
CONTROL = "control"
RESULTS = "results"
LAUNCHER = "launcher"
FLOW_CONTROL = "flow"
SUBSCRIBED_OUTPUTS = "subscribed"
OUTCOME = "outcome"


@contextmanager
def open_context() -> Iterator[Context]:
    context: Context = zmq.Context()
    context.setsockopt(zmq.LINGER, 0)
    context.setsockopt(zmq.RECONNECT_IVL, 5)  # ms; short, since at startup a peer may connect before the bind
    context.setsockopt(zmq.RECONNECT_IVL_MAX, 20)
    context.setsockopt(zmq.RCVTIMEO, TICK_MS)
    # Flow control bounds every queue, so sending never has to block.
    context.setsockopt(zmq.SNDHWM, 0)
    try:
        yield context
    finally:
        context.destroy()


def bound(context: Context, kind: int, address: str, **options: int | bytes) -> Socket:
    socket = new_socket(context, kind, options)
    socket.bind(address)
    return socket


def connected(context: Context, kind: int, address: str, **options: int | bytes) -> Socket:
    socket = new_socket(context, kind, options)
    socket.connect(address)
    return socket


def poller(*sources: Socket | int) -> zmq.Poller:
    """Waits for input on sockets or file descriptors."""
    result = zmq.Poller()
    for source in sources:
        result.register(source, zmq.POLLIN)
    return result


def arrived(socket: Socket) -> Iterator[list[bytes]]:
    """Yield the messages that have arrived, without blocking."""
    while int(socket.get(zmq.EVENTS)) & _READABLE:
        yield socket.recv_multipart()


def new_socket(context: Context, kind: int, options: dict[str, int | bytes]) -> Socket:
    """A socket with these options, neither bound nor connected yet."""
    socket = context.socket(kind)
    for name, value in options.items():
        setattr(socket, name, value)
    return socket
