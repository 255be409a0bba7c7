"""Translate a page's requests into requests to the run, or refuse them with a reason."""

from haartrack.errors import InputError
from haartrack.runtime.targets import TargetRegistry
from haartrack.stage import Send
from haartrack.stages.web.messages import Editing, Pace, Pause, Play, Stop
from haartrack.stages.web.session import Phase, Session
from haartrack.values import Command, Playback, Request

_ACCEPTING_BOXES = (Phase.WAITING, Phase.PAUSED_ON_PREVIEW)


class Steering:
    def __init__(self, session: Session, send: Send) -> None:
        self._session = session
        self._send = send

    def handle(self, page_request: Play | Pause | Pace | Stop) -> None:
        """Carry out all of a page's request, or none of it."""
        with self._session.lock:
            requests = self._translate(page_request)
        for request in requests:
            self._send(request)

    def _translate(self, page_request: Play | Pause | Pace | Stop) -> list[Request]:
        session = self._session
        if session.is_over:
            raise InputError("the run is over")
        match page_request:
            case Stop():
                return [*self._commands(page_request), Playback.STOP]
            case Pace(on):
                session.paced = on
                return [Playback.PACE if on else Playback.RUSH]
            case Pause() if session.phase in (Phase.RUNNING, Phase.PAUSED_ON_FINAL_FRAME):
                session.expect_frame(Phase.PAUSING)
                # Not PAUSE: only a preview is tracked again with the boxes that are drawn on it.
                return [Playback.PREVIEW]
            case Play(once=True) if session.phase is Phase.PAUSING:  # one frame is on its way already
                return [*self._commands(page_request)]
            case Play() if session.phase is not Phase.STARTING:
                commands = self._commands(page_request)
                session.expect_frame(Phase.PAUSING if page_request.once else Phase.RUNNING)
                return [*commands, Playback.PREVIEW if page_request.once else Playback.RESUME]
        return []

    def _commands(self, page_request: Editing) -> list[Command]:
        """Validate the edits here, so that an error can be shown on the page."""
        if not page_request.edits:
            return []
        newest = self._session.newest
        if newest is None:
            raise InputError("there is no picture yet")
        frame = newest.frame
        is_current = self._session.phase in _ACCEPTING_BOXES and page_request.seen == frame.step
        if not is_current and any(edit.box for edit in page_request.edits):
            raise InputError("the video has moved on since that box was drawn: pause, and check it")
        registry = TargetRegistry(dict(frame.labels), next_id=max(frame.labels, default=-1) + 1)
        commands = [Command(edit.box, edit.target, edit.label) for edit in page_request.edits]
        for command in commands:
            if command.target is not None and command.target not in frame.labels:
                raise InputError(f"there is no target {command.target}")
            registry.admit(command, frame)
        return commands
