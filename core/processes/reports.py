"""The options of a run, and the progress, status and final report that it gives."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class RunOptions:
    name: str | None = None  # what `attach` and `control` call the run; made from the process id if None
    listen: str | None = None  # tcp://HOST:PORT, where workers on other hosts join
    keys: Path | None = None  # a folder from `haartrack keys`; `listen` needs it


@dataclass(frozen=True, slots=True)
class Progress:
    """One tracked step."""

    step: int
    index: int  # the frame's place in the source
    total: int | None  # frames that the run expects, if the source knows
    targets: int
    lost: int  # how many of those targets are lost
    preview: bool = False  # the run is paused on this frame, for the user to draw on
    revised: bool = False  # the last step's frame again, with what the user drew


@dataclass(slots=True)
class StageTimes:
    """Where a stage's time went, in seconds summed over its steps."""

    steps: int = 0
    work: float = 0.0  # in `step`; for a pooled stage, from dispatch to the last result
    waiting: float = 0.0  # for inputs, or at the source for room in the pipeline
    transport: float = 0.0  # decoding inputs, and encoding and sending outputs
    latency: float = 0.0  # from when each frame left the source until this stage finished it
    sent_bytes: int = 0  # through sockets; arrays in shared memory do not count


@dataclass(frozen=True, slots=True)
class WorkerStatus:
    name: str
    remote: bool
    share: float  # of the last step's rows; 0 while the run is faster without it
    jobs: int  # how many of its results were used
    sent_bytes: int  # of all the jobs sent to it
    pid: int | None = None  # of a local worker


@dataclass(frozen=True)
class RunReport:
    """A finished run."""

    steps: int
    seconds: float  # from the request for the first frame until the last sink closed
    rows: int  # one for each step and target
    lost: int  # rows whose target was lost
    stages: dict[str, StageTimes]
    workers: dict[str, tuple[WorkerStatus, ...]]  # by stage, as they stood at the end
    restarts: int  # of local workers


@dataclass(frozen=True, slots=True)
class StageStatus:
    """A stage over the last few seconds."""

    name: str
    inputs: tuple[tuple[str, int], ...]  # the stages that it reads, each with its delay
    pid: int | None
    steps: int
    rate: float  # steps a second
    work_ms: float  # a step
    latency_ms: float  # from when a frame left the source until this stage finished it
    workers: tuple[WorkerStatus, ...]  # empty unless other processes do its work


@dataclass(frozen=True, slots=True)
class RunStatus:
    """A run in progress."""

    name: str
    pid: int
    pipeline: str
    state: str  # starting, running, paused or stopping
    seconds: float
    progress: Progress | None
    size: tuple[int, int] | None  # the frames' width and height
    targets: dict[int, str]  # labels by id
    stages: tuple[StageStatus, ...]
    files: tuple[str, ...]  # that its stages read or write, also on other hosts, which may share a disk
    restarts: int
    warnings: tuple[str, ...] = ()  # the latest that its stages have logged
    stalled: str | None = None  # a stage that has been stuck on one frame for some seconds
