"""What goes into a pipeline: frames, and the requests that steer a run."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeAlias

from haartrack.values.arrays import Bytes, PerTarget
from haartrack.values.box import Box


@dataclass(frozen=True, slots=True)
class Command:
    """Add a target, correct it (a box with a known id) or remove it (no box)."""

    box: Box | None
    target: int | None = None  # None takes the next free id; on a frame it is always set
    label: str = ""


class Playback(StrEnum):
    PAUSE = "pause"
    RESUME = "resume"
    STEP = "step"  # one frame, then pause
    PREVIEW = "preview"  # the same, but commands that come during the pause apply to that very frame
    PACE = "pace"  # play a file at its own rate
    RUSH = "rush"  # play a file as fast as possible, which is the default
    STOP = "stop"  # end the run as if the video had ended

    def leaves_paused(self, paused: bool) -> bool:
        return paused if self in (Playback.PACE, Playback.RUSH) else self is not Playback.RESUME


Request: TypeAlias = Command | Playback


@dataclass(frozen=True, slots=True)
class Frame:
    """One picture, with the commands that every stage applies at it."""

    image: Bytes  # (H, W, 3) BGR; `Tracker` may also pass (H, W) grey and (H, W, 4) BGRA
    index: int  # place in the source, from 0; a live source leaves gaps
    time: float  # seconds on the source's clock
    commands: tuple[Command, ...] = ()
    total: int | None = None  # frames that the run expects, if the source knows
    step: int = 0  # set by the runner: counts from 0 without gaps
    labels: PerTarget[str] = field(default_factory=dict)  # set by the runner: every current target
    paused: bool = False  # set by the runner: the run pauses after this frame
    preview: bool = False  # set by the runner: shown for drawing on; sinks get a final version later
    live: bool = False  # the source keeps its own pace and drops what is not taken, as a camera does
    revised: bool = False  # set by the runner: the last step's preview, with what the user drew on it

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.image.shape[1], self.image.shape[0]
