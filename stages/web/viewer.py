"""The sink that serves the run to a browser."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from haartrack.processes import current_status
from haartrack.stage import Send
from haartrack.stages.web.address import listen
from haartrack.stages.web.backup import Backup, new_backup_path
from haartrack.stages.web.params import WebParams
from haartrack.stages.web.pictures import Snapshot
from haartrack.stages.web.session import Phase, Session
from haartrack.stages.web.steering import Steering
from haartrack.values import Frame, Model, Particles, PerTarget, Playback, Scores, Track

_LAST_REQUESTS = 1.0  # seconds that a download under way gets, when the run ends


class WebViewer:
    """Keep each step for the pages to fetch. A slow or frozen page never delays the run."""

    def __init__(self, params: WebParams, send: Send | None = None) -> None:
        from haartrack.stages.web.server import Server  # aiohttp is an extra

        self._params = params
        send = send or (lambda request: None)
        path = (params.backup or new_backup_path()) if params.keep else None
        self._backup = Backup(path) if path else None
        with ExitStack() as stack:
            listener, address = listen(params.host, params.port, params.names)
            stack.enter_context(listener)
            folder = params.session_folder or stack.enter_context(
                tempfile.TemporaryDirectory(prefix="haartrack-")
            )
            self._session = Session(address, Path(folder), params, path)
            stack.callback(self._session.save if params.session_folder else self._session.journal.close)
            steering = Steering(self._session, send)
            self._server = Server(self._session, steering, listener, _LAST_REQUESTS, self._measure)
            stack.callback(self._server.stop)
            if self._backup:
                stack.callback(self._backup.close)
            self._closing = stack.pop_all()
        if params.pace:
            send(Playback.PACE)
        if params.wait:
            send(Playback.PREVIEW)
        invitation = "Draw a box" if params.wait else "Watch"
        # Print the path now, since a process that is killed later cannot.
        keeping = f"The tracks will be kept in {path}\n" if path else ""
        print(f"{invitation} at {address.url}\n{keeping}", end="", file=sys.stderr, flush=True)

    def step(
        self,
        frame: Frame,
        tracks: PerTarget[Track],
        particles: PerTarget[Particles] | None = None,
        scores: PerTarget[Scores] | None = None,
        models: PerTarget[Model] | None = None,
    ) -> None:
        if self._backup:
            self._backup.step(frame, tracks)
        self._session.record(Snapshot(frame, tracks, particles, scores, models))
        self._server.announce()

    def close(self) -> None:
        # A stage is not told how its run ended. The command line knows, and reports it through the session
        # that is saved in `session_folder`.
        self._session.end(Phase.FINISHING if self._params.session_folder else Phase.STOPPED)
        self._closing.close()

    def _measure(self) -> None:
        if self._params.stage_times and self._params.warnings:
            self._session.measure(self._params.stage_times(self._session.journal.steps), paused=False)
            self._session.warnings = self._params.warnings()
        elif status := current_status():
            self._session.measure(status.stages, paused=status.state == "paused")
            self._session.warnings, self._session.stalled = list(status.warnings), status.stalled
