"""A virtual screen for tests of real windows, and a user at it."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import cv2
import numpy as np
import pytest

_XWD_COLOUR_BYTES = 12
_MORE_THAN_THE_POINTER = 10_000  # colour values that are not black


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class Screen:
    def __init__(self, display, framebuffer):
        self.display, self._framebuffer = display, framebuffer

    def xdotool(self, *words):
        command = ["xdotool", *map(str, words)]
        environment = os.environ | {"DISPLAY": self.display}
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60).stdout

    def find(self, title):
        return wait_for(lambda: self.xdotool("search", "--onlyvisible", "--name", title).split())[0]

    def window(self, title):
        """Wait for a window to be painted, and give it the keyboard as a window manager would."""
        window = self.find(title)
        wait_for(lambda: self._is_painted(window))
        self.xdotool("windowmove", window, 0, 0, "windowfocus", "--sync", window)
        self.xdotool("key", "--delay", 100, "shift", "shift")  # a new screen now and then loses its first key
        return window

    def _is_painted(self, window):
        """Without a window manager a new window can stay blank, so one that does is mapped again."""
        time.sleep(0.3)
        if np.count_nonzero(self.picture()) > _MORE_THAN_THE_POINTER:
            return True
        self.xdotool("windowunmap", "--sync", window, "sleep", 0.1, "windowmap", "--sync", window)
        return False

    def picture(self):
        """What the screen shows, as BGR, from the XWD file that Xvfb draws in."""
        data = self._framebuffer.read_bytes()
        header = np.frombuffer(data, ">u4", 25)
        start, width, height = header[0] + header[19] * _XWD_COLOUR_BYTES, header[4], header[5]
        return np.frombuffer(data, np.uint8, width * height * 4, start).reshape(height, width, 4)[..., :3]

    def where(self, colour):
        """The x, y, w, h around all pixels of a colour, or None."""
        found = cv2.boundingRect(cv2.inRange(np.ascontiguousarray(self.picture()), colour, colour))
        return found if found[2] else None


@contextmanager
def virtual_screen(folder):
    if not (shutil.which("Xvfb") and shutil.which("xdotool") and cv2.currentUIFramework()):
        pytest.skip("needs Xvfb, xdotool and an OpenCV wheel that opens windows")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1000x700x24", "-fbdir", folder, "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield Screen(f":{server.stdout.readline().strip()}", folder / "Xvfb_screen0")
        finally:
            server.terminate()
