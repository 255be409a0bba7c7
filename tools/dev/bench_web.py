"""Time the web viewer in Chromium: the demo scene at 720p and 30 fps, with pages fast, slow and frozen.

    python -m haartrack.tools.dev.bench_web [--seconds 20] [--size 1280x720] [--only TEXT]

It prints a Markdown table. It needs the `test` extra, and chromium on PATH.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from playwright.sync_api import Browser, Page

from haartrack.tools.dev.browser import chromium, frame_shown, web_run
from haartrack.tools.evaluation.markdown import markdown_table
from haartrack.tools.scene import Scene

RATE = 30
SLOW_LINK = 4_000_000 / 8  # bytes a second
_SETTLING = 3.0  # seconds that are left out, once the pages are open
_SPARE = 20  # seconds of video for starting up
_SAMPLING = 0.5  # seconds
_COUNT_PICTURES = """
    window.pictures = 0;
    const { prototype } = ImageBitmapRenderingContext, show = prototype.transferFromImageBitmap;
    prototype.transferFromImageBitmap = function (bitmap) { window.pictures++; show.call(this, bitmap); };
"""


def plain(page: Page, url: str) -> None:
    page.goto(url)


def layered(page: Page, url: str) -> None:
    page.goto(url)
    for switch in page.locator("#layers input").all():
        switch.check()


def slow(page: Page, url: str) -> None:
    tools = page.context.new_cdp_session(page)
    tools.send("Network.enable")
    link = {"offline": False, "latency": 50, "downloadThroughput": SLOW_LINK, "uploadThroughput": SLOW_LINK}
    tools.send("Network.emulateNetworkConditions", link)
    page.goto(url)


def frozen(page: Page, url: str) -> None:
    page.goto(url)
    frame_shown(page)
    tools = page.context.new_cdp_session(page)
    tools.send("Debugger.enable")
    tools.send("Debugger.pause")


Opener = Callable[[Page, str], None]
CASES: dict[str, list[Opener]] = {  # the first page is the one measured
    "no page": [],
    "one page": [plain],
    "one page, all layers": [layered],
    "three pages": [plain, plain, plain],
    "one page, beside a frozen one": [plain, frozen],
    "one page at 4 Mbit/s": [slow],
}
HEADINGS = ["Open", "Tracked, fps", "Shown, fps", "Lag, ms: median", "worst", "in the last quarter"]


def measure(
    browser: Browser, video: Path, scene: Scene, openers: Sequence[Opener], seconds: float
) -> Iterator[str]:
    """Lag is how far the frame on the page is behind the newest row of the run's own table."""
    table = video.with_name("tracks.csv")
    table.write_text("")

    def newest() -> int:
        return table.read_bytes().count(b"\n") - 2

    with ExitStack() as stack:
        pages = [stack.enter_context(closing(browser.new_context())).new_page() for _ in openers]
        url = stack.enter_context(web_run(video, "--box", scene.box(0), "--out", table))
        for page, opener in zip(pages, openers, strict=True):
            page.add_init_script(_COUNT_PICTURES)
            opener(page, url)
        time.sleep(_SETTLING)

        def reading() -> tuple[int, int, float]:
            return pages[0].evaluate("pictures") if pages else 0, newest(), time.monotonic()

        first, lags = reading(), []
        while time.monotonic() < first[2] + seconds:
            time.sleep(_SAMPLING)
            if pages:
                shown = frame_shown(pages[0])
                lags.append(1000 * max(newest() - shown, 0) / RATE)
        pictures, frames, elapsed = (after - before for after, before in zip(reading(), first, strict=True))
    yield f"{frames / elapsed:.1f}"
    if pages:
        yield f"{pictures / elapsed:.1f}"
        last = lags[len(lags) * 3 // 4 :]
        yield from (f"{lag:.0f}" for lag in (statistics.median(lags), max(lags), statistics.median(last)))
    else:
        yield from [""] * 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, default=20, help="measured in each case")
    parser.add_argument("--size", default="1280x720")
    parser.add_argument("--only", default="", help="the cases whose names hold this text")
    arguments = parser.parse_args()
    width, height = map(int, arguments.size.split("x"))
    scene = Scene((width, height), round(RATE * (arguments.seconds + _SPARE)), rate=RATE)
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        video = scene.write(Path(folder, "scene.mp4"))
        rows = [
            [name, *measure(browser, video, scene, openers, arguments.seconds)]
            for name, openers in CASES.items()
            if arguments.only in name
        ]
    print(markdown_table([HEADINGS, *rows]))


if __name__ == "__main__":
    main()
