"""The part of a source to read, from `start` to just before `end`."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, Self, TypeVar

from haartrack.errors import InputError

_ROUNDING = 0.00051  # seconds: a time copied from a table, to the millisecond, still means its frame
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+\.?\d*|\.\d+)\s*s?")
_Picture = TypeVar("_Picture")


class RawFrame(NamedTuple, Generic[_Picture]):
    """A numbered frame whose pixels have not been converted yet, so that skipping it is cheap."""

    number: int
    time: float
    picture: _Picture


@dataclass(frozen=True)
class Moment:
    """A frame's index or a time; the other is infinite."""

    text: str
    frame: float = math.inf
    time: float = math.inf

    @classmethod
    def parse(cls, given: int | str, name: str) -> Self:
        text = str(given).strip()
        if text.isdecimal():
            return cls(text, frame=int(text))
        if not (found := _TIME.fullmatch(text)):
            raise InputError(f"{name} is {text!r}; give a frame like 120, or a time like 4.5s or 1:02.5")
        hours, minutes, seconds = map(float, found.groups("0"))
        return cls(text, time=3600 * hours + 60 * minutes + seconds)

    def reached(self, index: int, time: float) -> bool:
        return index >= self.frame or time >= self.time - _ROUNDING

    def index_at(self, rate: float) -> float:
        """The first frame that reaches this moment, if frames come at a steady rate."""
        if math.isinf(self.time):
            return self.frame
        return math.ceil(self.time * rate - min(_ROUNDING * rate, 0.5))  # never round by over half a frame


@dataclass(frozen=True)
class Span:
    start: Moment
    end: Moment

    @classmethod
    def parse(cls, start: int | str | None, end: int | str | None) -> Self:
        first = Moment.parse(start or 0, "start")
        last = Moment("the end") if end is None else Moment.parse(end, "end")
        if last.frame <= first.frame < math.inf or last.time <= first.time < math.inf:
            raise InputError(f"end ({last.text}) must come after start ({first.text})")
        return cls(first, last)

    def at_rate(self, rate: float | None) -> Self:
        """The same span in frames, if a rate is given that overrides the source's own clock."""
        if rate is None:
            return self
        return type(self)(*(Moment(it.text, frame=it.index_at(rate)) for it in (self.start, self.end)))

    def select(self, raw_frames: Iterable[RawFrame[_Picture]], name: str) -> Iterator[RawFrame[_Picture]]:
        """Yield the frames in the span. Raises if there are none."""
        raw, started = None, False
        for raw in raw_frames:
            if self.end.reached(raw.number, raw.time):
                if not started:
                    raise InputError(f"{name} has no frame from {self.start.text} to {self.end.text}")
                return
            if self.start.reached(raw.number, raw.time):
                started = True
                yield raw
        if raw is None:
            raise InputError(f"{name} has no frame that can be decoded")
        if not started:
            raise InputError(
                f"{name} ends at frame {raw.number} ({raw.time:.3f}s), before start {self.start.text}"
            )

    def count(self, frames: int, rate: float) -> int:
        """How many of a source's frames to expect."""
        return max(int(min(frames, self.end.index_at(rate)) - self.start.index_at(rate)), 1)
