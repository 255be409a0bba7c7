"""The entrance of a run: takes frames from the source and applies what users ask for in between."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from haartrack.errors import InputError
from haartrack.roster import Roster
from haartrack.values import Command, Frame, Playback, Request

log = logging.getLogger(__name__)


class Feed:
    """Both runners draw their steps from one of these, so a request means the same in each."""

    def __init__(self, read: Callable[[], Frame | None], requests: SimpleQueue[Request]) -> None:
        self._read = read
        self._requests = requests
        self._roster = Roster()
        self._asked: list[Command] = []
        self._allowed = math.inf  # frames until the next pause
        self._stopped = False

    def next_step(self) -> Frame | None:
        """The next frame with its commands, or None at the end. Blocks while the run is paused."""
        if (frame := self._next_frame()) is None:
            return None
        self._allowed -= 1
        admitted = [
            self._roster.admit(command, frame)
            for command in frame.commands
            if command.box or command.target in self._roster.labels  # a user may have removed it already
        ]
        for command in self._asked:
            try:
                admitted.append(self._roster.admit(command, frame))
            except InputError as error:  # a slip in a viewer must not end the run
                log.warning("command refused: %s", error)
        self._asked.clear()
        return self._roster.stamp(frame, admitted)

    def _next_frame(self) -> Frame | None:
        while not self._stopped:
            if self._allowed and self._requests.empty():
                with suppress(BlockingIOError):  # a live source has no frame yet
                    return self._read()
            else:
                self._apply(self._requests.get())
        return None

    def _apply(self, request: Request) -> None:
        match request:
            case Command():
                self._asked.append(request)
            case Playback.STOP:
                self._stopped = True
            case _:
                self._allowed = {Playback.PAUSE: 0, Playback.STEP: 1, Playback.RESUME: math.inf}[request]
