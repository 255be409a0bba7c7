"""Where the viewer listens, and which requests are meant for it."""

import ipaddress
import logging
import os
import secrets
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from haartrack.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Address:
    ip: str
    port: int
    token: str
    names: frozenset[str]  # what a browser may call this machine, besides its numbers

    @property
    def url(self) -> str:
        host = socket.gethostname() if ipaddress.ip_address(self.ip).is_unspecified else self.ip
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}/{self.token}/"

    @property
    def is_private(self) -> bool:
        return ipaddress.ip_address(self.ip).is_loopback

    def bind(self) -> socket.socket:
        return _bind(self.ip, self.port)

    def refusal(self, path: str, host: str, origin: str | None) -> str | None:
        """Why a request is not to be served, if it is not."""
        token = path.removeprefix("/").partition("/")[0]
        if not (token.isascii() and secrets.compare_digest(token, self.token)):
            return (
                "This address is incomplete or from an earlier run. Open the one that haartrack last printed."
            )
        if not self._is_mine(host):  # guards against DNS rebinding
            return "This viewer does not go by that host name. Its parameter `names` can add one."
        if origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
            return "Another site may not use this viewer."
        return None

    def _is_mine(self, host: str) -> bool:
        """Any port will do, since a tunnel may change it."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self.names or ipaddress.ip_address(name).is_loopback or not self.is_private
        except ValueError:
            return False


def listen(host: str, port: int, names: Iterable[str]) -> tuple[socket.socket, Address]:
    listener = _bind(host, port)
    ip, port = listener.getsockname()[:2]
    known = {"localhost", host, *names}
    if not ipaddress.ip_address(ip).is_loopback:
        known |= {socket.gethostname(), f"{socket.gethostname()}.local"}
        log.warning("the page is served without encryption: on a network that others share, use a tunnel")
    return listener, Address(ip, port, secrets.token_urlsafe(18), frozenset(map(str.lower, known)))


def _bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        # `create_server` appends the address to the message. Only a failed name lookup has a negative code.
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise InputError(f"cannot serve the page on {host}, port {port}: {cause}") from None
