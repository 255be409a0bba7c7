"""How a stage's step is computed: here (`LocalWork`), by a worker pool, or on another host."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from haartrack.runtime.chain import StageCall, StageChain
from haartrack.stage import Allocator, Send, allocate_unshared


class Work(Protocol):
    def step(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Turn inputs, by key, into outputs, by `stage.port`. Empty if a live source has no frame yet."""

    def close(self) -> None: ...


class LocalWork:
    """Stages in this process. The last gives the outputs, and any before it recompute its inputs."""

    def __init__(
        self, calls: Sequence[StageCall], seed: int, send: Send, allocate: Allocator = allocate_unshared
    ) -> None:
        self._chain = StageChain(
            (call, call.interface.build(call.name, call.params, seed, send, allocate)) for call in calls
        )
        self._outputs = [f"{calls[-1].name}.{port}" for port in calls[-1].interface.outputs]

    def step(self, values: Mapping[str, Any]) -> dict[str, Any]:
        self._chain.step(made := {**values})
        return {key: made[key] for key in self._outputs if key in made}

    def close(self) -> None:
        self._chain.close()
