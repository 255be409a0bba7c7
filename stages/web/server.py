"""The HTTP server, on a thread of its own: the page, its WebSocket and the downloads."""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from pathlib import PurePath

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from haartrack.errors import InputError
from haartrack.stages.sinks.formats import FORMATS
from haartrack.stages.web import messages
from haartrack.stages.web.connection import REPORT_PERIOD, Connection
from haartrack.stages.web.session import Session
from haartrack.stages.web.steering import Steering

log = logging.getLogger(__name__)
# A stray connection that speaks no HTTP is not worth a traceback on the user's terminal.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))

MAX_PAGES = 16
_HEARTBEAT = 60.0  # seconds; a page that leaves a ping unanswered for half of that is gone
_CLOSE_TIMEOUT = 1.0  # seconds
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # the address holds the token
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Server:
    """Serves until `stop` is called, which gives downloads `shutdown_timeout` seconds to finish.

    `measure` is called now and then while a page is open.
    """

    def __init__(
        self,
        session: Session,
        steering: Steering,
        listener: socket.socket,
        shutdown_timeout: float,
        measure: Callable[[], None] = lambda: None,
    ) -> None:
        self.dismissed = threading.Event()  # a page has asked it to close
        self._left_at = time.monotonic()
        self._session = session
        self._steering = steering
        self._shutdown_timeout = shutdown_timeout
        self._measure = measure
        self._files = {file.name: file.read_bytes() for file in (files(__package__) / "page").iterdir()}
        self._connections: set[Connection] = set()
        self._exporting = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(listener,), name="web", daemon=True)
        self._thread.start()

    @property
    def pages(self) -> int:
        return len(self._connections)

    @property
    def seconds_unwatched(self) -> float:
        return 0.0 if self._connections else time.monotonic() - self._left_at

    def announce(self) -> None:
        """From any thread: the session has changed."""
        if self._connections:
            self._loop.call_soon_threadsafe(self._wake)

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def _run(self, listener: socket.socket) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(middlewares=[self._guard])
        app.on_response_prepare.append(_add_headers)
        app.router.add_get("/{token}", _add_slash)
        app.router.add_get("/{token}/socket", self._connect)
        app.router.add_get("/{token}/tracks/{format}", self._download)
        app.router.add_get("/{token}/{name:[^/]*}", self._send_file)
        runner = web.AppRunner(app, logger=log, access_log=None, shutdown_timeout=self._shutdown_timeout)
        await runner.setup()
        site = web.SockSite(runner, listener)
        await site.start()
        # Two tasks, so that pages still get updates while a measurement waits for a run that does not answer.
        tasks = asyncio.create_task(self._tick()), asyncio.create_task(self._keep_measuring())
        await self._stopping.wait()
        for task in tasks:
            task.cancel()
        await site.stop()
        self._session.pages = self.pages
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSE_TIMEOUT):
                await asyncio.gather(*(connection.close() for connection in self._connections))
        await runner.cleanup()

    async def _tick(self) -> None:
        while True:
            self._wake()
            await asyncio.sleep(REPORT_PERIOD)

    async def _keep_measuring(self) -> None:
        while True:
            if self._connections:
                await asyncio.to_thread(self._measure)
            await asyncio.sleep(REPORT_PERIOD)

    def _wake(self) -> None:
        for connection in self._connections:
            connection.news.set()

    def _after_request(self, request: messages.PageRequest) -> None:
        if isinstance(request, messages.Close):
            self.dismissed.set()
        self._wake()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get(hdrs.HOST, ""), request.headers.get(hdrs.ORIGIN)
        if refusal := self._session.address.refusal(request.path, host, origin):
            raise web.HTTPForbidden(text=refusal)
        return await handler(request)

    async def _send_file(self, request: web.Request) -> web.Response:
        name = request.match_info["name"] or "index.html"
        if name not in self._files:
            raise web.HTTPNotFound
        media_type = _MEDIA_TYPES.get(PurePath(name).suffix, "text/plain")
        return web.Response(body=self._files[name], content_type=media_type, charset="utf-8")

    async def _connect(self, request: web.Request) -> web.StreamResponse:
        if len(self._connections) >= MAX_PAGES:
            raise web.HTTPServiceUnavailable(text=f"{MAX_PAGES} pages are open, which is the limit.")
        websocket = web.WebSocketResponse(
            max_msg_size=messages.MAX_BYTES, heartbeat=_HEARTBEAT, compress=False
        )
        await websocket.prepare(request)
        connection = Connection(websocket, self._session, self._steering, self._after_request)
        self._connections.add(connection)
        try:
            await connection.serve()
        finally:
            self._left_at = time.monotonic()
            self._connections.remove(connection)
        return websocket

    async def _download(self, request: web.Request) -> web.StreamResponse:
        if (name := request.match_info["format"]) not in FORMATS:
            raise web.HTTPNotFound(text=f"The formats are {', '.join(FORMATS)}.")
        writer = FORMATS[name]
        stem = "tracks" if writer.suffix == f".{name}" else f"tracks-{name}"
        headers = {hdrs.CONTENT_DISPOSITION: f'attachment; filename="{stem}{writer.suffix}"'}
        try:
            async with self._exporting:  # one at a time, since it competes with the stage for the GIL
                file = await asyncio.to_thread(self._session.journal.export, name)
        except InputError as error:
            raise web.HTTPConflict(text=str(error)) from None
        except OSError as error:
            raise web.HTTPInsufficientStorage(text=f"Cannot prepare the file: {error.strerror}.") from None
        return web.Response(body=file, content_type=writer.media_type, headers=headers)  # which closes it


async def _add_slash(request: web.Request) -> web.Response:
    raise web.HTTPFound(f"{request.match_info['token']}/")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
