"""Every message but the steps on a graph's edges. docs/wire.md describes those that leave a run.

To add one, subclass `Message`. Its name in lower case is its `type` on the wire, so a class that docs/wire.md
lists cannot be renamed.
"""

import re
import traceback
from dataclasses import dataclass
from typing import Annotated, Any, Self

from msgspec import Meta, Struct, structs

from haartrack.errors import HaartrackError, InputError, StageError
from haartrack.processes.reports import Progress, RunStatus, StageTimes, WorkerStatus
from haartrack.processes.wire.codec import ArrayPlacer, MemoryLookup, WireError, convert, pack, unpack
from haartrack.values import Command, Playback, Track

VERSION = 1
MAX_CREDIT = 1024
VANISHED = "the run was killed"

Name = Annotated[str, Meta(max_length=256)]


_BY_TYPE: dict[str, type["Message"]] = {}


class Message(Struct, tag=str.lower):
    """On the wire, a map of the fields with `version` and `type`."""

    def __init_subclass__(cls) -> None:
        if _BY_TYPE.setdefault(kind := cls.__name__.lower(), cls) is not cls:
            raise TypeError(f"there is already a message of type {kind!r}")


class Failure(Message):
    kinds: list[str]  # the error's class and its bases, most exact first
    text: str
    trace: str = ""
    job: int | None = None

    @classmethod
    def of(cls, error: HaartrackError, job: int | None = None) -> Self:
        # Only a stage's crash gets a traceback: the cause of another error may hold a password.
        unexplained = error.__cause__ if isinstance(error, StageError) else None
        trace = "".join(traceback.format_exception(unexplained)) if unexplained else ""
        return cls([base.__qualname__ for base in type(error).__mro__], str(error), trace, job)

    def error(self) -> HaartrackError:
        """Rebuild the error, as the most specific of its classes that this process has already loaded."""
        loaded = [HaartrackError]
        for cls in loaded:
            loaded += cls.__subclasses__()
        cls = next((cls for kind in self.kinds for cls in loaded if cls.__qualname__ == kind), StageError)
        error = cls.__new__(cls, self.text)  # a subclass's constructor may want other arguments
        if self.trace:
            error.add_note(self.trace)
        return error


class Beat(Message):
    """A heartbeat."""


class End(Message):
    """The run is over. If it is addressed to a hosted stage, that stage is to close."""

    # To a subscriber:
    missed: int = 0  # the steps after its last update
    failure: str = ""  # why the run failed, if it did
    warnings: tuple[str, ...] = ()  # the latest that it logged


# Between a run and the programs that steer or watch it.


class Ask(Message):
    request: Command | Playback

    def __post_init__(self) -> None:
        # Bytes that are not UTF-8 reach Python as surrogates, which no edge or sink can write.
        if isinstance(self.request, Command) and re.search("[\ud800-\udfff]", self.request.label):
            raise InputError(f"the label {self.request.label!r} is not valid text")


class Query(Message):
    """Answered with `Status` by the launcher, and with `Offer` by the publisher."""


class Status(Message):
    status: RunStatus


class Offer(Message):
    types: dict[str, str]  # the name of the type on each `stage.port`, results first


class Subscribe(Message):
    edges: list[str]
    credit: Annotated[int, Meta(ge=1, le=MAX_CREDIT)]  # updates that may be on their way at once


class Credit(Message):
    """The subscriber has taken one update."""


class Update(Message):
    """One step's results."""

    step: int
    index: int
    time: float
    missed: int  # steps since the last update that this subscriber was too slow for
    labels: dict[int, str]
    tracks: dict[int, Track]
    values: dict[str, Any]  # what else it subscribed to, by `stage.port`
    sent: float = 0.0  # seconds on the host's monotonic clock


# Between a run and its workers.


class Hello(Message):
    name: Name
    release: Name  # of haartrack
    host: Name | None = None


@dataclass(frozen=True)
class StageSpec:
    """How to build and call one stage. `cls` is only ever looked up among classes known already."""

    name: str
    cls: str
    params: dict[str, Any]
    inputs: dict[str, str]  # the key of each port's value in a job


@dataclass(frozen=True)
class Assignment:
    recipes: Annotated[list[StageSpec], Meta(min_length=1)]  # any that recompute inputs, then the stage
    types: dict[str, str]  # the name of the type under each key of a job


class Welcome(Message):
    run: str
    seed: int
    assignments: list[Assignment]


class Ready(Message):
    name: Name


class Job(Message):
    number: int
    values: dict[str, Any]


class Result(Message):
    job: int
    outputs: dict[str, Any]


class Left(Message):
    """From the gateway: it no longer has a connection with this worker.

    It is sent to the stages that used the worker, and to the worker itself if that sends anything more.
    """


# Among the processes of one run.


class SetupComplete(Message):
    """To the launcher: this process has built its stage or opened its sockets."""

    name: str


class BeginReading(Message):
    """From the launcher: every process is set up, so the source may begin."""


class StepsTracked(Message):
    steps: list[Progress]


class StepDone(Message):
    """To the source's flow control: this process has finished every step up to this one."""

    name: str
    step: int


class SubscribedOutputs(Message):
    edges: list[str]  # the outputs that subscribers want


class TargetsChanged(Message):
    labels: dict[int, str]
    size: tuple[int, int]


class TimesReport(Message):
    name: str
    times: StageTimes
    workers: tuple[WorkerStatus, ...]
    closing: bool = False  # it has done its last step


class LogEntry(Message):
    logger: str
    level: int
    text: str


class SigtermReceived(Message):
    name: str  # of a process that was sent SIGTERM


class WorkFinished(Message):
    """To the launcher: this process has closed its stage, and now only waits for the shutdown."""

    name: str


class ProcessStarted(Message):
    name: str
    pid: int


class ProcessExited(Message):
    name: str
    code: int  # the exit status, or minus the signal


class KillProcess(Message):
    name: str


class Shutdown(Message):
    grace: float  # seconds that sinks get to close their files


def encode(message: Message, place: ArrayPlacer | None = None) -> bytes:
    return pack({"version": VERSION, "type": message.__struct_config__.tag} | structs.asdict(message), place)


def decode(data: bytes, shared: MemoryLookup | None = None) -> Message:
    plain = unpack(data, shared)
    version = plain.get("version") if isinstance(plain, dict) else None
    if not isinstance(version, int):
        raise WireError("a message is malformed: it is not a map with a version")
    if version != VERSION:
        raise WireError(f"protocol version {version} was sent to a haartrack that speaks version {VERSION}")
    if not isinstance(kind := plain.get("type"), str) or kind not in _BY_TYPE:
        raise WireError("a message is malformed: it has no known type")
    message: Message = convert(plain, _BY_TYPE[kind])
    return message
