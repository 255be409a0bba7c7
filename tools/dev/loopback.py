"""HTTP and RTSP servers on 127.0.0.1, through which tests send a `Broadcast` as a live stream."""

import json
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from haartrack.tools.bench.broadcast import Broadcast

HOST = "127.0.0.1"


@contextmanager
def http_server(answer: Callable[[BaseHTTPRequestHandler], None], tls: Any = None) -> Iterator[str]:
    """Answer every GET with a function, and yield the address. `tls` is an SSLContext."""

    class Handler(BaseHTTPRequestHandler):
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            with suppress(OSError):
                answer(self)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        if tls is not None:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{HOST}:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def rtsp_server(folder: Path, user: str = "any", password: str = "") -> Iterator[str]:
    """Run mediamtx from PATH with nothing but RTSP over TCP, and yield the address."""
    with socket.create_server((HOST, 0)) as vacant:
        address = f"{HOST}:{vacant.getsockname()[1]}"
    settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
        "rtspAddress": address,
        "rtspTransports": ["tcp"],
        "authInternalUsers": [
            {"user": user, "pass": password, "permissions": [{"action": "publish"}, {"action": "read"}]}
        ],
        "paths": {"all_others": {}},
        "logDestinations": ["file"],
        "logFile": str(log := folder / "mediamtx.log"),
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))  # JSON is YAML
    log.write_text("")
    with subprocess.Popen(["mediamtx", "mediamtx.yml"], cwd=folder) as server:
        try:
            _wait_for_line(log, "listener opened", server)
            yield address
        finally:
            server.terminate()


@contextmanager
def publishing(broadcast: Broadcast, url: str, folder: Path) -> Iterator[None]:
    """Send a broadcast to the `rtsp_server` that runs in `folder`. Readers can join once this is entered."""
    log = folder / "mediamtx.log"
    known = len(log.read_text())
    with broadcast.running(url, "rtsp", rtsp_transport="tcp"):
        _wait_for_line(log, "is publishing", after=known)
        yield


def _wait_for_line(
    log: Path, text: str, server: subprocess.Popen[bytes] | None = None, after: int = 0
) -> None:
    deadline = time.monotonic() + 30
    while text not in log.read_text()[after:]:
        if time.monotonic() > deadline or (server is not None and server.poll() is not None):
            raise RuntimeError(f"mediamtx never logged {text!r}: {log.read_text()[-500:]}")
        time.sleep(0.01)
