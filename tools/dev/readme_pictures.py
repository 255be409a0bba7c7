"""Make the README's screenshot and animation: the web viewer on a real run of the demo scene.

    python -m haartrack.tools.dev.readme_pictures docs/images

It needs the `test` extra, and chromium on PATH.
"""

import argparse
import io
import tempfile
from collections.abc import Iterator
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect

from haartrack.tools.dev.browser import chromium, corners_on_page, web_run
from haartrack.tools.scene import Scene

_STRIDE = 4  # the animation shows every fourth frame of the run
_DRAG_SHOTS = 8
_MILLISECONDS = 80  # the duration of each frame of the animation
_WIDTH = 720  # of the animation


def record(page: Page, scene: Scene, screenshot: Path) -> Iterator[Image.Image]:
    """Draw a box, step through the run and yield the animation's frames.

    Also saves `screenshot`, at the frame where the target is found again after the cloud.
    """
    expect(page.locator("#phase")).to_have_text("Waiting for you", timeout=120_000)
    for name in "Particles", "Clusters and threats", "Occlusion mask":
        page.get_by_role("switch", name=name).check()
    (left, top), (right, bottom) = corners_on_page(page, scene.box(0))
    page.mouse.move(left, top)
    page.mouse.down()
    for shot in range(_DRAG_SHOTS + 1):
        page.mouse.move(left + (right - left) * shot / _DRAG_SHOTS, top + (bottom - top) * shot / _DRAG_SHOTS)
        yield _player(page)
    page.mouse.up()
    page.get_by_label("Label of the new target").fill("balloon")
    yield from [_player(page)] * 5

    most_hidden = max(range(len(scene)), key=scene.hidden)
    pictured = False
    for index in range(1, len(scene)):
        page.locator("#step").dispatch_event("click")
        page.locator("#position", has_text=f"frame {index} ").wait_for()
        if index % _STRIDE == 0:
            yield _player(page)
        if index > most_hidden and not pictured and page.locator("#boxes .box").count():
            pictured = True
            page.wait_for_timeout(1200)  # until the timeline has been updated
            _image(page.screenshot(full_page=True)).save(screenshot, quality=85, method=6)


def _player(page: Page) -> Image.Image:
    image = _image(page.screenshot(clip=page.locator("#screen").bounding_box()))
    return image.resize((_WIDTH, _WIDTH * image.height // image.width), Image.Resampling.LANCZOS)


def _image(png: bytes) -> Image.Image:
    return Image.open(io.BytesIO(png)).convert("RGB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    scene = Scene((1280, 720))
    with (
        tempfile.TemporaryDirectory() as scratch,
        chromium() as browser,
        web_run(scene.write(Path(scratch, "balloons.mp4"))) as url,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(url)
        first, *rest = record(page, scene, folder / "viewer.webp")
    first.save(folder / "demo.webp", save_all=True, append_images=rest, duration=_MILLISECONDS, quality=60)


if __name__ == "__main__":
    main()
