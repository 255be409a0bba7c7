"""A window on the screen, kept by a child process.

A window must answer while the pipeline is paused, macOS allows it only on a main thread, and Qt aborts
the process when a display is missing or goes away. A process of its own settles all three.
Pictures go down the child's standard input, and events come back as lines of JSON.
"""

import json
import os
import struct
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import cv2
import numpy as np

from haartrack.errors import InputError
from haartrack.values import Bytes

_SHAPE = struct.Struct("<II")
_NAME = "haartrack"
_SIDES = (640, 1280)  # the longer side that the window opens with lies between these
_KEYS = {8: "backspace", 10: "enter", 13: "enter", 27: "escape", 32: "space", 127: "backspace"}
_MOUSE = {cv2.EVENT_LBUTTONDOWN: "press", cv2.EVENT_MOUSEMOVE: "move", cv2.EVENT_LBUTTONUP: "release"}


class Event(NamedTuple):
    name: str  # a key, or the mouse's `press`, `move` or `release`
    x: int = 0  # in the picture's pixels
    y: int = 0


class Window:
    """`advice` ends the error that says why no window can be opened."""

    def __init__(self, title: str, advice: str) -> None:
        if not cv2.currentUIFramework():
            raise InputError(f"this OpenCV is a headless build, which opens no windows: {advice}")
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, title],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl+C is for the run to handle; the child ends with its input
        )
        assert self._child.stdin and self._child.stdout
        self._pictures, self._events = self._child.stdin, self._child.stdout
        if not self._events.readline():
            self.close()
            raise InputError(f"there is no display to open a window on: {advice}")

    def show(self, image: Bytes) -> None:
        with suppress(OSError):  # the user closed it, which `events` reports by ending
            self._pictures.write(_SHAPE.pack(*image.shape[:2]))
            self._pictures.write(np.ascontiguousarray(image).data)
            self._pictures.flush()

    def events(self) -> Iterator[Event]:
        """Wait for what the user does, until the window closes."""
        with suppress(ValueError):  # closed by another thread
            for line in self._events:
                yield Event(*json.loads(line))

    def close(self) -> None:
        self._child.kill()
        self._child.wait()
        self._events.close()
        with suppress(OSError):
            self._pictures.close()


def _keep_window(title: str) -> None:
    cv2.namedWindow(_NAME, cv2.WINDOW_NORMAL | cv2.WINDOW_GUI_NORMAL)
    cv2.setWindowTitle(_NAME, title)
    _report(Event("ready"))
    pictures: deque[Bytes] = deque(maxlen=1)  # only the newest: a slow screen must not slow the run
    threading.Thread(target=_receive, args=(pictures,), daemon=True).start()
    shape = None
    while cv2.getWindowProperty(_NAME, cv2.WND_PROP_VISIBLE):
        if pictures:
            image = pictures.pop()
            zoom = float(np.clip(max(image.shape[:2]), *_SIDES) / max(image.shape[:2]))
            enlargement = max(zoom, 1)  # done here, since the window of OpenCV 4.10 only shrinks a picture
            cv2.imshow(_NAME, cv2.resize(image, None, None, enlargement, enlargement, cv2.INTER_NEAREST))
            if image.shape != shape:
                shape = image.shape
                cv2.resizeWindow(_NAME, round(shape[1] * zoom), round(shape[0] * zoom))
                cv2.setMouseCallback(_NAME, _report_mouse, enlargement)
        if (key := cv2.waitKey(3)) > 0:
            _report(Event(_KEYS.get(key, chr(key).lower())))


def _receive(pictures: deque[Bytes]) -> None:
    try:
        while True:
            height, width = _SHAPE.unpack(sys.stdin.buffer.read(_SHAPE.size))
            pixels = sys.stdin.buffer.read(height * width * 3)
            pictures.append(np.frombuffer(pixels, np.uint8).reshape(height, width, 3))
    finally:
        os._exit(0)  # the input ended: the parent is gone


def _report_mouse(event: int, x: int, y: int, flags: int, enlargement: Any) -> None:
    if event in _MOUSE and (event != cv2.EVENT_MOUSEMOVE or flags & cv2.EVENT_FLAG_LBUTTON):
        _report(Event(_MOUSE[event], int(x / enlargement), int(y / enlargement)))


def _report(event: Event) -> None:
    print(json.dumps(event), flush=True)


if __name__ == "__main__":
    try:
        _keep_window(sys.argv[1])
    finally:
        os._exit(0)  # a normal exit would wait for the thread that holds standard input
