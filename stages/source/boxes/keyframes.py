"""Apply the boxes of a table at their frames, after validating them all against the first frame."""

import logging
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from haartrack.errors import InputError
from haartrack.runtime.targets import NoPixelsError, TargetRegistry, describe_clipping
from haartrack.stages.source.boxes.tables import Entry, list_some, read_entries
from haartrack.values import Box, Command, Frame

log = logging.getLogger(__name__)


class Keyframes:
    """Gives each command at its frame or, if a live source dropped that frame, at the next."""

    def __init__(self, path: Path | None, boxes: Iterable[Box]) -> None:
        self._boxes = list(boxes)
        self._entries = deque(read_entries(path) if path else ())
        self._started = False

    def due(self, frame: Frame) -> tuple[Command, ...]:
        commands = []
        if not self._started:
            self._started = True
            dry_run = _DryRun(frame, self._boxes, self._entries)
            self._entries = deque(dry_run.entries)
            commands += dry_run.opening
        while self._entries and self._entries[0].frame <= frame.index:
            commands.append(self._entries.popleft().command)
        return tuple(commands)

    def report_unused(self) -> None:
        if self._entries:
            first = self._entries[0]
            log.warning("%s", first.row.error(f"frame {first.frame} lies beyond the end of the video"))


class _DryRun:
    """Tries every command on the first frame, so that a wrong row stops the run before it begins."""

    def __init__(self, first: Frame, boxes: Sequence[Box], entries: Sequence[Entry]) -> None:
        self.entries: list[Entry] = []  # those that the run will apply
        self._first = first
        self._registry = TargetRegistry()
        for box in boxes:
            self._registry.admit(Command(box), first)
        self._next_id = len(boxes)  # as in a run from frame 0, so that `start` changes no id
        self._waiting: dict[int, str] = {}  # labels of targets from before the start, until their next box
        self._known = set(range(len(boxes)))
        self._removed: set[int] = set()
        self._clipped: list[InputError] = []
        self._outside: list[int] = []  # lines

        for entry in entries:
            if entry.frame < first.index:
                self._pass_over(entry)
        self.opening = [Command(box, None, self._waiting.pop(target, "")) for target, box in enumerate(boxes)]
        earlier = dict(self._waiting)
        for entry in entries:
            if entry.frame >= first.index:
                try:
                    self._try(entry)
                except InputError as error:
                    raise entry.row.error(str(error)) from None
        if entries:
            self._report(entries[0].row.path, earlier)

    def _target_of(self, entry: Entry) -> int:
        target = self._next_id if entry.command.target is None else entry.command.target
        self._next_id = max(self._next_id, target + 1)
        return target

    def _pass_over(self, entry: Entry) -> None:
        target = self._target_of(entry)
        self._known.add(target)
        if entry.command.box is None:
            self._waiting.pop(target, None)
            self._removed.add(target)
        elif not (entry.is_guess and target in self._removed):
            self._waiting[target] = entry.command.label or self._waiting.get(target, "")
            self._removed.discard(target)

    def _try(self, entry: Entry) -> None:
        target, box = self._target_of(entry), entry.command.box
        if box is None:
            self._remove(entry, target)
            return
        if entry.is_guess and (target in self._registry.labels or target in self._removed):
            return
        command = replace(entry.command, label=entry.command.label or self._waiting.get(target, ""))
        if target != self._registry.next_id:  # else leave it unset, in case a user adds a target first
            command = replace(command, target=target)
        try:
            kept = self._registry.admit(command, self._first).box
        except NoPixelsError:
            if not (entry.is_mot or entry.is_guess):
                raise
            self._outside.append(entry.row.line)
            if target in self._registry.labels:  # the row says that it has left the picture
                self._add(entry, self._registry.admit(Command(None, target), self._first))
            return
        if kept and (loss := describe_clipping(box, kept, self._first)):
            self._clipped.append(entry.row.error(loss))
            command = replace(command, box=kept)  # or the run would report it again
        self._waiting.pop(target, None)
        self._known.add(target)
        self._removed.discard(target)
        self._add(entry, command)

    def _remove(self, entry: Entry, target: int) -> None:
        """Removing a target twice, or one that only existed before `start`, does nothing."""
        if target in self._registry.labels or target not in self._known:
            self._add(entry, self._registry.admit(entry.command, self._first))
        self._waiting.pop(target, None)
        self._removed.add(target)

    def _add(self, entry: Entry, command: Command) -> None:
        self.entries.append(entry._replace(command=command))

    def _report(self, path: str, earlier: dict[int, str]) -> None:
        """Log one warning for each kind of problem, however many rows have it."""
        start = self._first.index
        advice = f"add a row at frame {start}, or start at a frame that has one"
        if not self._registry.next_id:
            if self._outside:
                raise InputError(f"{path}: its boxes lie outside the frame; is it another video's?")
            raise InputError(f"{path} has no box at or after frame {start}: {advice}")
        begins = {entry.command.target: entry.frame for entry in reversed(self.entries)}
        if late := [
            f"target {target}{f' ({label!r})' if label else ''} is "
            + (f"not tracked until frame {begins[target]}" if target in begins else "left out")
            for target, label in earlier.items()
            if begins.get(target) != start
        ]:
            message = "%s: for lack of a box at the start, %s; %s"
            log.warning(message, path, list_some(late), advice)
        if self._clipped:
            others = len(self._clipped) - 1
            log.warning("%s%s", self._clipped[0], f" ({others} later rows are clipped too)" if others else "")
        if self._outside:
            message = "%s: %d rows have almost nothing in the frame, so their targets are absent (line %s)"
            log.warning(message, path, len(self._outside), list_some(self._outside))
