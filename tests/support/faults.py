"""Stages that fail or stall on cue."""

import threading
from dataclasses import dataclass

from haartrack.values import Frame


@dataclass(frozen=True)
class Cue:
    at: int = 5


@dataclass
class Raises:
    params: Cue

    def step(self, frame: Frame) -> None:
        if frame.index == self.params.at:
            raise ZeroDivisionError("first line\nsecond line")


@dataclass
class Hangs:
    params: Cue

    def step(self, frame: Frame) -> None:
        if frame.index == self.params.at:
            threading.Event().wait()
