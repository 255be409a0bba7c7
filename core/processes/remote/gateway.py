"""The run's only TCP socket. It authenticates remote workers, checks heartbeats and relays messages.

Each message on TCP has two frames: a stage's name (empty if it is about the connection), and the body.
"""

import ipaddress
import logging
import re
import socket
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import zmq

from haartrack.annotations import field_values
from haartrack.errors import HaartrackError, InputError, suggest
from haartrack.graph import Node
from haartrack.processes.node.process import ChildProcess
from haartrack.processes.remote import keys
from haartrack.processes.reports import RunOptions
from haartrack.processes.topology import Topology
from haartrack.processes.wire import messages, sockets
from haartrack.processes.wire.codec import MAX_MESSAGE_BYTES, WireError
from haartrack.processes.wire.messages import Message, decode, encode
from haartrack.processes.wire.registry import class_name, type_name
from haartrack.runtime.chain import StageCall

log = logging.getLogger(__name__)

BEAT_PERIOD = 0.5  # seconds
SILENCE = 5.0  # seconds without a message, after which either side gives the link up
MAX_PEERS = 1024
LINK = b""


def split_address(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"tcp://(\[[0-9A-Fa-f:.]+\]|[\w.*-]+):(\d{1,5})", address, re.ASCII)
    if not found or not 0 < int(found[2]) < 65536:
        raise InputError(f"an address is written tcp://HOST:PORT; got {address!r}")
    return found[1], int(found[2])


def _resolve(address: str) -> tuple[str, int]:
    """The host and port to bind to. ZeroMQ takes addresses, not names."""
    host, port = split_address(address)
    if host == "*" or host.startswith("["):
        return host, port
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InputError(f"cannot listen on {address}: there is no host {host!r}") from None
    ips = [ipaddress.ip_address(entry[4][0]) for entry in found]
    best = min(ips, key=lambda ip: (ip.is_loopback, ip.version))
    # Debian, for one, gives a machine's own name the address 127.0.1.1.
    if best.is_loopback and host != str(best) and not re.fullmatch(r"(.*\.)?localhost\.?", host.lower()):
        raise InputError(
            f"here {host!r} means {best}, which no other host can reach: "
            f"listen on this machine's network address, or on tcp://*:{port} for all of them"
        )
    return f"[{best}]" if best.version == 6 else str(best), port


def check_listener(options: RunOptions) -> None:
    if options.listen is not None:
        _resolve(options.listen)
        if options.keys is None:
            raise InputError("--listen needs --keys DIR; `haartrack keys DIR` makes them")
        keys.run_options(options.keys)


def serve_gateway(process: ChildProcess) -> None:
    options = process.topology.options
    assert options.listen is not None and options.keys is not None
    authenticator = _Authenticator(process.context, options.keys)  # before the socket accepts connections
    gateway = _Gateway(process, _listen(process.context, options.listen, options.keys), authenticator)
    process.notify_launcher(messages.SetupComplete(process.name))
    gateway.serve()


def _listen(context: sockets.Context, address: str, folder: Path) -> sockets.Socket:
    host, port = _resolve(address)
    try:
        options = keys.run_options(folder)
        options |= {"ipv6": host.startswith("["), "zap_domain": b"haartrack"}
        options |= {"maxmsgsize": MAX_MESSAGE_BYTES, "sndhwm": 64, "rcvhwm": 16, "linger": 200}
        return sockets.bound(context, zmq.ROUTER, f"tcp://{host}:{port}", **options)
    except (OSError, zmq.ZMQError) as error:
        raise InputError(f"cannot listen on {address}: {error.strerror}") from None


class _Authenticator:
    """Checks each client's key against the allowed ones (ZAP, RFC 27). CURVE alone would admit any key."""

    def __init__(self, context: sockets.Context, folder: Path) -> None:
        self.socket = sockets.bound(context, zmq.REP, "inproc://zeromq.zap.01")
        self._folder = folder
        self._quiet_until = 0.0

    def answer(self) -> None:
        protocol, request, _, address, _, mechanism, *credentials = self.socket.recv_multipart()
        allowed = mechanism == b"CURVE" and keys.is_allowed(self._folder, credentials[0])
        self.socket.send_multipart([protocol, request, b"200" if allowed else b"400", b"", b"", b""])
        # Rate-limited, so that it cannot flood the log.
        if not allowed and time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + 10
            log.warning(
                "refused a worker at %s: its key is not in %s", address.decode(), self._folder / "allowed"
            )


@dataclass
class _Peer:
    hello: messages.Hello
    stages: list[bytes]
    heard: float


class _Gateway:
    def __init__(self, process: ChildProcess, outside: sockets.Socket, authenticator: _Authenticator) -> None:
        self._process = process
        self._topology = topology = process.topology
        self._outside = outside
        self._authenticator = authenticator
        self._nodes = [
            node for node in topology.graph.nodes.values() if node.host or topology.is_pooled(node)
        ]
        self._inside = {
            node.name.encode(): process.connect(zmq.DEALER, topology.jobs_socket(node.name))
            for node in self._nodes
        }
        self._peers: dict[bytes, _Peer] = {}

    def serve(self) -> None:
        poller = sockets.poller(self._outside, self._authenticator.socket, *self._inside.values())
        next_beat = 0.0
        while not self._process.shutting_down:
            ready = dict(poller.poll(sockets.TICK_MS))
            if self._authenticator.socket in ready:
                self._authenticator.answer()
            if self._outside in ready:
                self._take(self._outside.recv_multipart())
            for stage, inside in self._inside.items():
                if inside in ready:
                    peer, body = inside.recv_multipart(copy=False)
                    self._outside.send_multipart([peer, stage, body], copy=False)
            if time.monotonic() > next_beat:
                next_beat = time.monotonic() + BEAT_PERIOD
                self._beat()
        for identity in self._peers:
            self._send(identity, messages.End())

    def _take(self, frames: list[bytes]) -> None:
        identity, peer = frames[0], self._peers.get(frames[0])
        if peer:
            peer.heard = time.monotonic()
        if peer and len(frames) == 3 and frames[1] in peer.stages:
            self._inside[frames[1]].send_multipart([identity, frames[2]], copy=False)
            return
        try:
            match decode(frames[-1]):
                case messages.Hello() as hello if peer is None:
                    self._send(identity, self._welcome(identity, hello))
                case _ if peer is None:  # its connection timed out, or it has reconnected
                    self._send(identity, messages.Left())
                case messages.End():
                    self._drop(identity, "left")
                case messages.Failure(text=text):
                    self._drop(identity, f"left: {text!r}")
        except HaartrackError as error:
            log.warning("refused a worker: %s", error)
            self._send(identity, messages.Failure.of(error))

    def _welcome(self, identity: bytes, hello: messages.Hello) -> messages.Welcome:
        if hello.release != (ours := version("haartrack")):
            raise WireError(f"the worker has haartrack {hello.release!r} and the run has {ours!r}")
        if len(self._peers) == MAX_PEERS:
            raise InputError(f"the run has {MAX_PEERS} workers, which is the limit")
        nodes = [node for node in self._nodes if node.host == hello.host]
        if not nodes:
            hosts = {node.host for node in self._nodes if node.host}
            what = f"is placed on the host {hello.host!r}" if hello.host else "can be shared without --host"
            raise InputError(f"no stage of the run {what}; {suggest(hello.host or '', hosts)}")
        if hello.host and any(peer.hello.host == hello.host for peer in self._peers.values()):
            raise InputError(f"another worker is the host {hello.host!r} already")
        self._peers[identity] = _Peer(hello, [node.name.encode() for node in nodes], time.monotonic())
        log.info("worker %r joined", hello.name)
        assignments = [_assign(self._topology, node) for node in nodes]
        return messages.Welcome(self._topology.folder.name, self._topology.seed, assignments)

    def _beat(self) -> None:
        self._process.report()
        for identity, peer in list(self._peers.items()):
            if time.monotonic() - peer.heard > SILENCE:
                self._drop(identity, "fell silent")
            else:
                self._send(identity, messages.Beat())

    def _drop(self, identity: bytes, why: str) -> None:
        peer = self._peers.pop(identity)
        log.warning("worker %r %s", peer.hello.name, why)
        for stage in peer.stages:
            self._inside[stage].send_multipart([identity, encode(messages.Left())])

    def _send(self, identity: bytes, message: Message) -> None:
        self._outside.send_multipart([identity, LINK, encode(message)])


def _assign(topology: Topology, node: Node) -> messages.Assignment:
    """Describe a stage to a worker. It is sent the parameters of only the stages that it will run."""
    calls = map(StageCall.of, [*topology.origins(node), node])
    specs = [
        messages.StageSpec(c.name, class_name(c.interface.cls), field_values(c.params), dict(c.inputs))
        for c in calls
    ]
    types = {edge.key: type_name(topology.graph.output(edge)) for edge in topology.remote_inputs(node)}
    return messages.Assignment(specs, types)
