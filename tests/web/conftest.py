import shutil
import tempfile

import pytest
from playwright.sync_api import expect

from haartrack.tools.dev.browser import chromium
from support import videos
from support.pages import PATIENCE
from support.runs import write_graph

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_page(browser):
    """Opens pages, and fails the test if a script on one has thrown or broken its security policy."""
    pages, faults = [], []

    def open_page(url, **options):
        pages.append(page := browser.new_page(**({"viewport": {"width": 1366, "height": 768}} | options)))
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(url)
        return page

    yield open_page
    for page in pages:
        page.context.close()
    assert not faults


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    videos.write_video(folder / "short.mp4", 30)
    videos.write_video(folder / "long.mp4", 3000, preset="ultrafast")
    return folder


@pytest.fixture
def folder(tmp_path, clips):
    """A user's folder, with clips of the toy square that last a second and two minutes, and toy.toml."""
    shutil.copytree(clips, tmp_path, dirs_exist_ok=True)
    write_graph(tmp_path / "toy.toml")
    return tmp_path


@pytest.fixture
def shared_sockets():
    """Lets commands find each other's runs. Pytest's own folders are too deep for sockets."""
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        yield {"HAARTRACK_SOCKETS": short}
