"""Helpers for tests of live streams."""

import time
from contextlib import suppress


def frames_of(source):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            if (frame := source.step()) is None:
                return
            yield frame
    raise TimeoutError


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def begin_answer(request, status=200, **headers):
    request.send_response(status)
    for name, value in headers.items():
        request.send_header(name.replace("_", "-"), value)
    request.end_headers()
    return request.wfile


class Body:
    """A response without a length. It ends with an empty chunk, or else by hanging up."""

    def __init__(self, request, chunked):
        request.protocol_version = "HTTP/1.1"
        self._chunked = chunked
        self._out = begin_answer(
            request, Connection="close", **{"Transfer_Encoding": "chunked"} if chunked else {}
        )

    def write(self, data):
        self._out.write(b"%x\r\n%b\r\n" % (len(data), data) if self._chunked else data)
        return len(data)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.write(b"")
