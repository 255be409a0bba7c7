"""Call stages in this process. Values go by key: `stage.port`, or `stage.port@2` with a delay."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, fields
from typing import Any, Self

from haartrack.errors import blame
from haartrack.graph import Node
from haartrack.stage import Interface


@dataclass(frozen=True)
class Call:
    """How to build a stage, and the key of the value that each of its wired inputs takes."""

    name: str
    interface: Interface
    params: Any
    inputs: Mapping[str, str]

    @classmethod
    def of(cls, node: Node) -> Self:
        return cls(node.name, node.interface, node.params, {p: e.key for p, e in node.inputs.items()})

    @property
    def table(self) -> dict[str, Any]:
        """The parameters by name."""
        names = [field.name for field in fields(self.params)] if self.interface.params else []
        return {name: getattr(self.params, name) for name in names}


class Chain:
    """Stages that are called in turn, each on what the earlier ones have made."""

    def __init__(self, built: Iterable[tuple[Call, Any]]) -> None:
        """If `built` raises, the stages that it has given are closed."""
        self.stages: dict[str, Any] = {}
        self._wiring = []
        try:
            for call, stage in built:
                self.stages[call.name], ports = stage, tuple(call.interface.inputs)
                keys = tuple(call.inputs.get(port, "") for port in ports)  # no value has the empty key
                made = tuple(f"{call.name}.{port}" for port in call.interface.outputs)
                self._wiring.append((call.name, stage, ports, keys, made, call.interface.bundled))
        except BaseException:
            self.close()
            raise

    def step(self, values: dict[str, Any]) -> None:
        """Add every stage's outputs to `values`."""
        for name, stage, ports, keys, made, bundled in self._wiring:
            try:
                result = stage.step(**dict(zip(ports, map(values.get, keys))))  # noqa: B905
                values.update(zip(made, result if bundled else (result,)))  # noqa: B905 (a sink makes nothing)
            except Exception as error:
                if isinstance(error, BlockingIOError) and not ports:  # a live source has no frame yet
                    return
                with blame(name):
                    raise

    def close(self) -> None:
        """Close every stage, even if one of them fails to."""
        with ExitStack() as stack:
            for name, stage in self.stages.items():
                stack.callback(close_stage, name, stage)


def close_stage(name: str, stage: Any) -> None:
    if hasattr(stage, "close"):
        with blame(name):
            stage.close()
