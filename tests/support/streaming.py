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


def begin_answer(request, **headers):
    request.send_response(200)
    for name, value in headers.items():
        request.send_header(name.replace("_", "-"), value)
    request.end_headers()
    return request.wfile
