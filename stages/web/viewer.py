"""The sink that serves the run to a browser."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from haartrack.processes import current_status
from haartrack.stage import Send
from haartrack.stages.web.address import listen
from haartrack.stages.web.params import WebParams
from haartrack.stages.web.pictures import Snapshot
from haartrack.stages.web.session import Session
from haartrack.stages.web.steering import Steering
from haartrack.values import Frame, Model, Particles, PerTarget, Playback, Scores, Track

_LAST_REQUESTS = 1.0  # seconds that a download under way gets, when the run ends


class WebViewer:
    """Keep each step for the pages to fetch. Nothing that a page does or fails to do makes a step wait."""

    def __init__(self, params: WebParams, send: Send | None = None) -> None:
        from haartrack.stages.web.server import Server  # aiohttp is an extra

        self._params = params
        send = send or (lambda request: None)
        with ExitStack() as stack:
            listener, address = listen(params.host, params.port, params.names)
            stack.enter_context(listener)
            folder = params.folder or stack.enter_context(tempfile.TemporaryDirectory(prefix="haartrack-"))
            self._session = Session(address, Path(folder), params.title, params.attached, params.pace)
            stack.callback(self._session.save if params.folder else self._session.journal.close)
            steering = Steering(self._session, send)
            self._server = Server(self._session, steering, listener, _LAST_REQUESTS, self._measure)
            stack.callback(self._server.stop)
            self._closing = stack.pop_all()
        if params.pace:
            send(Playback.PACE)
        if params.wait:
            send(Playback.PREVIEW)
        invitation = "Draw a box" if params.wait else "Watch"
        print(f"{invitation} at {address.url}", file=sys.stderr, flush=True)

    def step(
        self,
        frame: Frame,
        tracks: PerTarget[Track],
        particles: PerTarget[Particles] | None = None,
        scores: PerTarget[Scores] | None = None,
        models: PerTarget[Model] | None = None,
    ) -> None:
        self._session.record(Snapshot(frame, tracks, particles, scores, models))
        self._server.announce()

    def close(self) -> None:
        self._session.end()
        self._closing.close()

    def _measure(self) -> None:
        if self._params.meter is not None:
            self._session.measure(self._params.meter(self._session.journal.steps), paused=False)
        elif status := current_status():
            self._session.measure(status.stages, paused=status.state == "paused")
