"""A stage's work on one step, wherever it is done."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Protocol, Self

from haartrack.direct import close_stage
from haartrack.errors import blame
from haartrack.graph import Node
from haartrack.processes.codec import field_names
from haartrack.processes.layout import key_of
from haartrack.stage import Context, Interface, Send


class Work(Protocol):
    @property
    def live(self) -> bool:
        """Whether it is a source that keeps only its newest frame."""

    def step(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Turn inputs, by key, into outputs, by `stage.port`. A live source with no frame yet has none."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Call:
    """How to build a stage, and the key of the value that each of its inputs takes."""

    name: str
    interface: Interface
    params: Any
    inputs: Mapping[str, str]

    @classmethod
    def of(cls, node: Node) -> Self:
        return cls(node.name, node.interface, node.params, {p: key_of(e) for p, e in node.inputs.items()})

    @property
    def table(self) -> dict[str, Any]:
        """The parameters by name."""
        names = field_names(self.interface.params) if self.interface.params else ()
        return {name: getattr(self.params, name) for name in names}


class LocalWork:
    """Stages in this process. The last gives the outputs, and any before it recompute its inputs."""

    def __init__(self, calls: Sequence[Call], seed: int, send: Send) -> None:
        self._stages: list[tuple[Call, Any]] = []
        with ExitStack() as stack:
            for call in calls:
                with blame(call.name):
                    stage = call.interface.build(call.params, Context(call.name, seed), send)
                stack.callback(close_stage, call.name, stage)
                self._stages.append((call, stage))
            self._closing = stack.pop_all()

    @property
    def live(self) -> bool:
        return bool(getattr(self._stages[-1][1], "live", False))

    def step(self, values: Mapping[str, Any]) -> dict[str, Any]:
        outputs: dict[str, Any] = {}
        for call, stage in self._stages:
            if outputs:
                values = {**values, **outputs}
            inputs = dict.fromkeys(call.interface.inputs)
            for port, key in call.inputs.items():
                inputs[port] = values[key]
            try:
                made = call.interface.by_port(stage.step(**inputs))
            except Exception as error:
                if isinstance(error, BlockingIOError) and not inputs:
                    return {}
                with blame(call.name):
                    raise
            outputs = {f"{call.name}.{port}": value for port, value in made.items()}
        return outputs

    def close(self) -> None:
        self._closing.close()
