"""The parameters of the web viewer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from haartrack.processes import StageStatus


@dataclass(frozen=True)
class WebParams:
    port: Annotated[int, Meta(ge=0, le=65535)] = 0  # 0 takes a free one
    host: str = "127.0.0.1"
    names: tuple[str, ...] = ()  # further host names that a browser may use, such as a proxy's
    title: str = ""
    wait: bool = False  # stay on the first frame until a page starts the run
    pace: bool = True  # begin playing a file at its own rate; false begins as fast as possible
    inner_layers: bool = True  # false leaves out particles and features, so they are not sent here
    keep: bool = True  # write the tracks to a new CSV file as the run goes

    # The command line sets these.
    attached: bool = False  # the run is another program's, so the page cannot end it
    backup: Path | None = None  # the file for `keep`; without it the viewer chooses a name
    session_folder: str | None = None  # where to leave the session, for serving once the run is over
    # With the in-process runner, this gives the stages' times from the number of steps done so far.
    stage_times: Callable[[int], Sequence[StageStatus]] | None = None
    warnings: Callable[[], list[str]] | None = None  # and this gives the run's latest warnings

    def __post_init__(self) -> None:
        if find_spec("aiohttp") is None:
            raise ValueError("the web viewer needs aiohttp: in haartrack's folder, run pip install '.[web]'")
        if not self.host:  # to a socket, that would mean every interface
            raise ValueError("the host is empty: name one, or give 0.0.0.0 to listen everywhere")

    @property
    def reads(self) -> set[str]:
        """The optional inputs that the page's layers need."""
        return {"particles", "scores", "models"} if self.inner_layers else set()
