"""The browser viewer, measured in headless Chromium. Playwright is imported only when the section runs."""

import re
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from importlib.util import find_spec
from statistics import median
from typing import TYPE_CHECKING

from haartrack.errors import HaartrackError
from haartrack.tools.bench.results import Measurements, Row, UnavailableError, figure
from haartrack.tools.bench.setup import Setup, Video
from haartrack.tools.bench.timing import Child, time_command

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

_RATE = 30
_EXTRA_FRAMES = 8 * _RATE  # the video plays on while the page opens
_LINKS = {"unlimited": -1, "4 Mbit/s": 4_000_000 / 8}  # bytes a second
_NO_BACKGROUND_TRAFFIC = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
_COUNT_PICTURES = """
    window.pictures = 0;
    const { prototype } = ImageBitmapRenderingContext, show = prototype.transferFromImageBitmap;
    prototype.transferFromImageBitmap = function (bitmap) { window.pictures++; show.call(this, bitmap); };
"""


def viewer(setup: Setup) -> Measurements:
    """The scene at 720p and 30 fps in a page. Lag is how far the page is behind the run's newest row."""
    with chromium() as browser:
        video = setup.render((1280, 720), setup.frames_in_view + _EXTRA_FRAMES)
        for link, speed in _LINKS.items():
            watch = partial(_watch_page, setup, video, browser, speed)
            timing = time_command(setup.run_command(video, "--web", 0), watch=watch)
            yield {"link": link, "tracked fps": figure(timing.fps), **timing.watched}


def _watch_page(setup: Setup, video: Video, browser: "Browser", speed: float, child: Child) -> Row:
    url = printed_address(child)
    lags: list[float] = []
    with closing(browser.new_page()) as page:
        devtools = page.context.new_cdp_session(page)
        devtools.send("Network.enable")
        link = {"offline": False, "latency": 0, "downloadThroughput": speed, "uploadThroughput": speed}
        devtools.send("Network.emulateNetworkConditions", link)
        page.add_init_script(_COUNT_PICTURES)
        page.goto(url)
        newest = frame_shown(page)
        first, start = page.evaluate("pictures"), time.monotonic()
        while not lags or (newest < video.frames - _RATE and child.poll() is None):
            time.sleep(0.25)
            shown = frame_shown(page)
            newest = setup.table.read_bytes().count(b"\n") - 2  # a header, then frames from 0
            lags.append(1e3 * max(newest - shown, 0) / _RATE)
        fps = (page.evaluate("pictures") - first) / (time.monotonic() - start)
    return {"shown fps": figure(fps), "median lag, ms": f"{median(lags):.0f}"}


@contextmanager
def chromium() -> Iterator["Browser"]:
    if not (find_spec("playwright") and find_spec("aiohttp") and (program := shutil.which("chromium"))):
        raise UnavailableError("it needs chromium on PATH, the `web` extra and `pip install playwright`")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=program, args=_NO_BACKGROUND_TRAFFIC)
        with launched as browser:
            yield browser


def printed_address(process: Child) -> str:
    """Read a command's standard error until it prints the URL of its page."""
    said = ""
    for line in process.stderr or ():
        if found := re.search(r" at (http://\S+)", line):
            return found[1]
        said += line
    raise HaartrackError(f"the command printed no address: {said}")


def frame_shown(page: "Page") -> int:
    """The index of the frame on the page. Waits for the first one."""
    return int(page.locator("#position", has_text="frame").inner_text().split()[1])
