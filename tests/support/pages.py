"""A user at the web viewer: in a browser, or speaking its protocol."""

import asyncio
import http.client
import json
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import aiohttp
import psutil
from playwright.sync_api import expect

from haartrack.tools.dev.browser import frame_shown, printed_address
from support import runs

PATIENCE = 120  # seconds


@contextmanager
def serving(*arguments, cwd, port=0, **options):
    """A command with `--web`, and the address that it prints."""
    with runs.started(*arguments, "--web", port, cwd=cwd, **options) as process:
        yield process, printed_address(process)


def kill_stage(command, name):
    family = psutil.Process(command.pid).children(recursive=True)
    next(it for it in family if f"haartrack {name} of" in " ".join(it.cmdline())).kill()


def get(url, **headers):
    parts = urlsplit(url)
    with closing(http.client.HTTPConnection(parts.netloc, timeout=PATIENCE)) as connection:
        connection.request("GET", parts.path, headers=headers)
        response = connection.getresponse()
        response.body = response.read()
        return response


def phase(page, name):
    expect(page.locator("#phase")).to_have_text(name)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def wait_for_frame(page, index):
    while frame_shown(page) < index:
        assert not page.locator("#close").is_visible()  # or the run is over
        page.wait_for_timeout(20)


class Client:
    """Does what the page's script does, one call at a time."""

    def __init__(self, url):
        self._runner = asyncio.Runner()
        self._runner.run(self._open(url))

    async def _open(self, url):
        self._session = aiohttp.ClientSession()
        try:
            self._socket = await self._session.ws_connect(f"{url}socket")
        except aiohttp.ClientError:
            await self._session.close()
            raise

    def send(self, **order):
        self._runner.run(self._socket.send_json(order))

    def send_text(self, text):
        self._runner.run(self._socket.send_str(text))

    def receive(self, shown=True):
        """The next update with its `jpeg`, or None if the server has hung up."""
        message = self._runner.run(self._socket.receive(PATIENCE))
        if message.type is not aiohttp.WSMsgType.BINARY:
            return None
        header, jpeg = unpack_update(message.data)
        if shown and not header["last"]:
            self.send(do="shown")
        return header | {"jpeg": jpeg}

    def until(self, key, value=None):
        """The next update that has the key, with that value if one is given."""
        while key not in (update := self.receive()) or value not in (None, update[key]):
            pass
        return update

    def close(self):
        self._runner.run(self._session.close())
        self._runner.close()


def unpack_update(data):
    end = 4 + int.from_bytes(data[:4])
    return json.loads(data[4:end]), data[end:]
