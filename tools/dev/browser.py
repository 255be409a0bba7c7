"""A real run with its page in a real browser, for tests, benchmarks and the README's pictures."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

from haartrack.errors import HaartrackError
from haartrack.values import Box

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def chromium() -> Iterator[Browser]:
    if not (program := shutil.which("chromium")):
        raise HaartrackError("this needs chromium on PATH")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program, args=_QUIET) as browser:
        yield browser


def printed_address(process: subprocess.Popen[str]) -> str:
    """Read a command's standard error as far as the address of its page."""
    said = ""
    for line in process.stderr or ():
        if found := re.search(r" at (http://\S+)", line):
            return found[1]
        said += line
    raise HaartrackError(f"the command printed no address: {said}")


def corners_on_page(page: Page, box: Box) -> list[tuple[float, float]]:
    """Where a box of the frame begins and ends in the browser's window."""
    picture = page.locator("#picture")
    area = picture.bounding_box()
    assert area is not None
    scale = area["width"] / picture.evaluate("canvas => canvas.width")
    corners = (box.x, box.y), (box.x + box.w, box.y + box.h)
    return [(area["x"] + scale * x, area["y"] + scale * y) for x, y in corners]


def drag(page: Page, box: Box) -> None:
    start, end = corners_on_page(page, box)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def frame_shown(page: Page) -> int:
    """Waits for the first picture."""
    return int(page.locator("#position", has_text="frame").inner_text().split()[1])


@contextmanager
def web_run(*arguments: object) -> Iterator[str]:
    """Start `haartrack run` with a page, and yield its address. Only `--out` keeps its tracks."""
    command = [sys.executable, "-m", "haartrack.tools.cli", "run", "--web", "0", "--set", "web.keep=false"]
    with subprocess.Popen([*command, *map(str, arguments)], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield printed_address(process)
        finally:
            process.terminate()
            process.communicate()
