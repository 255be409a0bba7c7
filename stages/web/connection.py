"""One open page: receive its commands, and send it the newest state as fast as it can show it."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from aiohttp import WSMsgType, web

from haartrack.errors import InputError, suggest
from haartrack.stages.sinks.drawing import LAYERS
from haartrack.stages.web import messages
from haartrack.stages.web.session import Session
from haartrack.stages.web.steering import Steering

WINDOW = 2  # updates that a page may have been sent and not shown. This bounds its lag, and our memory
REPORT_PERIOD = 0.5  # seconds
_SHORTEST_PERIOD = 1 / 60  # seconds between updates; a screen shows no more


class Connection:
    def __init__(
        self,
        socket: web.WebSocketResponse,
        session: Session,
        steering: Steering,
        on_request: Callable[[messages.PageRequest], None],
    ) -> None:
        self.news = asyncio.Event()
        self._socket = socket
        self._session = session
        self._steering = steering
        self._on_request = on_request
        self._unshown = 0
        self._room = asyncio.Event()
        self._layers: frozenset[str] = frozenset()
        self._pictured: tuple[int, frozenset[str]] | None = None  # the step and layers last sent
        self._reported = -math.inf, ""  # when, and in which phase
        self._answer: dict[str, str | bool] = {}

    async def serve(self) -> None:
        self.news.set()
        updates = asyncio.create_task(self._keep_updated())
        try:
            async for message in self._socket:
                if message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
                    await self._handle(message.data)
        finally:
            updates.cancel()

    async def close(self) -> None:
        """Send the final state and close the socket, even if the page is behind."""
        with suppress(ConnectionError):
            await self._update(last=True)
            await self._socket.close()

    async def _handle(self, text: str | bytes) -> None:
        try:
            match request := messages.read_request(text):
                case messages.Shown():
                    self._unshown = max(self._unshown - 1, 0)
                    self._room.set()
                    return
                case messages.Layers(names):
                    if unknown := sorted(names - LAYERS.keys()):
                        raise InputError(f"there is no such layer; {suggest(unknown[0][:40], LAYERS)}")
                    self._layers = names
                case messages.Close():
                    if not self._session.is_over:
                        raise InputError("the run has not ended")
                case _:  # on a thread, since an attached viewer waits for the run to answer
                    await asyncio.to_thread(self._steering.handle, request)
        except InputError as error:
            self._answer = {"refused": str(error)}
            self.news.set()
        else:
            if isinstance(request, messages.Editing):
                self._answer = {"accepted": True}
            self._on_request(request)

    async def _keep_updated(self) -> None:
        with suppress(ConnectionError):
            while True:
                while self._unshown >= WINDOW:
                    self._room.clear()
                    await self._room.wait()
                await self.news.wait()
                self.news.clear()
                began = time.monotonic()
                await self._update()
                await asyncio.sleep(began + _SHORTEST_PERIOD - time.monotonic())

    async def _update(self, last: bool = False) -> None:
        snapshot, state = self._session.now()
        header: dict[str, Any] = {**state, **self._answer, "last": last}
        self._answer, jpeg = {}, b""
        then, phase = self._reported
        if time.monotonic() - then > REPORT_PERIOD or phase != state["phase"]:
            self._reported = time.monotonic(), state["phase"]
            header["report"] = self._session.report()
        if snapshot and self._pictured != (snapshot.frame.step, self._layers):
            self._pictured = snapshot.frame.step, self._layers
            # Encode on the event loop's thread, so that pages share the result. OpenCV releases the GIL.
            header["picture"], jpeg = snapshot.describe(), snapshot.jpeg(self._layers)
        self._unshown += 1
        await self._socket.send_bytes(messages.pack_update(header, jpeg))
