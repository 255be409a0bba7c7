"""Turn a page's orders into requests to the run, or refuse them with a reason."""

from haartrack.errors import InputError
from haartrack.runtime.targets import TargetRegistry
from haartrack.stage import Send
from haartrack.stages.web.messages import Editing, Pace, Pause, Play, Stop
from haartrack.stages.web.session import Phase, Session
from haartrack.values import Command, Playback, Request

_AT_REST = (Phase.WAITING, Phase.PAUSED)


class Steering:
    def __init__(self, session: Session, send: Send) -> None:
        self._session = session
        self._send = send

    def obey(self, order: Play | Pause | Pace | Stop) -> None:
        """All of an order is carried out, or none of it."""
        with self._session.lock:
            requests = self._requests(order)
        for request in requests:
            self._send(request)

    def _requests(self, order: Play | Pause | Pace | Stop) -> list[Request]:
        session = self._session
        if session.is_over:
            raise InputError("the run is over")
        match order:
            case Stop():
                return [*self._commands(order), Playback.STOP]
            case Pace(on):
                session.paced = on
                return [Playback.PACE if on else Playback.RUSH]
            case Pause() if session.phase in (Phase.RUNNING, Phase.HELD):
                session.expect_frame(Phase.PAUSING)
                # Not PAUSE: only a preview is tracked again with the boxes that are drawn on it.
                return [Playback.PREVIEW]
            case Play(once=True) if session.phase is Phase.PAUSING:  # one frame is on its way already
                return [*self._commands(order)]
            case Play() if session.phase is not Phase.STARTING:
                commands = self._commands(order)
                session.expect_frame(Phase.PAUSING if order.once else Phase.RUNNING)
                return [*commands, Playback.PREVIEW if order.once else Playback.RESUME]
        return []

    def _commands(self, order: Editing) -> list[Command]:
        """Validate the edits here, so that an error can be shown on the page."""
        if not order.edits:
            return []
        newest = self._session.newest
        if newest is None:
            raise InputError("there is no picture yet")
        frame = newest.frame
        is_current = self._session.phase in _AT_REST and order.seen == frame.step
        if not is_current and any(edit.box for edit in order.edits):
            raise InputError("the video has moved on since that box was drawn: pause, and check it")
        registry = TargetRegistry(dict(frame.labels), next_id=max(frame.labels, default=-1) + 1)
        commands = [Command(edit.box, edit.target, edit.label) for edit in order.edits]
        for command in commands:
            if command.target is not None and command.target not in frame.labels:
                raise InputError(f"there is no target {command.target}")
            registry.admit(command, frame)
        return commands
