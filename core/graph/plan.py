"""A graph as its files state it, before any class is imported."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import msgspec
from msgspec import Meta, Struct

from haartrack.errors import GraphError, suggest

GraphName: TypeAlias = str | os.PathLike[str]  # a shipped pipeline's name, or a graph file's path
Settings: TypeAlias = Mapping[str, Any] | None  # parameter values by `stage.param`

MAX_DELAY = 8
MAX_STAGES = 64
MAX_WORKERS = 256

RESULTS = "results"
"""An input may name this in place of `stage.port`, to get the graph's tracks whichever stage makes them."""


class InputPlan(Struct, forbid_unknown_fields=True, frozen=True):
    origin: str = msgspec.field(name="from")
    delay: Annotated[int, Meta(ge=0, le=MAX_DELAY)] = 0
    recompute: bool = False  # a worker on another host gets the origin's inputs and runs that stage itself


class StagePlan(Struct, forbid_unknown_fields=True):
    """One `[stages.NAME]` table."""

    cls: str | None = msgspec.field(name="class", default=None)
    params: dict[str, Any] = msgspec.field(default_factory=dict)
    inputs: dict[str, str | InputPlan] = msgspec.field(default_factory=dict)
    enabled: bool = True
    lossy: bool = False
    workers: Annotated[int, Meta(ge=0, le=MAX_WORKERS)] = 1
    host: str | None = None

    def wiring(self) -> dict[str, InputPlan]:
        return {port: InputPlan(to) if isinstance(to, str) else to for port, to in self.inputs.items()}


@dataclass
class Plan:
    name: str
    files: list[Path] = field(default_factory=list)  # the graph file, then those that it extends
    results: str | None = None
    stages: dict[str, StagePlan] = field(default_factory=dict)
    # The folder of the file that set each `stage.param` or stage class, for resolving relative names.
    folders: dict[str, Path] = field(default_factory=dict)

    def set(self, key: str, value: Any) -> None:
        """Override `stage.param`, and switch that stage on."""
        stage, _, param = key.partition(".")
        if not param:
            raise GraphError(f"setting {key!r} must be written as STAGE.PARAM")
        if stage not in self.stages:
            raise GraphError(f"setting {key!r} names no stage of {self.name}; {suggest(stage, self.stages)}")
        self.stages[stage].params[param] = value
        self.stages[stage].enabled = True
        self.folders.pop(key, None)
