"""Read frames from the source, and apply users' requests (commands, pauses, pacing) between them."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from queue import SimpleQueue

from haartrack.errors import InputError
from haartrack.runtime.pacing import Pacer
from haartrack.runtime.targets import TargetRegistry
from haartrack.values import Command, Frame, Playback, Request

log = logging.getLogger(__name__)


class FrameFeed:
    """Turns source frames into steps. Both runners use it, so a request has the same effect in each.

    A command applies to the next frame. After a pause, that is the frame after the last one sent, even if a
    live source has moved on since. If the run is paused on a preview, the user drew on that picture, so the
    previewed frame is tracked again with the command.
    """

    def __init__(self, read: Callable[[], Frame | None], requests: SimpleQueue[Request]) -> None:
        self._read = read
        self._requests = requests
        self._registry = TargetRegistry()
        self._pending_commands: list[Command] = []  # from users, for the next frame
        self._frames_until_pause = math.inf
        self._ended = False
        self._previewing = False  # the next pause will be on a preview
        self._preview: Frame | None = None  # the preview that the run is paused on
        self._held_frame: Frame | None = None  # read, and waiting for the pause to end
        self._last_index = -1
        self._may_be_stale = False  # the last frame sent was live, and was held through a pause
        self.live = False  # whether the last frame came from a live source
        self._pacer = Pacer()
        self._paced = False

    def next_step(self) -> Frame | None:
        """The next frame with its commands, or None at the end. Blocks while the run is paused."""
        if self._preview is not None and (revised := self._revise(self._preview)):
            return revised
        if (frame := self._next_frame()) is None:
            return None
        self._last_index, self.live = frame.index, frame.live
        self._pacer.advance(frame.time)
        self._frames_until_pause = max(self._frames_until_pause - 1, 0)
        if not self._frames_until_pause:
            frame = replace(frame, paused=True, preview=self._previewing)
        commands = self._admit_source_commands(frame) + self._admit_pending_commands(frame)
        frame = self._registry.stamp(frame, commands)
        self._preview = frame if frame.preview else None
        return frame

    def _revise(self, preview: Frame) -> Frame | None:
        """Wait for the pause to end. Returns the previewed frame with the commands that came, if any did."""
        while not self._ended and not self._frames_until_pause:
            self._apply(self._requests.get())
        self._preview = None
        if not (admitted := self._admit_pending_commands(preview)):
            return None
        # The frame's original boxes still apply, unless the user has replaced them.
        replaced = {command.target for command in admitted}
        kept = [command for command in preview.commands if command.box and command.target not in replaced]
        return replace(
            self._registry.stamp(preview, kept + admitted), paused=False, preview=False, revised=True
        )

    def _next_frame(self) -> Frame | None:
        while not self._ended:
            if not self._requests.empty():
                self._apply(self._requests.get())
            elif self._frames_until_pause and self._held_frame:
                frame, self._held_frame, self._may_be_stale = self._held_frame, None, self.live
                return frame
            elif self._frames_until_pause or (self.live and not self._held_frame):
                with suppress(BlockingIOError):  # a live source has no frame yet
                    if (fresh := self._take()) is not None:
                        return fresh
            else:
                self._apply(self._requests.get())
        return None

    def _take(self) -> Frame | None:
        """Read a frame. Returns None at the end, or if the frame is held until a pause ends."""
        if self._paced and not self.live:
            self._pacer.wait()
        if (frame := self._read()) is None:
            self._ended = True
            return None
        # After a long pause, a single step should show the current live frame, not the held one.
        catching_up = self._may_be_stale and frame.index > self._last_index + 1
        self._may_be_stale = False
        if self._frames_until_pause or catching_up:
            return frame
        self._held_frame = frame
        return None

    def _admit_source_commands(self, frame: Frame) -> list[Command]:
        """Validate the commands that the source attached to the frame."""
        return [
            self._registry.admit(command, frame)
            for command in frame.commands
            if command.box or command.target in self._registry.labels  # a user may have removed it already
        ]

    def _admit_pending_commands(self, frame: Frame) -> list[Command]:
        admitted = []
        for command in self._pending_commands:
            try:
                admitted.append(self._registry.admit(command, frame))
            except InputError as error:  # a mistake in a viewer must not end the run
                log.warning("command refused: %s", error)
        self._pending_commands.clear()
        return admitted

    def _apply(self, request: Request) -> None:
        match request:
            case Command():
                self._pending_commands.append(request)
            case Playback.STOP:
                self._ended = True
            case Playback.PACE | Playback.RUSH:
                self._paced = request is Playback.PACE
            case Playback.PAUSE:
                self._frames_until_pause, self._previewing = 0, False
            case Playback.STEP | Playback.PREVIEW:
                self._frames_until_pause, self._previewing = 1, request is Playback.PREVIEW
            case Playback.RESUME:
                self._frames_until_pause = math.inf
