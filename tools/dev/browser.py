"""Drive a run's page in a real browser, for tests and the README's pictures."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page

from haartrack.tools.bench.timing import HAARTRACK
from haartrack.tools.bench.viewer import chromium, frame_shown, printed_address
from haartrack.values import Box

__all__ = ["chromium", "corners_on_page", "drag", "frame_shown", "printed_address", "web_run"]


def corners_on_page(page: Page, box: Box) -> list[tuple[float, float]]:
    """A box's top left and bottom right corners, converted from frame to browser window coordinates."""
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


@contextmanager
def web_run(*arguments: object) -> Iterator[str]:
    """Start `haartrack run` with a page, and yield its address. It saves tracks only if given `--out`."""
    command = [*HAARTRACK, "run", "--web", "0", "--set", "web.keep=false"]
    with subprocess.Popen([*command, *map(str, arguments)], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield printed_address(process)
        finally:
            process.terminate()
            process.communicate()
