"""The stage classes and value types that this host knows. A name from the wire is never imported."""

from collections.abc import Iterable
from contextlib import suppress

from haartrack.errors import GraphError, InputError
from haartrack.graph import read_plan, shipped
from haartrack.graph.checking import import_class
from haartrack.stage import Interface, Port, describe

_UNKNOWN = "is not known here; give --pipeline with a graph file that uses it"


def class_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


def type_name(port: Port) -> str:
    return f"PerTarget[{class_name(port.value)}]" if port.per_target else class_name(port.value)


class ClassRegistry:
    """The stages of the shipped graphs and of the given graph files, and the types of their outputs."""

    def __init__(self, pipelines: Iterable[str] = ()) -> None:
        known = [
            describe(import_class(stage.cls or "", plan.folders.get(name)))
            for plan in map(read_plan, pipelines)
            for name, stage in plan.stages.items()
            if stage.enabled
        ]
        for path in {stage.cls for name in shipped() for stage in read_plan(name).stages.values()}:
            with suppress(GraphError):  # it needs an extra that is not installed
                known.append(describe(import_class(path or "")))
        self._stages = {class_name(interface.cls): interface for interface in known}
        self.ports = {type_name(port): port for interface in known for port in interface.outputs.values()}

    def stage(self, name: str) -> Interface:
        if name not in self._stages:
            raise InputError(f"the run's stage class {name!r} {_UNKNOWN}")
        return self._stages[name]

    def port(self, name: str) -> Port:
        if name not in self.ports:
            raise InputError(f"the run's value type {name!r} {_UNKNOWN}")
        return self.ports[name]
