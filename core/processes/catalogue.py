"""The classes that this host knows. A name from the wire is looked up here, and never imported."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property

from haartrack.errors import GraphError, InputError
from haartrack.graph import read_plan, shipped
from haartrack.graph.checking import import_class
from haartrack.stage import Interface, Port, describe

_ADVICE = "give --pipeline with a graph file that uses it"


def class_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def type_name(port: Port) -> str:
    return f"PerTarget[{class_name(port.value)}]" if port.per_target else class_name(port.value)


class Catalogue:
    """The stages of the shipped graphs and of the given graph files, and the types of their outputs."""

    def __init__(self, pipelines: Iterable[str] = ()) -> None:
        self._given = [
            describe(import_class(stage.cls or "", plan.folders.get(name)))
            for plan in map(read_plan, pipelines)
            for name, stage in plan.stages.items()
            if stage.enabled
        ]

    def stage(self, name: str) -> Interface:
        for interface in self._stages:
            if class_name(interface.cls) == name:
                return interface
        raise InputError(f"the run uses the stage class {name!r}, which is not known here; {_ADVICE}")

    def port(self, name: str) -> Port | None:
        outputs = (port for interface in self._stages for port in interface.outputs.values())
        return next((port for port in outputs if type_name(port) == name), None)

    @cached_property
    def _stages(self) -> list[Interface]:
        stages = list(self._given)
        for path in {stage.cls for name in shipped() for stage in read_plan(name).stages.values()}:
            with suppress(GraphError):  # it needs an extra that is not installed
                stages.append(describe(import_class(path or "")))
        return stages
